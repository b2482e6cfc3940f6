package protocol

// ActionKind is what an Action asks of a runner.
type ActionKind string

// The kinds of action.
const (
	// LaunchWorker reserves the task's next attempt and releases its worker.
	LaunchWorker ActionKind = "launch"
	// LaunchCheck opens a scope for one step of a review and releases it.
	LaunchCheck ActionKind = "check"
	// ExpandContext grants or declines the worker's request for more context.
	ExpandContext ActionKind = "expand"
	// DeliverCandidate makes the requests that reach the task's goal.
	DeliverCandidate ActionKind = "deliver"
	// CleanupCheckouts removes a local attempt's checkouts, unless they hold unsaved work.
	CleanupCheckouts ActionKind = "cleanup"
	// AdvanceMerge takes the MergeStep that a merge queue needs.
	AdvanceMerge ActionKind = "advance_merge"
	// Notify runs the notification command.
	Notify ActionKind = "notify"
)

// MaxRunnerActions is how many actions one runner performs at once.
const MaxRunnerActions = 64

// ActionID identifies an action. Whenever the scheduler derives the same action again, it has the same ActionID.
type ActionID struct {
	Kind      ActionKind `json:"kind"`
	Task      TaskID     `json:"task"`
	AttemptID AttemptID  `json:"attempt_id,omitzero"`
	// Queue is set for AdvanceMerge. Task is then one of its members.
	Queue MergeQueueID `json:"queue_id,omitzero"`
	// Ordinal tells apart the actions of one kind on one attempt or task.
	Ordinal uint64 `json:"ordinal,omitzero"`
}

// Action is a step of a task that the daemon cannot take itself.
type Action struct {
	ActionID
	AssignmentID AssignmentID `json:"assignment_id"`
	Spec         RunSpec      `json:"spec"`
	// Base is the attempt's. It differs from Spec.Base if the task has dependencies.
	Base Commit `json:"base_head,omitzero"`
	// Mapping is the slot of a protected launch or check.
	Mapping       string        `json:"mapping_id,omitzero"`
	EnvironmentID EnvironmentID `json:"environment_id,omitzero"`
	// IsRerun is set if the task's attempt adopts a candidate. Its LaunchWorker then releases no worker.
	IsRerun bool `json:"rerun,omitzero"`
	// Check is set for LaunchCheck.
	Check CheckKey `json:"check,omitzero"`
	// Event is set for Notify.
	Event *TaskEvent `json:"event,omitzero"`
}

// RunnerState is the JSON part of claim_actions.
type RunnerState struct {
	// Actions are those in progress. The runner's claims on any others end.
	Actions []ActionID `json:"actions"`
	// Environments are those that the runner holds.
	Environments []EnvironmentID `json:"environments"`
}

// RunnerUpdate is the JSON part of the reply to claim_actions.
type RunnerUpdate struct {
	// Actions are newly claimed. A claim ends with report_action, or with the runner's process.
	Actions []Action `json:"actions"`
	// Environments are those that the runner lacks.
	Environments map[EnvironmentID]Environment `json:"environments"`
	// Lost has the runner's environments that the authority lacks, and Unused those that no task needs any more.
	Lost   []EnvironmentID `json:"lost"`
	Unused []EnvironmentID `json:"unused"`
}

// ActionReport ends a claim.
type ActionReport struct {
	ActionID
	// Error is nil if the action was performed. Its Details follow as a part, one on each line.
	Error *Error `json:"error,omitzero"`
}

// OpenCheckScopeRequest starts the next step of the review of a task's attempt. Plan and wrapper are as for ReserveRequest.
type OpenCheckScopeRequest struct {
	// ScopeCount is the Ordinal of the action: how many scopes the attempt has had.
	ScopeCount uint64 `json:"scope_count"`
	// Check and Mapping are those of the action.
	Check   CheckKey `json:"check"`
	Mapping string   `json:"mapping_id,omitzero"`
	Plan    Plan     `json:"plan,omitzero"`
}

// Validate checks the plan.
func (r OpenCheckScopeRequest) Validate() error { return r.Plan.Validate() }
