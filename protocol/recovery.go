package protocol

import (
	"cmp"
	"time"
)

// Decision says what an attempt needs after a crash.
type Decision string

// The decisions.
const (
	// Adopt: the attempt goes on as it is, or has succeeded.
	Adopt Decision = "adopt"
	// RestartRequired: nothing of it runs, and its work needs another attempt.
	RestartRequired Decision = "restart-required"
	// ReconcileRequired: it holds its step, and cannot go on by itself.
	ReconcileRequired Decision = "reconcile-required"
)

// Liveness is what the kernel shows of an attempt's worker.
type Liveness string

// The findings. A missing, unreadable or reused identity is unknown.
const (
	Live            Liveness = "live"
	Exited          Liveness = "exited"
	LivenessUnknown Liveness = "unknown"
)

// Observation is a finding and the decision that follows from it.
type Observation struct {
	Decision Decision `json:"decision"`
	Liveness Liveness `json:"liveness"`
}

// JournaledObservation is one that the record holds.
type JournaledObservation struct {
	Observation
	Time time.Time `json:"time"`
}

// Recovery is an attempt as resume reports it.
type Recovery struct {
	Summary
	Observation
	Pending
	Reason          string                `json:"recovery_reason"`
	LastObservation *JournaledObservation `json:"last_observation"`
}

// ReconcileRequest journals what observe_attempt reports.
type ReconcileRequest struct {
	// Abort also seals a scope whose launcher died before releasing it.
	Abort bool `json:"abort,omitzero"`
}

// RecoveryMode says what an unscoped attempt can be recovered from.
type RecoveryMode string

// The recovery modes. An assignment with no task is local only.
const (
	RecoverFromGit RecoveryMode = "git"
	LocalOnly      RecoveryMode = "local_only"
)

// StartRequest asks for an attempt with no scope, for an agent that the user started.
type StartRequest struct {
	AssignmentID AssignmentID `json:"assignment_id"`
	Step         Step         `json:"step"`
	BaseHead     Commit       `json:"base_head"`
	// AgentPID, if set, is the caller's ancestor that does the work.
	AgentPID int `json:"agent_pid,omitzero"`
	// Pane is the number of the tmux pane that holds the agent, and PanePID that pane's first process.
	Pane    uint32 `json:"pane,omitzero"`
	PanePID int    `json:"pane_pid,omitzero"`
}

// Validate checks the ids.
func (r StartRequest) Validate() error {
	return cmp.Or(CheckID("assignment_id", r.AssignmentID), CheckID("step", r.Step), r.BaseHead.Check("base_head"))
}

// AgentBinding pins the process that does an unscoped attempt's work.
type AgentBinding struct {
	Process Process `json:"process"`
	// Pane and PaneProcess are set inside tmux.
	Pane        string  `json:"tmux_pane,omitzero"`
	PaneProcess Process `json:"tmux_pane_process,omitzero"`
}

// Verification is what a journal that verifies holds.
type Verification struct {
	Mode          Mode   `json:"mode"`
	JournalCommit Commit `json:"journal_commit"`
	Records       uint64 `json:"records"`
	Attempts      int    `json:"attempts"`
	Payloads      int    `json:"payloads"`
	Redacted      int    `json:"redacted"`
	// StaleRecords lists the redactions that were decided on an outdated state of their attempt. Each is applied in journal order.
	StaleRecords []StaleRecord `json:"stale_records,omitzero"`
}

// StaleRecord is a record that names NamedPrevious as its attempt's previous record, although that is ActualPrevious.
type StaleRecord struct {
	Sequence       uint64    `json:"sequence"`
	AttemptID      AttemptID `json:"attempt_id"`
	NamedPrevious  uint64    `json:"named_previous"`
	ActualPrevious uint64    `json:"actual_previous"`
}
