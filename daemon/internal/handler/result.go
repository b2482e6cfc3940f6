package handler

import (
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (h *Handler) routeResults() {
	route(h, protocol.SubmitCandidate, submitCandidate)
	route(h, protocol.SubmitResult, replayFirst(submitResult))
	route(h, protocol.RecordNote, withText(func(_ *ledger.Attempt, _ ledger.Principal, note record.Blob) (record.Events, error) {
		return record.Events{record.NoteRecorded{Note: note}}, nil
	}))
}

func submitResult(c *call, request protocol.ResultRequest) (response[protocol.Result], error) {
	upload, err := c.receiveResult(ledger.GetResultID(request.CandidateGeneration))
	if err != nil {
		return refuse[protocol.Result](err)
	}
	return mutate(c, func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) {
		return a.SubmitResult(c.Info.ProjectID, request, upload)
	}, func(a *ledger.Attempt) protocol.Result {
		return ledger.ToPublicResult(a.Candidates[request.CandidateGeneration].Result)
	})
}

func (c *call) receiveResult(id protocol.ResultID) (upload ledger.Upload, err error) {
	data, err := c.readPart()
	if err != nil {
		return upload, err
	}
	if upload.Receipt, err = protocol.ParseReceipt(data); err != nil {
		return upload, err
	}
	upload.Digests = upload.Receipt.Digests(data, id)
	upload.Blob, err = c.stageBytes(data)
	for err == nil && c.wire.CountRemainingParts() > 0 {
		var artifact record.Blob
		artifact, _, err = c.stagePart()
		upload.Artifacts = append(upload.Artifacts, artifact)
	}
	return upload, err
}
