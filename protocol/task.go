package protocol

import (
	"strings"
	"time"
)

// TaskID names a task: a request to run one step of an assignment until it succeeds or its retries are used.
type TaskID string

// The prefixes of ids. A task and its first attempt have the same suffix.
const (
	TaskIDPrefix    = "tsk-"
	AttemptIDPrefix = "att-"
)

// NewTaskID returns a fresh id.
func NewTaskID() TaskID { return GetTaskID(NewAttemptID()) }

// GetTaskID returns the id of the task whose first attempt would be firstAttempt.
func GetTaskID(firstAttempt AttemptID) TaskID {
	return TaskID(TaskIDPrefix + strings.TrimPrefix(string(firstAttempt), AttemptIDPrefix))
}

// GetFirstAttemptID returns the id that the task's first attempt has, or will have.
func (id TaskID) GetFirstAttemptID() AttemptID {
	return AttemptID(AttemptIDPrefix + strings.TrimPrefix(string(id), TaskIDPrefix))
}

// TaskState is the state of a task.
type TaskState string

// The states of a task.
const (
	TaskQueued        TaskState = "queued"
	TaskBlocked       TaskState = "blocked"
	TaskRunning       TaskState = "running"
	TaskNeedsAnswer   TaskState = "needs_answer"
	TaskNeedsApproval TaskState = "needs_approval"
	TaskSucceeded     TaskState = "succeeded"
	TaskMerged        TaskState = "merged"
	TaskFailed        TaskState = "failed"
	TaskCanceled      TaskState = "canceled"
)

// TaskStates lists them.
var TaskStates = []TaskState{TaskQueued, TaskBlocked, TaskRunning, TaskNeedsAnswer, TaskNeedsApproval, TaskSucceeded, TaskMerged, TaskFailed, TaskCanceled}

// IsEnded reports whether only a retry or a merge changes a task in this state.
func (s TaskState) IsEnded() bool { return s.HasSucceeded() || s == TaskFailed || s == TaskCanceled }

// HasSucceeded reports whether a task in this state has an accepted candidate, merged or not.
func (s TaskState) HasSucceeded() bool { return s == TaskSucceeded || s == TaskMerged }

// What a task can wait for, beside what its attempt waits for.
const (
	// WaitTurn: its submitter has RunPolicy.Jobs tasks running, or an earlier task is about to start.
	WaitTurn Wait = "turn"
	// WaitResume: the queue is paused, or in local mode the task's environment was lost.
	WaitResume     Wait = "resume"
	WaitDependency Wait = "dependency"
	WaitStep       Wait = "step"
	WaitSlot       Wait = "slot"
	WaitBackoff    Wait = "backoff"
	WaitDrain      Wait = "drain"
	WaitRunner     Wait = "runner"
	// WaitNetwork: its next check shares the machine's network, as one that runs or is about to does.
	WaitNetwork Wait = "network"
	// WaitRepair: its launch was refused for a cause that an administrator can remove. It is tried again.
	WaitRepair Wait = "repair"
	// WaitMerge: it is in a merge queue. WaitClone: that queue needs a command in the clone that has its branch.
	WaitMerge Wait = "merge"
	WaitClone Wait = "clone"
)

// TaskWaits lists them.
var TaskWaits = []Wait{WaitTurn, WaitResume, WaitDependency, WaitStep, WaitSlot, WaitNetwork, WaitBackoff, WaitDrain, WaitRunner, WaitRepair, WaitMerge, WaitClone}

// The causes for which a task is blocked, needs an approval, or is canceled.
const (
	DependencyFailed     Cause = "dependency_failed"
	DependenciesConflict Cause = "dependencies_conflict"
	InputsChanged        Cause = "check_inputs_changed"
	AwaitingPick         Cause = "awaiting_pick"
	NotPicked            Cause = "not_picked"
)

// Task is the public state of a task.
type Task struct {
	ID TaskID `json:"id"`
	// Name is the task file's, without its extension.
	Name  string    `json:"name"`
	State TaskState `json:"state"`
	// Reason says, for people, what the task waits for or why it did not succeed.
	Reason string `json:"reason"`
	// Head is the candidate of its latest attempt, or empty.
	Head Commit `json:"head"`
	// Origin is the commit that it was submitted on, or moved to by a retry.
	Origin Commit `json:"origin_head"`
	Goal   Goal   `json:"deliver,omitzero"`
	// Merge is nil unless a merge has been requested since its latest submission.
	Merge *MergeStatus `json:"merge,omitzero"`
	// ExpectedConflicts has the paths in which a merge into the current branch would conflict. Only ace-assign tasks sets it.
	ExpectedConflicts []string `json:"expected_conflicts,omitzero"`
	// Diff is the size of Head's change, and Checks sums up its checks.
	Diff   *DiffSize     `json:"diff,omitzero"`
	Checks *CheckSummary `json:"checks,omitzero"`
	// Snapshot is work that its latest attempt left and did not submit.
	Snapshot Commit `json:"snapshot,omitzero"`
	// Variants lists the tasks of one --best-of, in order, including this one. At most one of them succeeds.
	Variants []TaskID `json:"variants,omitzero"`
	// Attempts are those that have started, oldest first.
	Attempts []AttemptID `json:"attempts"`
	// NextAttempt is set while the task has no current attempt. It is the id that the next one will have.
	NextAttempt AttemptID `json:"next_attempt_id,omitzero"`
	WaitingFor  Wait      `json:"waiting_for,omitzero"`
	Cause       Cause     `json:"cause,omitzero"`
	// Error is set if the task failed before it had an attempt, or if its accepted candidate could not be delivered.
	Error *Error `json:"error,omitzero"`

	AssignmentID AssignmentID `json:"assignment_id"`
	// AssignmentTaskID is the task_id of the assignment's definition.
	AssignmentTaskID string    `json:"task_id"`
	Step             Step      `json:"step"`
	After            []TaskID  `json:"after,omitzero"`
	Priority         int       `json:"priority"`
	Retries          int       `json:"retries"`
	RetriesUsed      int       `json:"retries_used"`
	IsForeground     bool      `json:"foreground,omitzero"`
	SubmittedBy      Person    `json:"submitted_by"`
	CreatedAt        time.Time `json:"created_at"`
	FinishedAt       time.Time `json:"finished_at,omitzero"`
	// Generation counts the task's mutations.
	Generation uint64 `json:"generation"`
}

// IsSettled reports whether the task has ended, and no merge queue is still to act on it.
func (t *Task) IsSettled() bool {
	return t.State.IsEnded() && (t.Merge == nil || t.Merge.State == Merged || t.Merge.State == Unmerged)
}

// GetLatestAttemptID returns the last of Attempts, or "".
func (t *Task) GetLatestAttemptID() AttemptID {
	if len(t.Attempts) == 0 {
		return ""
	}
	return t.Attempts[len(t.Attempts)-1]
}

// TaskEvent is what a notification command reads: a task that has ended or needs a person.
type TaskEvent struct {
	// ID is the same each time that one event is sent.
	ID        string    `json:"event_id"`
	Time      time.Time `json:"time"`
	ProjectID ProjectID `json:"project_id"`
	Task      TaskID    `json:"id"`
	Name      string    `json:"name"`
	State     TaskState `json:"state"`
	Reason    string    `json:"reason"`
	Cause     Cause     `json:"cause,omitzero"`
	Head      Commit    `json:"head"`
	AttemptID AttemptID `json:"attempt_id,omitzero"`
	// Questions has the open ones of a task that needs an answer.
	Questions   []string `json:"questions,omitzero"`
	SubmittedBy Person   `json:"submitted_by"`
}

// TaskRef names a task.
type TaskRef struct {
	Task TaskID `json:"task"`
}

// Validate checks the id.
func (r TaskRef) Validate() error { return CheckID("task", r.Task) }

// TaskStatusRequest reads a task. If it still has the given Generation and WaitingFor, the reply is held for up to PollTimeout.
type TaskStatusRequest struct {
	TaskRef
	Generation uint64 `json:"generation,omitzero"`
	WaitingFor Wait   `json:"waiting_for,omitzero"`
}

// TaskListRequest pages through tasks, newest first.
type TaskListRequest struct {
	PageRequest
	// Active selects those that have not ended.
	Active bool `json:"active,omitzero"`
}

// TaskPage is a page of task_list.
type TaskPage = Page[Task]

// CancelTaskRequest ends a task, and stops its attempt with Cause: Terminated or Interrupted.
type CancelTaskRequest struct {
	TaskRef
	Cause Cause `json:"cause"`
}

// Validate checks the id and the cause.
func (r CancelTaskRequest) Validate() error {
	if r.Cause != Terminated && r.Cause != Interrupted {
		return Invalid("cause is %.40q, expected %s or %s", r.Cause, Terminated, Interrupted)
	}
	return r.TaskRef.Validate()
}

// ResolveRequest has an attempt's id, a task's id or name, or a unique prefix of an id.
type ResolveRequest struct {
	Name string `json:"name"`
	// AcceptsVariants resolves the name of a --best-of to its first variant while none is picked. Otherwise that is a Conflict.
	AcceptsVariants bool `json:"accepts_variants,omitzero"`
}

// Resolution is what a ResolveRequest names.
type Resolution struct {
	// Task is empty for an attempt that belongs to none.
	Task TaskID `json:"task,omitzero"`
	// AttemptID is the named attempt, or else the task's latest. If IsStarted is false, it does not exist yet.
	AttemptID AttemptID `json:"attempt_id"`
	IsStarted bool      `json:"started"`
	// IsAttempt is set if the name was that of the attempt, and not of its task.
	IsAttempt bool `json:"is_attempt"`
	// Variants is set if the name was that of a whole --best-of.
	Variants []TaskID `json:"variants,omitzero"`
}

// PieceRequest selects a piece of an attempt or, if AttemptID is empty, of a task.
type PieceRequest struct {
	Task      TaskID    `json:"task,omitzero"`
	AttemptID AttemptID `json:"attempt_id,omitzero"`
	// Name is a piece's path, its id, the last element of its path if that is unique, or TaskPieceName.
	Name string `json:"name"`
}

// TaskPieceName selects the task's own text, with its parts joined if it was split.
const TaskPieceName = "task"

// QueueRequest reads the queue. With UntilIdle, the reply is held for up to PollTimeout while Queue.IsIdle is false.
type QueueRequest struct {
	UntilIdle bool `json:"until_idle,omitzero"`
}

// Queue sums up the tasks that have not ended.
type Queue struct {
	// Queued counts those in the state queued.
	Queued  int `json:"queued"`
	Running int `json:"running"`
	// Paused says why queued tasks do not start: a pause or a back-off.
	Paused string `json:"queue_paused,omitzero"`
	// BackoffUntil is when a queue that backs off starts a task again.
	BackoffUntil time.Time `json:"backoff_until,omitzero"`
	// IsIdle is set if no task is running or about to: each one needs a person, a resume or the end of a back-off.
	IsIdle bool `json:"idle"`
}
