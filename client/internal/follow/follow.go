// Package follow observes a task until it ends. It drives nothing: the task proceeds whether or not it is followed.
package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// briefWaitDuration is how long a task may wait for its turn or for the runner before that is reported.
const briefWaitDuration = time.Second

// Options are the parameters of Follow. Every callback must be set.
type Options struct {
	// EarlierAttemptCount is the number of attempts that the task had before its latest submission. They are skipped.
	EarlierAttemptCount int
	// Spec is the submitted one.
	Spec protocol.RunSpec
	// ApprovalTimeout, if positive, ends the wait for an approval once it has passed since the attempt's start.
	ApprovalTimeout time.Duration
	// OpenOutput returns the destination of one scope's output, which is closed at the scope's end.
	OpenOutput func() io.WriteCloser
	// ProvideEnvironment is called when the task may have lost its environment. It reports whether the task got one.
	ProvideEnvironment func(context.Context) bool
	// OnAttemptDone receives the last status of each attempt: once it has ended, or when the following does.
	OnAttemptDone func(*protocol.Status)
}

// follower is the state of one call of Follow.
type follower struct {
	*Observer
	Options
	// changed is signaled whenever the task or its attempt may have changed.
	changed chan struct{}
	// attempt is the one being followed, or nil. nextAttemptIndex is the index of its successor in Task.Attempts.
	attempt          *attemptFollower
	nextAttemptIndex int
	latestStatus     *protocol.Status
	reportedRetries  int
	// wait is what the task waited for at the last update, since waitStart.
	wait           taskWait
	waitStart      time.Time
	isWaitReported bool
	// mergeLine is the last line about the task's merge.
	mergeLine string
}

type taskWait struct {
	state      protocol.TaskState
	waitingFor protocol.Wait
}

// Follow reports the stages and the output of each attempt, until the task has ended, is blocked or held, or has an Error.
// It returns the status of the last attempt, or nil if there was none, and the error that explains the outcome, if any does.
//
// When ctx ends, Follow cancels the task and follows it to its end. If the task waits for a person, Follow only returns.
func (o *Observer) Follow(ctx context.Context, options Options) (*protocol.Status, error) {
	f := &follower{Observer: o, Options: options, changed: make(chan struct{}, 1), nextAttemptIndex: options.EarlierAttemptCount}
	followCtx, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer abort(nil)
	defer f.stopAttempt()

	// The interrupt has its own goroutine, because a callback may be blocked on a write.
	detached := make(chan struct{})
	background.Go(func() {
		select {
		case <-followCtx.Done():
		case <-ctx.Done():
			if isCanceled, err := f.cancelUnlessWaitingForPerson(followCtx); err != nil {
				abort(err)
			} else if !isCanceled {
				close(detached)
			}
		}
	})
	background.Go(func() { f.watchTask(followCtx) })
	background.Go(func() { f.watchJournal(followCtx) })

	for stopErr := error(nil); ; {
		task, err := f.update(followCtx)
		switch {
		case err != nil:
			return f.reportUnknownOutcome(cmp.Or(context.Cause(followCtx), err))
		case (task.State == protocol.TaskCanceled || isUndelivered(task)) && ctx.Err() != nil:
			return f.finish(ctx.Err())
		case isFinal(task):
			return f.finish(GetError(task, f.latestStatus))
		case stopErr != nil:
			return f.finish(stopErr)
		}
		select {
		case <-f.changed:
		case <-followCtx.Done():
		case <-f.startWaitReportTimer():
		case <-detached:
			stopErr = ctx.Err()
		case <-f.startApprovalTimer(task):
			stopErr = context.DeadlineExceeded
		}
	}
}

// update reports everything that has happened since the last call, and returns the task.
func (f *follower) update(ctx context.Context) (*protocol.Task, error) {
	// The task is read first, so that each attempt's status is at least as recent.
	task, err := f.awaitTask(ctx, func(*protocol.Task) bool { return true })
	if err != nil {
		return nil, err
	}
	for f.attempt != nil || f.nextAttemptIndex < len(task.Attempts) {
		if f.attempt == nil {
			f.attempt = f.startAttempt(ctx, task.Attempts[f.nextAttemptIndex])
			f.nextAttemptIndex++
		}
		if f.latestStatus, err = f.attempt.update(ctx); err != nil {
			return nil, err
		}
		isLatest := f.nextAttemptIndex == len(task.Attempts)
		// The checkout is cleaned up between the attempt's end and the task's next state.
		if !f.latestStatus.State.Ended() || isLatest && (task.State == protocol.TaskRunning || task.State == protocol.TaskNeedsApproval) {
			break
		}
		f.stopAttempt()
		f.OnAttemptDone(f.latestStatus)
		if isAccepted := f.latestStatus.State == protocol.Succeeded || f.latestStatus.Cause == protocol.NotDelivered; !isAccepted && (!isLatest || task.State == protocol.TaskQueued) {
			f.reportRequeue(task)
		}
	}
	f.reportMerge(task)
	f.reportWait(ctx, task)
	return task, nil
}

func (f *follower) stopAttempt() {
	if f.attempt != nil {
		f.attempt.stop()
		f.attempt = nil
	}
}

// reportRequeue says why another attempt follows f.latestStatus.
func (f *follower) reportRequeue(task *protocol.Task) {
	switch cause := f.latestStatus.Cause; {
	case cause == protocol.Unanswered:
	case f.reportedRetries < task.RetriesUsed && cause != protocol.LaunchFailed && cause != protocol.Rebooted:
		f.reportedRetries++
		f.reportf("retry %d of %d", f.reportedRetries, task.Retries)
	default:
		f.reportf("the task is queued again, without using a retry")
	}
}

// reportMerge says when the task enters its merge queue, is retried for it, or is merged.
func (f *follower) reportMerge(task *protocol.Task) {
	line := ""
	switch merge := task.Merge; {
	case merge == nil || task.Goal != protocol.GoalMerge:
	case merge.State == protocol.MergeQueued:
		line = "waiting in the merge queue of " + merge.Branch
	case merge.State == protocol.Merged:
		line = strings.TrimSuffix(fmt.Sprintf("merged into %s as %s", merge.Branch, merge.Commit.Short()), " as ")
	case merge.State == protocol.MergePending && merge.Cause != "" && !task.State.IsEnded() && f.reportedRetries < task.RetriesUsed:
		f.reportedRetries++
		line = fmt.Sprintf("not merged: %s; retry %d of %d starts from %s", merge.Cause.Describe(), f.reportedRetries, task.Retries, merge.Base.Short())
	}
	if line != "" && line != f.mergeLine {
		f.mergeLine = line
		f.OnProgress(line)
	}
}

// reportWait says once what the task waits for, unless its attempt's stages show that.
func (f *follower) reportWait(ctx context.Context, task *protocol.Task) {
	if task.WaitingFor == protocol.WaitMerge || task.WaitingFor == protocol.WaitClone {
		return
	}
	if wait := (taskWait{task.State, task.WaitingFor}); wait != f.wait {
		f.wait, f.waitStart, f.isWaitReported = wait, time.Now(), false
	}
	if f.isWaitReported || f.isWaitBrief() && time.Since(f.waitStart) < briefWaitDuration {
		return
	}
	f.isWaitReported = true
	switch status := f.latestStatus; {
	case task.IsSettled() || task.State == protocol.TaskBlocked || isHeld(task):
	case task.WaitingFor == protocol.WaitResume && f.ProvideEnvironment(ctx):
	case task.State == protocol.TaskNeedsAnswer && status != nil:
		f.reportf("waiting for an answer: ace-assign answer %s TEXT", statustext.FormatSelector(status))
	case task.State == protocol.TaskNeedsApproval && status != nil:
		f.reportApprovalWait(task, statustext.FormatSelector(status))
	case slices.Contains(protocol.TaskWaits, task.WaitingFor):
		f.reportf("%s", statustext.ExplainTask(task))
	}
}

func (f *follower) reportApprovalWait(task *protocol.Task, selector string) {
	switch {
	case task.Error != nil:
		f.reportf("the candidate is accepted, and not delivered; to go on: ace-assign delivery %s", selector)
	case task.WaitingFor == protocol.WaitEffect:
		f.reportf("waiting for requests, and then for: ace-assign finish %s", selector)
	case task.WaitingFor == protocol.WaitSettlement:
		f.reportf("waiting for a request to be settled: ace-assign service settle %s", selector)
	case task.WaitingFor == protocol.WaitReview:
		f.reportf("waiting for a review: ace-assign review approve|reject %s", selector)
	}
}

func (f *follower) isWaitBrief() bool {
	return f.wait.waitingFor == protocol.WaitTurn || f.wait.waitingFor == protocol.WaitRunner
}

// startWaitReportTimer fires when a brief wait has lasted for briefWaitDuration. It returns nil if there is none.
func (f *follower) startWaitReportTimer() <-chan time.Time {
	if f.isWaitReported {
		return nil
	}
	return time.After(time.Until(f.waitStart.Add(briefWaitDuration)))
}

// startApprovalTimer fires at the end of ApprovalTimeout. It returns nil unless task needs an approval.
func (f *follower) startApprovalTimer(task *protocol.Task) <-chan time.Time {
	if f.ApprovalTimeout <= 0 || f.latestStatus == nil || task.State != protocol.TaskNeedsApproval {
		return nil
	}
	return time.After(time.Until(f.latestStatus.CreatedAt.Add(f.ApprovalTimeout)))
}

func isWaitingForPerson(task *protocol.Task) bool {
	return task.State == protocol.TaskNeedsAnswer || task.State == protocol.TaskNeedsApproval
}

// cancelUnlessWaitingForPerson fails if the daemon does not answer within the client's RetryTimeout.
func (f *follower) cancelUnlessWaitingForPerson(ctx context.Context) (isCanceled bool, err error) {
	task, err := f.Client.GetTask(ctx, f.Task)
	if err != nil || isWaitingForPerson(task) {
		return false, err
	}
	if id := task.GetLatestAttemptID(); id != "" && task.State == protocol.TaskRunning {
		if status, err := f.Client.Attempt(id).GetStatus(ctx); err != nil || f.isApprovalNext(status) {
			return false, err
		}
	}
	// A conflict says that the task's merge has passed, and ends by itself.
	if err = f.Client.CancelTask(ctx, f.Task, protocol.Interrupted); errors.Is(err, protocol.Conflict) && task.Merge != nil {
		err = nil
	}
	return err == nil, err
}

// isApprovalNext reports whether a local task needs an approval as soon as its checkouts are cleaned up.
func (f *follower) isApprovalNext(status *protocol.Status) bool {
	if status.Mode != protocol.Local || !status.WorkerScope.Closed {
		return false
	}
	isPersonNext := !f.Spec.HasChecks() || status.Checks != nil && status.Checks.RequiresApproval && status.Checks.State == protocol.CheckStatePassed
	return status.WaitingFor == protocol.WaitReview && isPersonNext || status.WaitingFor == protocol.WaitEffect && status.Goal == protocol.GoalManual
}

// finish reports the attempt that is still open, if there is one.
func (f *follower) finish(err error) (*protocol.Status, error) {
	if f.attempt != nil {
		f.stopAttempt()
		f.OnAttemptDone(f.latestStatus)
	}
	return f.latestStatus, err
}

// reportUnknownOutcome returns the result of a following that cause ended before the task did.
func (f *follower) reportUnknownOutcome(cause error) (*protocol.Status, error) {
	err := protocol.Errorf(protocol.OutcomeUnknown, "task %s may still be running: %v", f.Task, cause).
		WithNext("see ace-assign tasks %s, or run ace-assign terminate %[1]s", f.Task)
	if f.attempt == nil {
		return nil, err
	}
	return &protocol.Status{Summary: protocol.Summary{
		AttemptID: f.attempt.handle.ID, AssignmentID: f.attempt.status.AssignmentID, Task: f.Task, Outcome: protocol.Outcome{State: protocol.Uncertain},
	}}, err
}

func (f *follower) signalChange() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// watchTask signals each change of the task. If that fails, so does the update that its last signal causes.
func (f *follower) watchTask(ctx context.Context) {
	_, _ = f.awaitTask(ctx, func(*protocol.Task) bool {
		f.signalChange()
		return false
	})
	f.signalChange()
}
