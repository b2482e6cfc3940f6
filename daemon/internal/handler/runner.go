package handler

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const (
	// maxNotifyTries is how often a failing notification command runs for one event.
	maxNotifyTries = 8
	// maxLaunchTries, about an hour's worth, is how often a detached task's launch is tried after an error of the machine.
	maxLaunchTries = 68
)

func (h *Handler) routeRunner() {
	route(h, protocol.ClaimActions, claimActions)
	route(h, protocol.ReportAction, reportAction)
}

func claimActions(c *call, _ protocol.Empty) (emptyResponse, error) {
	var state protocol.RunnerState
	if err := c.readDocument("runner's state", &state); err != nil {
		return emptyResponse{}, err
	}
	grant, err := c.Scheduler.Claim(c.newWaitContext(protocol.PollTimeout), c.request.Caller.GetProcess(), state)
	if err != nil {
		return emptyResponse{}, err
	}
	for _, offer := range grant.Offers {
		action, err := c.buildAction(grant.Evaluation.Tasks[offer.Task], offer)
		if err == nil {
			grant.Update.Actions = append(grant.Update.Actions, action)
		} else if err := c.endAction(offer.ActionID, protocol.AsError(classifyError(err), codeFailed)); err != nil {
			return emptyResponse{}, err
		}
	}
	document, err := protocol.EncodeDocument(grant.Update)
	if err != nil {
		return emptyResponse{}, err
	}
	return respond(c, protocol.Empty{}, protocol.BytesSource(document))
}

func (c *call) buildAction(task *ledger.Task, offer scheduler.Offer) (protocol.Action, error) {
	action := protocol.Action{ActionID: offer.ActionID, AssignmentID: task.AssignmentID, Base: task.Base, Mapping: offer.Mapping, EnvironmentID: task.EnvironmentID}
	action.IsRerun, action.Check = task.IsRerun, offer.Check
	var err error
	// The options of a queue's member may have been redacted. The step then takes it out of the queue.
	if offer.Kind != protocol.AdvanceMerge || c.hasPayload(task.Spec) {
		action.Spec, err = c.readSpec(task.Spec)
	}
	action.Spec.Base = task.Policy.Base // A retry after a failed merge has another than the stored one.
	if err == nil && offer.Kind == protocol.Notify {
		action.Event, err = c.buildTaskEvent(task, task.Notices[0])
	}
	return action, err
}

func (c *call) buildTaskEvent(task *ledger.Task, notice ledger.Notice) (*protocol.TaskEvent, error) {
	event := &protocol.TaskEvent{
		ID: fmt.Sprintf("%s.%d", task.ID, notice.Number), Time: notice.Time, ProjectID: c.Info.ProjectID, Task: task.ID, Name: c.getTaskName(task),
		State: notice.State, Cause: notice.Cause, Head: notice.Head, AttemptID: notice.Attempt, SubmittedBy: c.getPerson(task.Submitter),
	}
	view, err := c.Engine.GetView(engine.NewInternalRequest(notice.Attempt))
	if err != nil {
		return nil, err
	}
	if event.Reason = c.describeOutcome(task, notice.TaskOutcome, view.Attempt); notice.State == protocol.TaskNeedsAnswer {
		for _, open := range view.Attempt.ListOpenQuestions() {
			event.Questions = append(event.Questions, string(c.readText(*open.Question)))
		}
	}
	return event, nil
}

func reportAction(c *call, request protocol.ActionReport) (emptyResponse, error) {
	if c.wire.CountRemainingParts() > 0 && request.Error != nil {
		details, err := c.readPart()
		if err != nil {
			return emptyResponse{}, err
		}
		request.Error.Details = strings.Split(string(details), "\n")
	}
	return emptyResponse{}, c.endAction(request.ActionID, request.Error)
}

// endAction journals what follows from an action's outcome, and only then ends its claim. failure is nil after a success.
func (c *call) endAction(id protocol.ActionID, failure *protocol.Error) error {
	task, err := c.Engine.GetTask(id.Task)
	if err != nil {
		return err
	}
	message := ""
	if failure != nil {
		message = cmp.Or(truncateText(failure.Error(), maxTaskErrorBytes), string(codeFailed))
		c.Scopes.Log.Warn().Str("task", string(id.Task)).Str("action", string(id.Kind)).Str("error", message).Msg("a runner's action failed")
	}
	switch {
	case id.Kind == protocol.Notify && (failure == nil || c.Scheduler.GetFailureCount(id)+1 >= maxNotifyTries):
		err = c.journalTaskEvent(task, record.TaskNotified{Task: task.ID, Number: id.Ordinal, HasFailed: failure != nil})
	case failure == nil || id.AttemptID != task.Attempt:
	case id.Kind == protocol.LaunchWorker && !task.IsStarted:
		err = c.failUnstartedTask(task, id, failure)
	case id.Kind == protocol.LaunchWorker || id.Kind == protocol.LaunchCheck:
		err = c.abortLaunch(id.AttemptID, failure)
	case id.Kind == protocol.DeliverCandidate && failure.Code != protocol.Busy:
		err = c.suspendDelivery(task, failure)
	}
	// After a conflict, the task has changed since the action was claimed.
	if err != nil && !errors.Is(err, protocol.Conflict) {
		return err
	}
	c.Scheduler.EndClaim(c.request.Caller.GetProcess(), id, message)
	return nil
}

// journalTaskEvent journals event as an internal mutation, unless task has changed since it was read.
func (c *call) journalTaskEvent(task *ledger.Task, event record.Event) error {
	expected := map[protocol.TaskID]uint64{task.ID: task.Generation}
	if _, isNotified := event.(record.TaskNotified); isNotified {
		expected = nil // The notice's number guards it, whatever else has happened to the task.
	}
	defer c.discardStaged()
	return c.Engine.MutateTasks(protocol.ReportAction.Name, record.Events{event}, expected, c.staged...)
}

// isTransient reports whether the same action is likely to succeed soon, with nobody's help.
func isTransient(failure *protocol.Error) bool {
	return failure.Code == protocol.Busy || failure.Code == protocol.OutcomeUnknown || failure.Reason == protocol.StepHeld || failure.Reason == protocol.StaleGeneration
}

// isMachineFailure reports whether failure, such as a full disk or a broken git configuration, could as well hit any other task.
func isMachineFailure(failure *protocol.Error) bool {
	return failure.Code == codeFailed || failure.Code == protocol.Internal || failure.Code == protocol.EvidenceUnavailable && failure.Reason == ""
}

// failUnstartedTask ends task as failed, unless a later try of the launch id may succeed. A foreground task waits for no repair.
func (c *call) failUnstartedTask(task *ledger.Task, id protocol.ActionID, failure *protocol.Error) error {
	if failure.Code == protocol.PolicyUnmet {
		c.Scheduler.ReportSlotFailure(c.request.Caller.GetProcess(), id)
	}
	isRepairable := failure.Code == protocol.PolicyUnmet || isMachineFailure(failure) && c.Scheduler.GetFailureCount(id)+1 < maxLaunchTries
	if isTransient(failure) || isRepairable && !task.Policy.IsForeground {
		return nil
	}
	blob, err := c.stageBytes(encodeTaskError(failure))
	if err != nil {
		return err
	}
	return c.journalTaskEvent(task, record.TaskEnded{Task: task.ID, TaskOutcome: record.TaskOutcome{State: protocol.TaskFailed, Cause: protocol.LaunchFailed, Error: &blob}})
}

// abortLaunch seals the scope that the caller reserved and did not release, with failure as a note.
func (c *call) abortLaunch(id protocol.AttemptID, failure *protocol.Error) error {
	note, err := c.stageBytes([]byte(truncateText(failure.Error(), protocol.MaxNoteBytes/2)))
	if err != nil {
		return err
	}
	defer c.discardStaged()
	request := engine.Request{Request: &protocol.Request{Op: protocol.ReportAction.Name, AttemptID: id}, Spec: protocol.ReportAction.Spec, Caller: c.request.Caller}
	_, err = engine.Mutate(c.Engine, &engine.Mutation[protocol.Empty]{
		Request: request, Payloads: c.staged,
		Decide: func(state ledger.State, principal ledger.Principal) (record.Events, error) {
			return state.Attempt.FailLaunch(principal, note)
		},
	})
	return err
}

func (c *call) suspendDelivery(task *ledger.Task, failure *protocol.Error) error {
	view, err := c.Engine.GetView(engine.NewInternalRequest(task.Attempt))
	if err != nil {
		return err
	}
	blob, err := c.stageBytes(encodeTaskError(failure))
	if err != nil {
		return err
	}
	outcome := record.TaskOutcome{State: protocol.TaskNeedsApproval, Cause: protocol.NotDelivered, Head: view.Attempt.GetSummary().Head, Error: &blob}
	return c.journalTaskEvent(task, record.TaskSuspended{Task: task.ID, TaskOutcome: outcome})
}
