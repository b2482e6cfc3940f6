package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// InboxEvent is one event, with its answer once there is one.
type InboxEvent struct {
	record.InboxBound
	Answer              *record.Blob
	BoundAt, AnsweredAt time.Time
	// AnsweredBy is nil if an earlier attempt's answer was repeated.
	AnsweredBy *uint32
}

func (d *draft) applyInboxAnswered(e record.InboxAnswered) {
	d.Attempt.Inbox = slices.Clone(d.Attempt.Inbox)
	event := d.Attempt.findInboxEvent(e.EventID)
	event.Answer, event.AnsweredAt, event.AnsweredBy = &e.Answer, d.record.Time, d.record.Actor.FindPersonUID()
}

func (a *Attempt) findInboxEvent(id protocol.EventID) *InboxEvent {
	if i := slices.IndexFunc(a.Inbox, func(e InboxEvent) bool { return e.EventID == id }); i >= 0 {
		return &a.Inbox[i]
	}
	return nil
}

// ListOpenQuestions returns the events that have a question and no answer, oldest first.
func (a *Attempt) ListOpenQuestions() (open []InboxEvent) {
	for _, event := range a.Inbox {
		if event.Question != nil && event.Answer == nil {
			open = append(open, event)
		}
	}
	return open
}

// BindInbox needs an open scope. Binding the same event in the same way again has no events.
func (a *Attempt) BindInbox(event record.InboxBound) (record.Events, error) {
	switch worker, earlier, none := a.GetScope(protocol.WorkerScope), a.findInboxEvent(event.EventID), new(record.Blob); {
	case worker.Sealed:
		return nil, newSealedError(worker)
	case earlier != nil && earlier.InboxBinding == event.InboxBinding && *cmp.Or(earlier.Question, none) == *cmp.Or(event.Question, none):
		return nil, nil
	case earlier != nil:
		return nil, protocol.Errorf(protocol.Conflict, "event %s is bound with another context or question", event.EventID).WithNext("use another event id")
	case len(a.Inbox) >= protocol.MaxInboxEvents:
		return nil, protocol.Invalid("an attempt has at most %d inbox events", protocol.MaxInboxEvents).WithNext("go on without an answer, or submit a failed result")
	case event.Question != nil && len(a.ListOpenQuestions()) >= protocol.MaxOpenQuestions:
		return nil, protocol.Errorf(protocol.Conflict, "%d questions are open", protocol.MaxOpenQuestions).WithNext("wait for an answer to one of them")
	}
	return record.Events{event}, nil
}

// AnswerInbox allows one answer, since the worker may have acted on it.
func (a *Attempt) AnswerInbox(event record.InboxAnswered) (record.Events, error) {
	switch bound := a.findInboxEvent(event.EventID); {
	case bound == nil:
		return nil, protocol.Errorf(protocol.Missing, "attempt %s has no inbox event %s", a.ID, event.EventID).WithNext(hint.ListInbox)
	case bound.Answer == nil && a.Outcome.State.Ended() && !a.NeedsAnswer():
		return nil, a.newFinishedError()
	case bound.Answer == nil:
		return record.Events{event}, nil
	case *bound.Answer != event.Answer:
		return nil, protocol.Errorf(protocol.Conflict, "event %s has another answer, which the worker may have acted on", event.EventID).
			WithNext(hint.RetryWithNote)
	}
	return nil, nil
}

// NeedsAnswer reports whether the attempt was stopped for a question that is still open. It takes answers although it has ended.
func (a *Attempt) NeedsAnswer() bool {
	return a.Outcome.Cause == protocol.Unanswered && len(a.ListOpenQuestions()) > 0
}

// ListAnswers returns the attempt's answered questions.
func (a *Attempt) ListAnswers() (answers []record.Answer) {
	for _, event := range a.Inbox {
		if event.Question != nil && event.Answer != nil {
			answers = append(answers, record.Answer{Question: *event.Question, Answer: *event.Answer})
		}
	}
	return answers
}
