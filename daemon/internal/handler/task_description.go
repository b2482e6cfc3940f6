package handler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// maxTaskErrorBytes bounds the text of a task's error, so that the task fits in a frame.
const maxTaskErrorBytes = 2 << 10

// codeFailed is the code of an error that is no refusal.
const codeFailed protocol.Code = "failed"

func truncateText(text string, maxBytes int) string {
	if len(text) > maxBytes {
		text = text[:maxBytes] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}

// encodeTaskError returns the payload for ledger.TaskOutcome.Error. The details become part of the message.
func encodeTaskError(failure *protocol.Error) []byte {
	message := (&protocol.Error{Message: failure.Message, Details: failure.Details}).Error()
	data, _ := protocol.EncodeDocument(protocol.Error{ // Strings always encode.
		Code: protocol.Code(truncateText(string(failure.Code), 40)), Reason: protocol.Reason(truncateText(string(failure.Reason), 40)),
		Message: truncateText(message, maxTaskErrorBytes), Next: truncateText(failure.Next, maxTaskErrorBytes/4),
	})
	return data
}

// readTaskError returns nil for a nil blob.
func (h *Handler) readTaskError(blob *record.Blob) *protocol.Error {
	if blob == nil {
		return nil
	}
	failure := new(protocol.Error)
	if err := h.decodeBlob(*blob, failure); err != nil {
		return protocol.Errorf(codeFailed, "(its cause is unavailable)")
	}
	return failure
}

// describeTask returns the public state of task.
func (h *Handler) describeTask(evaluation *scheduler.Evaluation, task *ledger.Task) (protocol.Task, error) {
	policy, wait := task.Policy, evaluation.GetWait(task)
	public := protocol.Task{
		ID: task.ID, Name: h.getTaskName(task), State: task.State, Cause: task.Cause, Head: task.Head, Attempts: append([]protocol.AttemptID{}, task.Attempts...),
		WaitingFor: wait.For, Error: h.readTaskError(task.Error), AssignmentID: task.AssignmentID, AssignmentTaskID: task.Registration.TaskID, Step: policy.Step,
		Variants: task.Variants, After: task.After, Priority: policy.Priority, Retries: policy.Retries, RetriesUsed: task.RetriesUsed, IsForeground: policy.IsForeground,
		SubmittedBy: h.getPerson(task.Submitter), CreatedAt: task.CreatedAt, FinishedAt: task.FinishedAt, Generation: task.Generation,
	}
	public.Origin, public.Goal, public.Merge = policy.Base, policy.Goal, h.describeMerge(task)
	if !task.IsStarted {
		public.NextAttempt = task.Attempt
	}
	if task.State == protocol.TaskBlocked {
		public.WaitingFor = protocol.WaitDependency
	}
	var attempt *ledger.Attempt
	if id := task.GetLatestAttemptID(); id != "" {
		view, err := h.Engine.GetView(engine.NewInternalRequest(id))
		if err != nil {
			return public, err
		}
		attempt = view.Attempt
		summary := attempt.GetSummary()
		if !task.State.IsEnded() {
			if public.Head = summary.Head; task.IsStarted {
				public.WaitingFor = cmp.Or(wait.For, summary.WaitingFor)
			}
		}
		public.Snapshot, public.Diff = attempt.Snapshot, attempt.Candidates[len(attempt.Candidates)-1].Diff
		if checks := attempt.FindCurrentChecks(); checks != nil {
			public.Checks = new(attempt.EvaluateChecks(checks).CheckSummary)
		}
	}
	if task.State == protocol.TaskNeedsAnswer {
		public.WaitingFor = protocol.WaitAnswer
	}
	switch {
	case task.State == protocol.TaskSucceeded && task.Merge.State == protocol.Merged:
		public.State, public.Reason = protocol.TaskMerged, strings.TrimSuffix(fmt.Sprintf("in %s since %s", public.Merge.Branch, task.Merge.Commit.Short()), " since ")
	case task.State != protocol.TaskQueued && task.State != protocol.TaskRunning && wait.For == "":
		public.Reason = h.describeOutcome(task, task.TaskOutcome, attempt)
	case wait.For != "":
		public.Reason = h.describeWait(evaluation, task, wait)
	case public.WaitingFor == protocol.WaitAnswer:
		public.Reason = h.describeQuestion(attempt)
	case public.WaitingFor != "":
		public.Reason = "waiting for " + string(public.WaitingFor)
	}
	if public.Snapshot != "" && public.Head != "" && task.IsStarted {
		public.Reason = strings.TrimPrefix(public.Reason+"; uncommitted work is saved in the snapshot "+public.Snapshot.Short(), "; ")
	}
	if task.RedactionReason != nil && task.State.IsEnded() {
		public.Reason = strings.TrimPrefix(public.Reason+"; redacted: "+h.readTruncatedText(*task.RedactionReason), "; ")
	}
	fitInPage(&public)
	return public, nil
}

// fitInPage shortens the texts of task until it fits in a page.
func fitInPage(task *protocol.Task) {
	for maxBytes := 2 * maxTaskErrorBytes; maxBytes > 0; maxBytes /= 2 {
		if task.Reason = truncateText(task.Reason, maxBytes); task.Error != nil {
			task.Error.Message, task.Error.Next = truncateText(task.Error.Message, maxBytes), truncateText(task.Error.Next, maxBytes)
		}
		if encoded, _ := protocol.Encode(task); len(encoded) <= pageBytes {
			return
		}
	}
}

// describeOutcome says why a task has ended or needs a person. attempt may be nil.
func (h *Handler) describeOutcome(task *ledger.Task, outcome record.TaskOutcome, attempt *ledger.Attempt) string {
	text := outcome.Cause.Describe()
	switch {
	case attempt != nil && task.FindMergeFailure(attempt.ID) != nil && outcome.State != protocol.TaskCanceled:
		text = h.describeMergeFailure(task, task.FindMergeFailure(attempt.ID))
	case outcome.Error != nil:
		text += ": " + h.readTaskError(outcome.Error).Error()
	case outcome.Cause == protocol.HostLost && attempt != nil:
		text = attempt.Outcome.DescribeCause()
	case outcome.Cause == protocol.DependencyFailed:
		text = h.describeDependency(outcome.Dependency)
	case outcome.State == protocol.TaskNeedsAnswer && attempt != nil:
		text = h.describeQuestion(attempt)
	case outcome.State == protocol.TaskNeedsApproval && task.Policy.Goal == protocol.GoalManual && attempt != nil && attempt.GetSummary().WaitingFor != protocol.WaitReview:
		text = "it stays open for requests, until ace-assign finish"
	case attempt != nil && slices.Contains([]protocol.Cause{protocol.InputsChanged, protocol.ReviewError, protocol.ReviewRejected}, outcome.Cause):
		text += h.describeChecks(attempt)
	case attempt != nil && attempt.StopCause == outcome.Cause && outcome.Cause != "" && attempt.Scopes[len(attempt.Scopes)-1].Check.Target == protocol.OnBaseline:
		text += " on the baseline tree, after its checks had passed on the candidate"
	case outcome.State != protocol.TaskNeedsApproval || text != "":
	default:
		text = "its candidate needs ace-assign review approve or reject"
	}
	return text
}

// describeChecks returns a suffix that names the changed inputs, or the check that did not pass. It is "" if there is none.
func (h *Handler) describeChecks(attempt *ledger.Attempt) string {
	report, err := h.buildCheckReport(attempt)
	if err != nil || attempt.GetCurrentReview().Plan == nil {
		return ""
	}
	if report.State == protocol.CheckStateInputsChanged {
		return ": " + describeChangedInputs(report)
	}
	for _, check := range report.Checks {
		if count := len(check.Runs); count > 0 && check.Runs[count-1].State == report.State && (report.State == protocol.CheckStateError || check.Runs[count-1].Target != protocol.OnBaseline) {
			return fmt.Sprintf(": check %s: %s", check.Name, check.Runs[count-1].Describe())
		}
	}
	return ""
}

func describeChangedInputs(report *protocol.CheckReport) string {
	return truncateText(protocol.FormatPaths(report.ChangedInputs, report.ChangedInputCount), maxTaskErrorBytes/2)
}

func (h *Handler) describeDependency(id protocol.TaskID) string {
	dependency, err := h.Engine.GetTask(id)
	if err != nil {
		return "its dependency " + string(id) + " did not succeed"
	}
	verbs := map[protocol.TaskState]string{protocol.TaskFailed: "failed", protocol.TaskNeedsAnswer: "needs an answer", protocol.TaskNeedsApproval: "needs an approval"}
	verb := cmp.Or(verbs[dependency.State], "is "+string(dependency.State))
	return fmt.Sprintf("its dependency %s %s", h.getTaskName(dependency), verb)
}

func (h *Handler) describeQuestion(attempt *ledger.Attempt) string {
	if questions := attempt.ListOpenQuestions(); len(questions) > 0 {
		return "it asks: " + h.readTruncatedText(*questions[0].Question)
	}
	return "its question is answered"
}

func (h *Handler) describeWait(evaluation *scheduler.Evaluation, task *ledger.Task, wait scheduler.Wait) string {
	switch wait.For {
	case protocol.WaitDependency:
		return h.describeDependency(wait.Dependency)
	case protocol.WaitStep:
		return fmt.Sprintf("attempt %s holds its step %s", wait.Holder, task.Policy.Step)
	case protocol.WaitMerge:
		return "it is in the merge queue of " + h.getBranchName(task)
	case protocol.WaitClone:
		return fmt.Sprintf("it is in the merge queue of %s, which goes on while %s runs ace-assign merge in that clone", h.getBranchName(task), h.getPerson(task.Merge.Terms.Requester).Name)
	case protocol.WaitSlot:
		return "waiting for a free slot"
	case protocol.WaitNetwork:
		return fmt.Sprintf("checks that share the machine's network run one at a time, and it is the turn of attempt %s", wait.Holder)
	case protocol.WaitDrain:
		return "the project is being drained for maintenance"
	case protocol.WaitRepair:
		return "it will be tried again after this error: " + wait.Failure
	case protocol.WaitBackoff:
		if task.IsStarted {
			return "it failed at once with no work; the next task will show whether a usage limit is the cause"
		}
		return describeBackoff(evaluation)
	case protocol.WaitResume:
		if wait.LacksEnvironment {
			return "its environment was lost, as in a reboot; ace-assign queue resume gives it yours"
		}
		return "the queue is paused until ace-assign queue resume"
	case protocol.WaitRunner:
		if h.Slots != nil {
			return fmt.Sprintf("waiting for a runner; see systemctl status ace-%s-runner", h.Info.ProjectID)
		}
		return "waiting for a runner; if that lasts, see .git/ace/log"
	}
	return "waiting for its turn"
}

func describeBackoff(evaluation *scheduler.Evaluation) string {
	const cause = "workers failed at once with no work, as they do under a usage limit; "
	if until := evaluation.Queue.BackoffUntil; evaluation.Now.Before(until) {
		return cause + "the next try is at " + until.Local().Format(time.TimeOnly+" MST")
	}
	return cause + "one task is trying again"
}
