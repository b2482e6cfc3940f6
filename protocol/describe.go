package protocol

import (
	"fmt"
	"strings"
)

// Description explains one value of a state, a cause, a wait or an error. docs/states.md is generated from these lists.
type Description[T ~string] struct {
	Value T
	Text  string
}

// CauseDescriptions has every Cause. Each text completes "it did not succeed, because".
var CauseDescriptions = []Description[Cause]{
	{NoResult, "the worker submitted no result"},
	{ResultFailed, "the worker reported failure"},
	{ResultOutdated, "the worker's result is older than its last pieces"},
	{ReviewRejected, "the review rejected the candidate"},
	{ReviewError, "a check could not run, so there is no verdict"},
	{NoChanges, "the candidate changes nothing"},
	{SetupFailed, "the set-up command failed"},
	{LaunchFailed, "it could not be launched"},
	{NotDelivered, "its accepted candidate was not delivered"},
	{Rebooted, "the machine restarted"},
	{Terminated, "it was terminated"},
	{Interrupted, "it was interrupted"},
	{Superseded, "another attempt checks its candidate again"},
	{TimedOut, "it timed out"},
	{Idle, "it printed, submitted and changed nothing for its idle timeout"},
	{Unanswered, "its question got no answer in time"},
	{HostLost, "a scope's host died or stopped answering"},
	{ScopeNotEmpty, "a process in one of its scopes could not be stopped"},
	{AgentLost, "its agent cannot be shown to be running"},
	{DependencyFailed, "a dependency failed, was canceled or is blocked"},
	{DependenciesConflict, "its dependencies cannot be merged"},
	{InputsChanged, "the candidate passes only with its own changes to check inputs"},
	{AwaitingPick, "it has passed its checks, and no variant has been picked"},
	{NotPicked, "another variant was picked"},
	{MergeConflict, "it conflicts with the branch"},
	{MergeCheckFailed, "a check fails on its merge with the branch"},
	{ProtectedChanged, "its merge with the branch changes protected files"},
	{DependencyUnmerged, "a dependency could not be merged"},
	{MergeError, "the branch could not be read or moved, or the checks could not be started"},
}

// Describe returns the text of CauseDescriptions, or "" for no cause.
func (c Cause) Describe() string {
	for _, description := range CauseDescriptions {
		if description.Value == c {
			return description.Text
		}
	}
	return string(c)
}

// DescribeCause is Cause.Describe, with a warning if a lost slot host has left the attempt uncertain.
func (o Outcome) DescribeCause() string {
	if o == (Outcome{Uncertain, HostLost}) {
		return o.Cause.Describe() + ", so processes of the attempt may still be running"
	}
	return o.Cause.Describe()
}

// FormatPaths joins the first few of paths, and counts the rest of totalCount.
func FormatPaths(paths []string, totalCount int) string {
	const maxListed = 5
	listed := paths[:min(len(paths), maxListed)]
	if totalCount > len(listed) {
		return fmt.Sprintf("%s and %d more", strings.Join(listed, ", "), totalCount-len(listed))
	}
	return strings.Join(listed, ", ")
}

// TaskStateDescriptions has every TaskState.
var TaskStateDescriptions = []Description[TaskState]{
	{TaskQueued, "It has no attempt in progress, and starts one when nothing is in its way."},
	{TaskBlocked, "A dependency did not succeed, or its dependencies conflict. A retry of a dependency unblocks it."},
	{TaskRunning, "It has an attempt in progress."},
	{TaskNeedsAnswer, "Its worker was stopped while it waited for an answer. It holds no slot."},
	{TaskNeedsApproval, "Its attempt is open, and waits for a person: for a verdict, for a pick, for requests, or after a failed delivery. It holds no slot."},
	{TaskSucceeded, "Its latest attempt has succeeded."},
	{TaskMerged, "It has succeeded, and a branch has its candidate."},
	{TaskFailed, "Its latest attempt has failed with no retry left, is uncertain, or could not be created."},
	{TaskCanceled, "It was terminated or interrupted, or another variant was picked."},
}

// StateDescriptions has every State of an attempt.
var StateDescriptions = []Description[State]{
	{Reserved, "Its worker's scope is being launched."},
	{Running, "Its worker has been bound, and its outcome is not recorded yet."},
	{Succeeded, "The last candidate has a succeeded result and an approval, and every scope is proved empty."},
	{Failed, "Nothing of it runs, and it did not succeed."},
	{Stopped, "It was ended early, and nothing of it runs."},
	{Uncertain, "A scope could not be proved empty, so its processes may still run. It keeps its step. At the isolation level `namespaces`, a lost slot host does not lead to this."},
}

// WaitDescriptions has every Wait: first those of a task, then those of an attempt.
var WaitDescriptions = []Description[Wait]{
	{WaitTurn, "Its submitter has `--jobs` tasks running, or it is about to start."},
	{WaitDependency, "A task that it depends on has not succeeded, or is still to enter its merge queue."},
	{WaitStep, "Another attempt of its assignment holds its step."},
	{WaitSlot, "No slot that it can use is free."},
	{WaitNetwork, "Its checks share the machine's network, so they run one at a time with those of other such tasks, the longest waiting first."},
	{WaitResume, "The queue is paused, or the task's environment was lost."},
	{WaitBackoff, "Workers have failed at once, as they do under a usage limit."},
	{WaitDrain, "An administrator is draining the project."},
	{WaitRunner, "No runner is connected."},
	{WaitRepair, "Its next step failed for a cause that can be removed. It is tried again at least once a minute."},
	{WaitMerge, "It is in a merge queue."},
	{WaitClone, "On a server, its merge queue needs `ace-assign merge` or `run` to be running in the clone that has the branch."},
	{WaitLaunch, "The worker has not been released."},
	{WaitDelivery, "The worker has not acknowledged every piece and begun."},
	{WaitWorker, "The worker is at work."},
	{WaitAnswer, "The worker has asked a question."},
	{WaitClose, "A sealed scope has not been proved empty."},
	{WaitReview, "The candidate has no verdict."},
	{WaitEffect, "The candidate is accepted, and the goal of `--deliver` is not reached."},
	{WaitExecutor, "A request for an effect is being performed or inspected."},
	{WaitSettlement, "Such a request has failed or is uncertain."},
	{WaitFinish, "The outcome is decided, and not recorded yet."},
	{WaitReceipt, "It has no scope, so only a receipt ends it."},
}

// CodeDescriptions has every Code.
var CodeDescriptions = []Description[Code]{
	{InvalidInput, "The request is malformed or past a limit."},
	{Unauthorized, "The caller lacks the role."},
	{Conflict, "The state forbids it."},
	{Missing, "There is no such thing."},
	{Busy, "Try later. This includes a daemon that is out of descriptors or memory, and a wait past the operation's deadline."},
	{EvidenceUnavailable, "Stored data could not be read or written: it is damaged or redacted, or the disk is full or failing."},
	{PolicyUnmet, "The machine or the caller's process breaks the policy."},
	{OutcomeUnknown, "The mutation may have been applied. Retry it exactly, or read the status."},
	{Internal, "The authority failed in a way that it does not expect. Its log has the cause. Read the status before trying again."},
}

// ReasonDescriptions has every Reason. Each text names its codes, and the next step.
var ReasonDescriptions = []Description[Reason]{
	{SecretFound, "`invalid_input`: send it without the secret."},
	{StaleGeneration, "`conflict`: read the status, and decide again."},
	{MutationReused, "`conflict`: the mutation id was used with other input."},
	{GateClosed, "`conflict`: take the pieces, then begin."},
	{WrongNonce, "`conflict`: take the piece again."},
	{ContextVoid, "`conflict`: open another context."},
	{ScopeSealed, "`conflict`: the scope accepts nothing more."},
	{AttemptFinished, "`conflict`: start another attempt."},
	{StepHeld, "`conflict`: wait for the attempt that holds the step."},
	{AwaitingReview, "`conflict`: record a verdict first."},
	{Unsettled, "`conflict`: settle the earlier request first."},
	{CurrentEffectRequired, "`conflict`: the request is not one of the current candidate."},
	{SlotHeld, "`busy`: wait for a free slot."},
	{Draining, "`busy`: launch again after the maintenance."},
	{Redacted, "`evidence_unavailable`: it is erased for good."},
	{JournalHalted, "`evidence_unavailable` or `outcome_unknown`: retry exactly once the cause is removed."},
	{UnregisteredHost, "`policy_unmet`: measure the agent."},
}
