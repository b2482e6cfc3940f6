package record

import "github.com/ace-authority/ace/protocol"

// TaskEvent is an event about one task.
type TaskEvent interface {
	Event
	GetTaskID() protocol.TaskID
}

// TaskSubmitted creates a task or, with IsRetry, queues it again.
type TaskSubmitted struct {
	ID           protocol.TaskID       `json:"task"`
	IsRetry      bool                  `json:"retry,omitzero"`
	AssignmentID protocol.AssignmentID `json:"assignment_id"`
	Registration Registration          `json:"registration"`
	// Policy has its defaults filled in. Spec is the whole protocol.RunSpec.
	Policy protocol.RunPolicy `json:"policy"`
	Spec   Blob               `json:"spec"`
	// After lists the task's dependencies.
	After []protocol.TaskID `json:"after,omitzero"`
	// Base is that of its attempts. It is empty until the dependencies are merged, and the work of From is rebased.
	Base protocol.Commit `json:"base_head,omitzero"`
	// Attempt is the id of its next attempt, which continues the work of From.
	Attempt protocol.AttemptID `json:"attempt_id"`
	From    protocol.AttemptID `json:"from,omitzero"`
	Note    *Blob              `json:"note,omitzero"`
	// FromAnswers are the answered questions of From.
	FromAnswers []Answer `json:"answers,omitzero"`
	// IsRerun is set if its next attempt adopts the candidate of From, or the head of MergeCheck. No retry follows that attempt.
	IsRerun bool `json:"rerun,omitzero"`
	// IsRebased is set if the work of From is to be moved onto Policy.Base.
	IsRebased bool `json:"rebased,omitzero"`
	// MergeTerms are set for protocol.GoalMerge.
	MergeTerms *MergeTerms `json:"merge_terms,omitzero"`
	MergeCheck *MergeCheck `json:"merge_check,omitzero"`
	// Variants lists the tasks of which at most one succeeds, including this one.
	Variants []protocol.TaskID `json:"variants,omitzero"`
	// ReviewFiles is the archive that protocol.RunSpec.ReviewFiles identifies.
	ReviewFiles *Blob `json:"review_files,omitzero"`
	// HasReview is set for a local task with checks. In protected mode the slot decides.
	HasReview       bool                   `json:"has_review,omitzero"`
	HasNotification bool                   `json:"has_notification,omitzero"`
	EnvironmentID   protocol.EnvironmentID `json:"environment_id,omitzero"`
	// Failure is a protocol.Error as JSON. With it, the task starts as failed.
	Failure *Blob `json:"failure,omitzero"`
}

// TaskBaseResolved gives a task the merge of its submitted base and of Heads, its dependencies' accepted commits.
type TaskBaseResolved struct {
	Task  protocol.TaskID   `json:"task"`
	Base  protocol.Commit   `json:"base_head"`
	Heads []protocol.Commit `json:"dependency_heads"`
	// Start is set if the task continues an attempt that had another base. It is the merge of that attempt's work
	// with Base, or Base itself if they cannot be merged.
	Start protocol.Commit `json:"start_head,omitzero"`
	// Conflicts describes those that Start has after a rebase.
	Conflicts *Blob `json:"conflicts,omitzero"`
}

// TaskAttemptStarted makes a task running. It is in the record of the AttemptReserved, so a task never has two open attempts.
type TaskAttemptStarted struct {
	Task    protocol.TaskID    `json:"task"`
	Attempt protocol.AttemptID `json:"attempt_id"`
}

// TaskRequeued queues a task again after its attempt has ended. The next attempt has the id Attempt, and continues the work of From.
type TaskRequeued struct {
	Task    protocol.TaskID    `json:"task"`
	Reason  RequeueReason      `json:"reason"`
	Attempt protocol.AttemptID `json:"attempt_id"`
	From    protocol.AttemptID `json:"from,omitzero"`
	// Base is set if the task could not be merged onto that commit. Its work is rebased onto it.
	Base protocol.Commit `json:"base_head,omitzero"`
	// Answers are the answered questions of the ended attempt.
	Answers []Answer `json:"answers,omitzero"`
}

// TaskSuspended records that a task is blocked, or needs an answer or an approval.
type TaskSuspended struct {
	Task protocol.TaskID `json:"task"`
	TaskOutcome
}

// TaskResumed makes a blocked task queued, or one that needed an approval running.
type TaskResumed protocol.TaskRef

// TaskCancelRequested prevents another attempt of a task, and is the intent to stop the current one.
type TaskCancelRequested protocol.CancelTaskRequest

// TaskEnded is a task's final state, until it is retried.
type TaskEnded struct {
	Task protocol.TaskID `json:"task"`
	TaskOutcome
	// Answers are the answered questions of its last attempt.
	Answers []Answer `json:"answers,omitzero"`
}

// TaskNotified records that the notification command has run for the task's notice Number, counted from 1.
type TaskNotified struct {
	Task   protocol.TaskID `json:"task"`
	Number uint64          `json:"notice"`
	// HasFailed is set if every run of the command failed.
	HasFailed bool `json:"failed,omitzero"`
}

// TaskRedacted is a tombstone for payloads that an ended task was submitted with.
type TaskRedacted struct {
	Task      protocol.TaskID  `json:"task"`
	Tombstone PayloadsRedacted `json:"tombstone"`
}

// TaskOutcome is a task's state, with the cause if it has ended or needs a person.
type TaskOutcome struct {
	State protocol.TaskState `json:"state"`
	Cause protocol.Cause     `json:"cause,omitzero"`
	// Head is the candidate of its latest attempt.
	Head protocol.Commit `json:"head,omitzero"`
	// Dependency is the one that failed. DependencyHeads are the commits that could not be merged.
	Dependency      protocol.TaskID   `json:"dependency,omitzero"`
	DependencyHeads []protocol.Commit `json:"dependency_heads,omitzero"`
	// Error is a protocol.Error as JSON.
	Error *Blob `json:"error,omitzero"`
}

// Answer is a question of an earlier attempt, with a person's reply.
type Answer struct {
	Question Blob `json:"question"`
	Answer   Blob `json:"answer"`
}

// RequeueReason says why a task gets another attempt.
type RequeueReason string

// The reasons. Only RequeueRetry uses one of the task's retries.
const (
	RequeueRetry       RequeueReason = "retry"
	RequeueInterrupted RequeueReason = "interrupted"
	RequeueAnswered    RequeueReason = "answered"
	RequeueBackoff     RequeueReason = "backoff"
	// RequeueRestore: the retry after a failed merge has failed, so the next attempt adopts the accepted candidate of From again.
	RequeueRestore RequeueReason = "restore"
)

// GetTaskID implements TaskEvent.
func (e TaskSubmitted) GetTaskID() protocol.TaskID { return e.ID }

// GetTaskID implements TaskEvent.
func (e TaskBaseResolved) GetTaskID() protocol.TaskID { return e.Task }

// GetTaskID implements TaskEvent.
func (e TaskAttemptStarted) GetTaskID() protocol.TaskID { return e.Task }

// GetTaskID implements TaskEvent.
func (e TaskRequeued) GetTaskID() protocol.TaskID { return e.Task }

// GetTaskID implements TaskEvent.
func (e TaskSuspended) GetTaskID() protocol.TaskID { return e.Task }

// GetTaskID implements TaskEvent.
func (e TaskResumed) GetTaskID() protocol.TaskID { return e.Task }

// GetTaskID implements TaskEvent.
func (e TaskCancelRequested) GetTaskID() protocol.TaskID { return e.Task }

// GetTaskID implements TaskEvent.
func (e TaskEnded) GetTaskID() protocol.TaskID { return e.Task }

// GetTaskID implements TaskEvent.
func (e TaskNotified) GetTaskID() protocol.TaskID { return e.Task }

// GetTaskID implements TaskEvent.
func (e TaskRedacted) GetTaskID() protocol.TaskID { return e.Task }
