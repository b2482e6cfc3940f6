package handler

import (
	"bytes"
	"unicode/utf8"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (h *Handler) routeInbox() {
	route(h, protocol.BindInbox, func(c *call, binding protocol.InboxBinding) (emptyResponse, error) {
		question, err := c.stageInboxText()
		if err != nil {
			return emptyResponse{}, err
		}
		earlier, err := c.findEarlierAnswer(question)
		if err != nil {
			return emptyResponse{}, err
		}
		return mutateWithoutReply(c, func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) {
			events, err := a.BindInbox(record.InboxBound{InboxBinding: binding, Question: question})
			if len(events) > 0 && earlier != nil {
				events = append(events, record.InboxAnswered{InboxRef: protocol.InboxRef{EventID: binding.EventID}, Answer: *earlier})
			}
			return events, err
		})
	})
	route(h, protocol.AnswerInbox, func(c *call, ref protocol.InboxRef) (emptyResponse, error) {
		text, err := c.stageInboxText()
		if err != nil {
			return emptyResponse{}, err
		}
		return mutateWithoutReply(c, func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) {
			return a.AnswerInbox(record.InboxAnswered{InboxRef: ref, Answer: *text})
		})
	})
}

// stageInboxText returns nil if the upload has no part.
func (c *call) stageInboxText() (*record.Blob, error) {
	if err := c.Executors.CheckAvailable(); err != nil || c.wire.CountRemainingParts() == 0 {
		return nil, err
	}
	text, err := c.readPart()
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 || !utf8.Valid(text) {
		return nil, protocol.Invalid("a question or an answer is UTF-8 text, and not blank").WithNext("send nonblank UTF-8 text")
	}
	blob, err := c.stageBytes(text)
	return &blob, err
}

// findEarlierAnswer returns the answer that an earlier attempt of the same task got to question, or nil.
func (c *call) findEarlierAnswer(question *record.Blob) (*record.Blob, error) {
	id := c.view.Attempt.Task.ID
	if id == "" || question == nil {
		return nil, nil
	}
	task, err := c.Engine.GetTask(id)
	if err != nil {
		return nil, err
	}
	if earlier := task.FindAnswer(*question); earlier != nil && c.hasPayload(*earlier) {
		return earlier, nil
	}
	return nil, nil
}
