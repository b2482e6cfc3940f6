package protocol

import "time"

// State is where an attempt stands.
type State string

// The states. Uncertain means that a scope could not be proved empty.
const (
	Reserved  State = "reserved"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Stopped   State = "stopped"
	Uncertain State = "uncertain"
)

// Ended reports whether the attempt takes no more mutations.
func (s State) Ended() bool { return s != Reserved && s != Running }

// Cause says why an attempt did not succeed.
type Cause string

// The causes.
const (
	Terminated     Cause = "terminated"
	TimedOut       Cause = "timed_out"
	Idle           Cause = "idle"
	SetupFailed    Cause = "setup_failed"
	Interrupted    Cause = "interrupted"
	LaunchFailed   Cause = "launch_failed"
	NoResult       Cause = "no_result"
	ResultFailed   Cause = "result_failed"
	ResultOutdated Cause = "result_outdated"
	ReviewRejected Cause = "review_rejected"
	ReviewError    Cause = "review_error"
	Superseded     Cause = "superseded"
	NoChanges      Cause = "no_changes"
	HostLost       Cause = "host_lost"
	ScopeNotEmpty  Cause = "scope_not_empty"
	AgentLost      Cause = "agent_lost"
	NotDelivered   Cause = "not_delivered"
	Rebooted       Cause = "rebooted"
	Unanswered     Cause = "unanswered"
)

// Outcome is an attempt's state and, unless it succeeded, the cause.
type Outcome struct {
	State State `json:"state"`
	Cause Cause `json:"cause,omitzero"`
}

// Stage is how far a scope's launch has come.
type Stage string

// The stages, in order.
const (
	StageReserved      Stage = "reserved"
	StageParentBound   Stage = "parent_bound"
	StageAdmitted      Stage = "admitted"
	StageNativeBound   Stage = "native_bound"
	StageChildRecorded Stage = "child_recorded"
	StageBound         Stage = "bound"
	StageReleased      Stage = "released"
	// StageUnscoped stands in the worker's scope of an attempt that has none.
	StageUnscoped Stage = "unscoped"
	// StageSkipped stands in the worker's scope of an attempt that checks an earlier attempt's candidate again.
	StageSkipped Stage = "skipped"
)

// Proof says how the authority knows that nothing runs in a scope.
type Proof string

// The proofs.
const (
	// ProofNoChildren: the scope's subreaper waited and the kernel answered ECHILD.
	ProofNoChildren Proof = "no_children"
	// ProofNamespaceEnded: its slot host is lost, and pid 1 of its pid namespace has exited or was never released.
	ProofNamespaceEnded Proof = "namespace_ended"
	// ProofCgroupEmpty: its service is stopped, its slice is empty, and no process has its account.
	ProofCgroupEmpty Proof = "cgroup_empty"
	// ProofNeverBound: no host was bound, so nothing was ever started in the scope.
	ProofNeverBound Proof = "never_bound"
	// ProofRebooted: the machine has restarted since the scope was reserved.
	ProofRebooted Proof = "rebooted"
)

// ScopeStatus is the public state of a scope.
type ScopeStatus struct {
	Scope  ScopeID `json:"scope"`
	Stage  Stage   `json:"stage"`
	Exit   *Exit   `json:"exit,omitzero"`
	Sealed bool    `json:"sealed"`
	Proof  Proof   `json:"proof,omitzero"`
	// SetupFailed is set if its command never started, because its set-up failed.
	SetupFailed bool `json:"setup_failed,omitzero"`
	// Closed is set once the scope is proved empty and its reservation released.
	Closed bool `json:"closed"`
	// Check is the step of a review that runs in it.
	Check CheckKey `json:"check,omitzero"`
	Confinement
}

// Wait names what an attempt needs next.
type Wait string

// What an attempt can wait for.
const (
	WaitLaunch   Wait = "launch"
	WaitDelivery Wait = "delivery"
	WaitWorker   Wait = "worker"
	WaitClose    Wait = "close"
	WaitReview   Wait = "review"
	WaitFinish   Wait = "finish"
	WaitReceipt  Wait = "receipt"
	// WaitAnswer: its worker has asked a question.
	WaitAnswer Wait = "answer"
	// WaitEffect: its candidate is accepted, and its goal is not reached. WaitExecutor: a request is being performed or inspected.
	WaitEffect   Wait = "effect"
	WaitExecutor Wait = "executor"
	// WaitSettlement: a request has failed or is uncertain.
	WaitSettlement Wait = "settlement"
)

// Waits lists them.
var Waits = []Wait{WaitLaunch, WaitDelivery, WaitWorker, WaitClose, WaitReview, WaitFinish, WaitReceipt, WaitAnswer, WaitEffect, WaitExecutor, WaitSettlement}

// StatusRequest selects what attempt_status reports.
type StatusRequest struct {
	// ResultCandidateGeneration selects a candidate and its result; zero means the latest.
	ResultCandidateGeneration int `json:"result_candidate_generation,omitzero"`
	// AfterGeneration holds the reply until the attempt has a later generation,
	// for at most PollTimeout.
	AfterGeneration uint64 `json:"after_generation,omitzero"`
}

// Person is the account that logged in, or else the one that made the request.
type Person struct {
	UID uint32 `json:"uid"`
	// Name is the account's now. One that has none goes by uid-N.
	Name string `json:"name"`
}

// Summary is an attempt's line in a list.
type Summary struct {
	AttemptID    AttemptID    `json:"attempt_id"`
	AssignmentID AssignmentID `json:"assignment_id"`
	// Task is the task that the attempt belongs to, if any. TaskID and TaskName come from the assignment's definition.
	Task     TaskID `json:"task,omitzero"`
	TaskID   string `json:"task_id"`
	TaskName string `json:"task_name,omitzero"`
	Step     Step   `json:"step"`
	Mapping  string `json:"mapping_id,omitzero"`
	Outcome
	Delivery   DeliveryState `json:"delivery"`
	WaitingFor Wait          `json:"waiting_for,omitzero"`
	// Head is the selected candidate, or empty if there is none.
	Head Commit `json:"head"`
	// Snapshot is unverified work that the worker left and did not submit.
	Snapshot Commit `json:"snapshot,omitzero"`
	// IsMergeCheck marks an attempt that has no worker, and runs checks for a merge queue.
	IsMergeCheck bool `json:"merge_check,omitzero"`
	// Unscoped marks an attempt whose agent the authority did not start. Its result authorizes nothing.
	Unscoped   bool      `json:"unscoped,omitzero"`
	StartedBy  Person    `json:"started_by,omitzero"`
	CreatedAt  time.Time `json:"created_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

// Status is everything public about an attempt, as of one journal commit.
type Status struct {
	Summary
	ProjectID   ProjectID `json:"project_id"`
	Mode        Mode      `json:"mode"`
	WorkerActor string    `json:"worker_actor"`
	BaseHead    Commit    `json:"base_head"`
	// OriginHead is set if BaseHead was made from the task's dependencies. It is the base that was submitted.
	OriginHead Commit `json:"origin_head,omitzero"`
	// Deadline is when the scope that is running will be stopped.
	Deadline time.Time `json:"deadline,omitzero"`
	// StartHead is what the worker's checkout began at: the base or, in a retry, the work of RetryOf.
	StartHead                 Commit           `json:"start_head"`
	RetryOf                   AttemptID        `json:"retry_of,omitzero"`
	AuthorityGeneration       uint64           `json:"authority_generation"`
	ContextID                 ContextID        `json:"context_id"`
	Pieces                    int              `json:"pieces"`
	PiecesAcknowledged        int              `json:"pieces_acknowledged"`
	Host                      *Conformance     `json:"host,omitzero"`
	CompiledContext           *CompiledContext `json:"compiled_context,omitzero"`
	Expansion                 ExpansionState   `json:"expansion,omitzero"`
	ResultCandidateGeneration int              `json:"result_candidate_generation"`
	SubmittedResult           *Result          `json:"submitted_result"`
	Review                    *Review          `json:"review"`
	WorkerScope               ScopeStatus      `json:"worker_scope"`
	// ReviewScope is that of the latest check or, once the checks have ended, of the first that did not pass.
	ReviewScope *ScopeStatus  `json:"review_scope,omitzero"`
	Checks      *CheckSummary `json:"checks,omitzero"`
	// OutsideChangeCount is the number of paths outside its checkout that the worker tried to change. OutsideChangesFile lists them.
	OutsideChangeCount int `json:"outside_change_count,omitzero"`
	// StoppedBy is the person who terminated it. AnsweredBy has each person who has answered one of its questions.
	StoppedBy    *Person      `json:"stopped_by,omitzero"`
	AnsweredBy   []Person     `json:"answered_by,omitzero"`
	RecoveryMode RecoveryMode `json:"recovery_mode"`
	// Agent is the process that an unscoped attempt is bound to, if any.
	Agent *AgentBinding `json:"agent,omitzero"`
	Goal  Goal          `json:"deliver,omitzero"`
	// ForgeQueue is the merge queue that takes the last step of Goal, if one does.
	ForgeQueue MergeQueueID `json:"merge_queue_id,omitzero"`
	Pending
}

// Pending is what an attempt has left open outside itself.
type Pending struct {
	UnresolvedEffect *Service  `json:"unresolved_effect,omitzero"`
	OpenQuestions    []EventID `json:"open_questions,omitzero"`
}

// Scope returns the status of the worker's scope or the latest review's.
func (s *Status) Scope(id ScopeID) ScopeStatus {
	if s.ReviewScope != nil && s.ReviewScope.Scope == id {
		return *s.ReviewScope
	}
	return s.WorkerScope
}

// PageRequest continues a list from a previous page's Next; zero starts it.
type PageRequest struct {
	Cursor uint64 `json:"cursor,omitzero"`
}

// Page is part of a list. Next is zero on the last page.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  uint64 `json:"next,omitzero"`
}

// The lists.
type (
	// AttemptPage is a page of attempt_list.
	AttemptPage = Page[Summary]
	// TimelinePage is a page of attempt_timeline.
	TimelinePage = Page[RecordSummary]
	// EvidencePage is a page of evidence_list.
	EvidencePage = Page[Evidence]
)

// ListRequest pages through attempts, of one assignment if it is named.
type ListRequest struct {
	PageRequest
	AssignmentID AssignmentID `json:"assignment_id,omitzero"`
	// Active selects those that hold a step.
	Active bool `json:"active,omitzero"`
}

// EventsRequest asks for the records after one. If there are none, it is held for at most PollTimeout.
type EventsRequest struct {
	After uint64 `json:"after"`
}

// RecordSummary is one mutation in an attempt's timeline, or in the journal.
type RecordSummary struct {
	AssignmentID AssignmentID `json:"assignment_id"`
	AttemptID    AttemptID    `json:"attempt_id,omitzero"`
	Sequence     uint64       `json:"sequence"`
	Generation   uint64       `json:"generation"`
	Time         time.Time    `json:"time"`
	Operation    string       `json:"operation"`
	// Role is the role that the caller acted in, or "authority".
	Role string `json:"role"`
	// Person is set for a record that a person's command made.
	Person *Person         `json:"person,omitzero"`
	PID    int             `json:"pid"`
	Events []TimelineEvent `json:"events"`
}

// TimelineEvent is one event of a RecordSummary. Detail is for people and may quote a note.
type TimelineEvent struct {
	Type   string `json:"type"`
	Detail string `json:"detail"`
}
