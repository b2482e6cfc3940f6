package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// Task is a request to run one step of an assignment until it succeeds or its retries are used.
type Task struct {
	// TaskSubmitted is the latest submission. Its Base and From change as the task proceeds.
	record.TaskSubmitted
	record.TaskOutcome
	// Number orders tasks by their first submission, and Position by their latest.
	Number, Position uint64
	// Generation counts the task's mutations.
	Generation uint64
	// Submitter made the latest submission, and Submitters has everybody who has made one.
	Submitter  uint32
	Submitters []uint32
	// HasSucceeded stays set if the task is queued again, so that no other of its variants can succeed.
	HasSucceeded bool
	// IsStarted is set once the attempt with the id Attempt exists.
	IsStarted bool
	Attempts  []protocol.AttemptID
	// These count the requeues since the latest submission, by reason.
	RetriesUsed, InterruptionCount, BackoffCount int
	Answers                                      []record.Answer
	// BackoffAt is the time of the latest requeue that BackoffCount counts.
	BackoffAt time.Time
	// Start, unless empty, is where the attempt that continues From begins. See record.TaskBaseResolved.
	Start protocol.Commit
	// Conflicts lists those of the latest move onto a new base that had any, until the task succeeds.
	Conflicts *record.Blob
	// BaseHeads has the commit of each dependency that Base was made from.
	BaseHeads []protocol.Commit
	Merge     TaskMerge
	// MergeChecks are the tasks of a merge queue that have a copy of this one's commands.
	MergeChecks []protocol.TaskID
	// OptionPayloads has the spec, the held-out files, the note and the error of every submission and outcome so far.
	OptionPayloads []record.Blob
	// RedactionReason is that of the latest tombstone, or nil.
	RedactionReason *record.Blob
	// CancelCause is set once the task is to end without another attempt.
	CancelCause protocol.Cause
	CanceledBy  *uint32
	// Notices are the outcomes that the notification command has not had yet. NoticeCount also counts those that it has.
	Notices                         []Notice
	NoticeCount                     uint64
	CreatedAt, QueuedAt, FinishedAt time.Time
}

// Notice is an outcome for the notification command.
type Notice struct {
	record.TaskOutcome
	Number  uint64
	Time    time.Time
	Attempt protocol.AttemptID
}

// IsActive reports whether the scheduler may still have to act on the task.
func (t *Task) IsActive() bool { return !t.State.IsEnded() || len(t.Notices) > 0 || t.IsMerging() }

// GetLatestAttemptID returns the last attempt that has started, or "".
func (t *Task) GetLatestAttemptID() protocol.AttemptID {
	if len(t.Attempts) == 0 {
		return ""
	}
	return t.Attempts[len(t.Attempts)-1]
}

// FindAnswer returns what a person replied to the same question in an earlier attempt, or nil.
func (t *Task) FindAnswer(question record.Blob) *record.Blob {
	for _, earlier := range slices.Backward(t.Answers) {
		if earlier.Question == question {
			return &earlier.Answer
		}
	}
	return nil
}

func (t *Task) buildLink() record.TaskLink {
	policy := t.Policy
	link := record.TaskLink{ID: t.ID, Submitter: t.Submitter, Spec: t.Spec, Timeout: policy.Timeout, IdleTimeout: policy.IdleTimeout, QuestionTimeout: policy.QuestionTimeout}
	link.AllowsEmpty, link.IsVariant, link.Confinement = policy.AllowsEmpty, len(t.Variants) > 0, policy.Confinement
	link.HasMergedStart = t.Start != "" && t.Start != t.Base
	if link.IsMergeCheck = t.MergeCheck != nil; t.MergeTerms != nil && t.MergeTerms.IsForge {
		link.ForgeQueue = t.MergeTerms.Queue
	}
	if t.Base != policy.Base {
		link.Origin = policy.Base
	}
	return link
}

// setOutcome also adds a notice. That of a success which is to be merged waits for the end of the merge.
func (t *Task) setOutcome(outcome record.TaskOutcome, now time.Time) {
	t.addOptionPayloads(outcome.Error)
	if t.TaskOutcome = outcome; outcome.State == protocol.TaskSucceeded && t.Merge.State == protocol.Merged {
		outcome.State = protocol.TaskMerged
	}
	if outcome.State != protocol.TaskSucceeded || !t.IsMerging() || t.MergeTerms == nil {
		t.addNotice(outcome, now)
	}
}

// addNotice does nothing if the task has no notification command.
func (t *Task) addNotice(outcome record.TaskOutcome, now time.Time) {
	if !t.HasNotification {
		return
	}
	t.NoticeCount++
	t.Notices = appendCopy(t.Notices, Notice{TaskOutcome: outcome, Number: t.NoticeCount, Time: now, Attempt: t.GetLatestAttemptID()})
}

func (t *Task) addOptionPayloads(blobs ...*record.Blob) {
	for _, blob := range blobs {
		if blob != nil {
			t.OptionPayloads = appendUnique(t.OptionPayloads, *blob)
		}
	}
}

// editTask returns the draft's own copy of a task, which is empty if the task is new.
func (d *draft) editTask(id protocol.TaskID) *Task {
	if d.editedTasks == nil {
		d.editedTasks = map[protocol.TaskID]*Task{}
		tasks := map[protocol.TaskID]*Task{}
		maps.Copy(tasks, d.Tasks)
		d.Tasks = tasks
	}
	if d.editedTasks[id] == nil {
		var task Task
		if before := d.Tasks[id]; before != nil {
			task = *before
		}
		task.Generation++
		d.editedTasks[id], d.Tasks[id] = &task, &task
	}
	return d.editedTasks[id]
}

// NewMissingTaskError returns the refusal for an unknown id.
func NewMissingTaskError(id protocol.TaskID) error {
	return protocol.Errorf(protocol.Missing, "there is no task %s", id).WithNext(hint.ListTasks)
}

// GetNameDigest returns the SHA-256 of the task's name, by which it is found without storing the name.
func (t *Task) GetNameDigest() protocol.Digest {
	if name := t.Registration.TaskName; name != nil {
		return name.SHA256
	}
	return protocol.Sum([]byte(t.Registration.TaskID))
}
