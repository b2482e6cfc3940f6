package record

import "github.com/ace-authority/ace/protocol"

// AssignmentRegistered sets the definition of the record's assignment, and replaces any earlier one.
type AssignmentRegistered struct{ Registration }

// AttemptReserved creates the record's attempt, with its immutable parameters. The attempt claims Step until it has ended.
type AttemptReserved struct {
	Registration Registration     `json:"registration"`
	Step         protocol.Step    `json:"step"`
	BaseHead     protocol.Commit  `json:"base_head"`
	Adapter      protocol.Adapter `json:"adapter"`
	// Host has the measured limits of the coding agent. It is nil for a worker that reads its own pieces.
	Host *protocol.Conformance `json:"host,omitzero"`
	// WorkerActor is the producer that the attempt's receipts must name.
	WorkerActor string           `json:"worker_actor"`
	Launcher    protocol.Process `json:"launcher"`
	// Mapping identifies the slot, in protected mode.
	Mapping string `json:"mapping_id,omitzero"`
	// Terms is a protocol.Terms as JSON.
	Terms *Blob `json:"terms,omitzero"`
	// RetryOf is the attempt whose work this one continues.
	RetryOf protocol.AttemptID `json:"retry_of,omitzero"`
	Goal    protocol.Goal      `json:"deliver,omitzero"`
	// Task is zero for an attempt that belongs to no task.
	Task TaskLink `json:"task,omitzero"`
}

// AttemptStarted creates the record's attempt with no scope. The authority did not start its agent and cannot stop it,
// so its result is unverified and authorizes no effect.
type AttemptStarted struct {
	// Registration is absent for an assignment with no task.
	Registration Registration           `json:"registration,omitzero"`
	Step         protocol.Step          `json:"step"`
	BaseHead     protocol.Commit        `json:"base_head"`
	WorkerActor  string                 `json:"worker_actor"`
	Agent        *protocol.AgentBinding `json:"agent,omitzero"`
}

// StopRequested records that the attempt is to be stopped for Cause. It can no longer succeed.
type StopRequested struct {
	Cause protocol.Cause `json:"cause"`
	// CanceledBy is the uid of the person who canceled the attempt's task, if that is why the authority stops it.
	CanceledBy *uint32 `json:"canceled_by_uid,omitzero"`
}

// AttemptEnded is the attempt's outcome. It is final, except that a second AttemptEnded may resolve protocol.Uncertain.
type AttemptEnded protocol.Outcome

// NoteRecorded adds a text to the attempt's timeline. It changes no state.
type NoteRecorded struct {
	Note Blob `json:"note"`
}

// RecoveryObserved records the liveness of the worker and the recovery decision that reconcile_attempt derived.
type RecoveryObserved protocol.Observation

// PayloadsRedacted is a tombstone for erased payloads and commits. The records that refer to them are unchanged.
type PayloadsRedacted struct {
	Payloads []Blob            `json:"payloads"`
	Commits  []protocol.Commit `json:"commits,omitzero"`
	Reason   Blob              `json:"reason"`
}

// Registration is an immutable definition of an assignment.
type Registration struct {
	// TaskID is the task_id of the definition, not a protocol.TaskID. TaskName is its display name.
	TaskID   string `json:"task_id"`
	TaskName *Blob  `json:"task_name,omitzero"`
	// Definition is a protocol.Definition as JSON, and Bundle the git bundle of its prepared work.
	Definition Blob     `json:"definition"`
	Bundle     Blob     `json:"bundle"`
	Manifest   Revision `json:"manifest"`
	// CompiledContext is set if the pieces were compiled from a contract.
	CompiledContext *protocol.CompiledContext `json:"compiled_context,omitzero"`
}

// Revision is one manifest of pieces: the first, or one that was appended.
type Revision struct {
	// Catalog is a JSON list of protocol.ManifestPiece, each with the id of its payload under the key "blob".
	Catalog Blob `json:"catalog"`
	Pieces  int  `json:"pieces"`
}

// TaskLink is the part of a task that applies to one of its attempts.
type TaskLink struct {
	ID        protocol.TaskID `json:"id"`
	Submitter uint32          `json:"submitter_uid"`
	Spec      Blob            `json:"spec"`
	// Origin is the submitted base, if the attempt's base is a merge of dependencies.
	Origin protocol.Commit `json:"origin_head,omitzero"`
	// HasMergedStart is set if the worker starts from a merge that was made for this attempt. See TaskBaseResolved.Start.
	HasMergedStart  bool              `json:"merged_start,omitzero"`
	Timeout         protocol.Duration `json:"timeout"`
	IdleTimeout     protocol.Duration `json:"idle_timeout,omitzero"`
	QuestionTimeout protocol.Duration `json:"question_timeout"`
	AllowsEmpty     bool              `json:"allow_empty,omitzero"`
	// IsVariant is set if the attempt succeeds only once a person has picked it.
	IsVariant bool `json:"variant,omitzero"`
	// IsMergeCheck is set if the task has a MergeCheck. ForgeQueue is set if a merge queue merges the attempt's pull request.
	IsMergeCheck bool                  `json:"merge_check,omitzero"`
	ForgeQueue   protocol.MergeQueueID `json:"merge_queue_id,omitzero"`
	// Confinement, unless zero, is the one that each of the attempt's scopes must have.
	protocol.Confinement
}
