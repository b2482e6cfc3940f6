package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyTaskSubmitted(e record.TaskSubmitted) {
	task, queue, now := d.editTask(e.ID), d.editQueue(), d.record.Time
	if queue.SubmissionCount++; !e.IsRetry {
		task.Number, task.CreatedAt = queue.SubmissionCount, now
	}
	task.TaskSubmitted, task.TaskOutcome = e, record.TaskOutcome{State: protocol.TaskQueued}
	task.addAnswers(e.FromAnswers)
	task.addOptionPayloads(&e.Spec, e.ReviewFiles, e.Note, e.Failure)
	task.Position, task.Submitter, task.QueuedAt, task.FinishedAt = queue.SubmissionCount, d.record.Actor.GetPersonUID(), now, time.Time{}
	task.IsStarted, task.Start, task.CancelCause, task.RetriesUsed, task.InterruptionCount, task.BackoffCount = false, "", "", 0, 0, 0
	task.Submitters, task.CanceledBy = appendUnique(task.Submitters, task.Submitter), nil
	if task.resetMerge(); e.MergeCheck != nil {
		d.applyMergeCheckSubmitted(task)
	}
	if e.Failure != nil {
		task.TaskOutcome, task.FinishedAt = record.TaskOutcome{State: protocol.TaskFailed, Cause: protocol.LaunchFailed, Error: e.Failure}, now
		task.advanceMerge()
	}
}

func (s State) checkTaskSubmitted(e record.TaskSubmitted) error {
	if e.MergeCheck != nil {
		return s.checkMergeCheckSubmitted(e)
	}
	if compiled := e.Registration.CompiledContext; compiled != nil && compiled.BaseHead != e.Policy.Base {
		return newCompiledBaseError(e.AssignmentID, compiled.BaseHead, e.Policy.Base)
	}
	task := s.Tasks[e.ID]
	switch {
	case !e.IsRetry && task != nil:
		return protocol.Errorf(protocol.Conflict, "task %s already exists", e.ID).WithNext("use another id")
	case !e.IsRetry:
		return nil
	case task == nil || task.MergeCheck != nil:
		return NewMissingTaskError(e.ID)
	case task.State.IsEnded() && task.IsMerging():
		return protocol.Errorf(protocol.Conflict, "task %s is in a merge queue, so it cannot be retried", e.ID).WithNext("wait for it, or terminate it first")
	case !task.State.IsEnded() && task.State != protocol.TaskNeedsAnswer && !s.isSuperseding(task, e):
		return protocol.Errorf(protocol.Conflict, "task %s is %s, so it cannot be retried", e.ID, task.State).WithNext("wait for it, or terminate it first")
	case len(task.Attempts) >= protocol.MaxTaskAttempts:
		return protocol.Invalid("a task has at most %d attempts", protocol.MaxTaskAttempts).WithNext(hint.ResubmitTask)
	case task.AssignmentID != e.AssignmentID || !slices.Equal(task.After, e.After) || !slices.Equal(task.Variants, e.Variants) || slices.Contains(task.Attempts, e.Attempt):
		return protocol.Errorf(protocol.Conflict, "a retry of task %s keeps its assignment, its dependencies and its variants, and has a new attempt", e.ID).WithNext("read the task, and retry it again")
	}
	return nil
}

func (d *draft) applyTaskBaseResolved(e record.TaskBaseResolved) {
	task := d.editTask(e.Task)
	task.Base, task.Start, task.QueuedAt = e.Base, e.Start, d.record.Time
	task.BaseHeads, task.Conflicts = e.Heads, cmp.Or(e.Conflicts, task.Conflicts)
}

func (s State) checkTaskBaseResolved(e record.TaskBaseResolved) error {
	task, err := s.findTask(e.Task, protocol.TaskQueued)
	if err == nil && (task.Base != "" || len(e.Heads) == 0 && len(task.After) > 0 || !slices.Equal(e.Heads, task.ListDependencyHeads(s.Tasks))) {
		return protocol.Errorf(protocol.Conflict, "task %s has its base already, or its dependencies have other accepted commits", e.Task)
	}
	return err
}

func (d *draft) applyTaskAttemptStarted(e record.TaskAttemptStarted) {
	task := d.editTask(e.Task)
	task.TaskOutcome, task.IsStarted, task.Attempts = record.TaskOutcome{State: protocol.TaskRunning}, true, appendCopy(task.Attempts, e.Attempt)
	d.editQueue().recordStart(task.Submitter)
}

func (s State) checkTaskAttemptStarted(e record.TaskAttemptStarted) error {
	task, err := s.findTask(e.Task, protocol.TaskQueued)
	if err == nil && (task.Attempt != e.Attempt || task.Base == "" || task.CancelCause != "") {
		return protocol.Errorf(protocol.Conflict, "task %s is canceled, waits for its dependencies, or has another next attempt than %s", e.Task, e.Attempt).
			WithReason(protocol.StaleGeneration).WithNext("claim the action again")
	}
	return err
}

func (d *draft) applyTaskRequeued(e record.TaskRequeued) {
	task := d.editTask(e.Task)
	if e.From != task.From {
		task.Start = ""
	}
	task.requeueForMerge(e)
	task.TaskOutcome, task.Attempt, task.From, task.IsStarted = record.TaskOutcome{State: protocol.TaskQueued}, e.Attempt, e.From, false
	task.QueuedAt = d.record.Time
	task.addAnswers(e.Answers)
	switch e.Reason {
	case record.RequeueRetry:
		task.RetriesUsed++
	case record.RequeueInterrupted:
		task.InterruptionCount++
	case record.RequeueBackoff:
		task.BackoffCount, task.BackoffAt = task.BackoffCount+1, d.record.Time
	}
}

func (t *Task) addAnswers(answers []record.Answer) {
	for _, answer := range answers {
		t.Answers = appendUnique(t.Answers, answer)
	}
}

func (s State) checkTaskRequeued(e record.TaskRequeued) error {
	if e.Base != "" {
		return s.checkMergeRetry(e)
	}
	task, err := s.findTask(e.Task, startedTaskStates...)
	if err != nil {
		return err
	}
	switch attempt := s.TaskAttempts[task.Attempt]; {
	case attempt.IsActive() || attempt.Outcome.State == protocol.Succeeded:
		return protocol.Errorf(protocol.Conflict, "attempt %s of task %s is %s", attempt.ID, e.Task, attempt.Outcome.State)
	case task.CancelCause != "" || len(task.Attempts) >= protocol.MaxTaskAttempts || e.Reason == record.RequeueRetry && task.RetriesUsed >= task.Policy.Retries:
		return protocol.Errorf(protocol.Conflict, "task %s is canceled, or has no attempt left", e.Task)
	case e.Reason == record.RequeueRestore && (task.Merge.Accepted == nil || e.From != task.Merge.Accepted.Attempt):
		return protocol.Errorf(protocol.Conflict, "attempt %s is not the one whose candidate task %s could not merge", e.From, e.Task)
	case slices.Contains(task.Attempts, e.Attempt) || e.From != task.From && e.From != attempt.ID && e.Reason != record.RequeueRestore:
		return protocol.Errorf(protocol.Conflict, "the next attempt of task %s must be new, and continue its latest work", e.Task)
	}
	return nil
}

func (s State) checkTaskSuspended(e record.TaskSuspended) error {
	if e.State == protocol.TaskBlocked {
		task, err := s.findTask(e.Task, protocol.TaskQueued)
		if err == nil && (task.Base != "" || e.Dependency != task.FindFailedDependency(s.Tasks) ||
			e.Dependency == "" && !slices.Equal(e.DependencyHeads, task.ListDependencyHeads(s.Tasks))) {
			return protocol.Errorf(protocol.Conflict, "the dependencies of task %s do not block it in that way", e.Task)
		}
		return err
	}
	task, err := s.findTask(e.Task, protocol.TaskRunning)
	if err != nil {
		return err
	}
	attempt := s.TaskAttempts[task.Attempt]
	if e.State == protocol.TaskNeedsAnswer && attempt.NeedsAnswer() || e.State == protocol.TaskNeedsApproval && !attempt.Outcome.State.Ended() {
		return nil
	}
	return protocol.Errorf(protocol.Conflict, "attempt %s does not leave task %s in the state %.40q", attempt.ID, e.Task, e.State)
}

func (d *draft) applyTaskResumed(e record.TaskResumed) {
	task := d.editTask(e.Task)
	if task.TaskOutcome = (record.TaskOutcome{State: protocol.TaskRunning}); !task.IsStarted {
		task.State, task.QueuedAt = protocol.TaskQueued, d.record.Time
	}
}

func (s State) checkTaskResumed(e record.TaskResumed) error {
	return discardValue(s.findTask(e.Task, protocol.TaskBlocked, protocol.TaskNeedsApproval))
}

func (s State) checkTaskCancelRequested(e record.TaskCancelRequested) error {
	task, err := s.findTask(e.Task, openTaskStates...)
	if err != nil || e.Cause == protocol.NotPicked && len(task.Variants) > 0 {
		return err
	}
	return protocol.CancelTaskRequest(e).Validate()
}

func (d *draft) applyTaskEnded(e record.TaskEnded) {
	task := d.editTask(e.Task)
	task.setOutcome(e.TaskOutcome, d.record.Time)
	task.addAnswers(e.Answers)
	task.FinishedAt, task.HasSucceeded = d.record.Time, task.HasSucceeded || e.State == protocol.TaskSucceeded
	if task.advanceMerge(); task.MergeCheck != nil {
		d.applyMergeCheckEnded(task)
	}
}

func (s State) checkTaskEnded(e record.TaskEnded) error {
	task, err := s.findTask(e.Task, openTaskStates...)
	if err != nil {
		return err
	}
	var attempt *Attempt
	if task.IsStarted {
		attempt = s.TaskAttempts[task.Attempt]
	}
	hasSucceeded := attempt != nil && attempt.Outcome.State == protocol.Succeeded
	switch {
	case !e.State.IsEnded() || e.State == protocol.TaskMerged || attempt != nil && !attempt.Outcome.State.Ended():
		return protocol.Errorf(protocol.Conflict, "task %s cannot end as %.40q while its attempt is open", e.Task, e.State)
	case hasSucceeded != (e.State == protocol.TaskSucceeded) || hasSucceeded && e.Head != attempt.GetCurrentCandidate().Head:
		return protocol.Errorf(protocol.Conflict, "task %s succeeds exactly when its attempt does, and with the same commit", e.Task)
	}
	return nil
}

func (d *draft) applyTaskNotified(e record.TaskNotified) {
	task := d.editTask(e.Task)
	task.Notices = task.Notices[1:]
}

func (s State) checkTaskNotified(e record.TaskNotified) error {
	if task := s.Tasks[e.Task]; task == nil || len(task.Notices) == 0 || task.Notices[0].Number != e.Number {
		return protocol.Errorf(protocol.Conflict, "notice %d is not the next one of task %s", e.Number, e.Task)
	}
	return nil
}

func (s State) checkTaskRedacted(e record.TaskRedacted) error {
	if task := s.Tasks[e.Task]; task != nil {
		return task.CheckRedactable()
	}
	return NewMissingTaskError(e.Task)
}
