package record

import "github.com/ace-authority/ace/protocol"

// ServiceRequested is the intent to cause an outside effect. The same record always has its ServiceClaimed.
type ServiceRequested struct {
	protocol.ServiceBinding
	Input Blob `json:"input"`
	EffectEvidence
}

// ServiceClaimed permits one executor process to perform a request, once.
type ServiceClaimed struct {
	protocol.ServiceRef
	Executor protocol.Process `json:"executor"`
	UID      uint32           `json:"executor_uid"`
}

// ServiceCompleted is the outcome that an executor reports for the dispatch or, if Challenge is set, for an inspection.
type ServiceCompleted struct {
	protocol.ServiceRef
	State      protocol.ServiceState `json:"state"`
	Challenge  protocol.Digest       `json:"challenge,omitzero"`
	PullNumber int64                 `json:"pull_request_number,omitzero"`
	Receipt    Blob                  `json:"receipt"`
	Log        Blob                  `json:"log"`
}

// ExecutorExited records that an executor exited before its final report. A dispatched request becomes uncertain.
type ExecutorExited struct {
	protocol.ServiceRef
	Executor protocol.Process `json:"executor"`
}

// InspectionRequested assigns an unresolved request to a new executor process, which may only inspect the target.
type InspectionRequested struct {
	ServiceClaimed
	// From is the attempt that requested it, which may be another of the assignment. By is the requester.
	From protocol.AttemptID `json:"from"`
	By   Actor              `json:"by"`
	// Conclusive is set if the absence of the effect may settle an uncertain request.
	Conclusive bool `json:"conclusive"`
}

// SettlementClaimed issues the challenge that the executor's next receipt must contain. It replaces any earlier one.
type SettlementClaimed struct {
	protocol.ServiceRef
	protocol.Challenge
	// Selects is the state that is to be settled, and Outcomes the number of the request's earlier receipts.
	Selects  protocol.ServiceState `json:"selects"`
	Outcomes int                   `json:"outcomes"`
}

// NoEffectCompleted settles a request: an inspection found that it had no effect.
type NoEffectCompleted ServiceCompleted

// EffectEvidence identifies the review and the result that authorize an effect. It is zero for one that needs no review.
type EffectEvidence struct {
	ReviewID protocol.ReviewID `json:"review_id,omitzero"`
	Tests    protocol.Digest   `json:"receipt_digest,omitzero"`
}
