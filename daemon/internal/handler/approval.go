package handler

import (
	"slices"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// findTask returns the task of the call's attempt, or nil if it has none.
func (c *call) findTask() (*ledger.Task, error) {
	if c.view.Attempt.Task.ID == "" {
		return nil, nil
	}
	return c.Engine.GetTask(c.view.Attempt.Task.ID)
}

// describeReviewer returns the facts on which it depends whether process may review the call's attempt now.
func (c *call) describeReviewer(process protocol.Process) (ledger.Reviewer, error) {
	attempt := c.view.Attempt
	installed, isApprover := c.findSlot(attempt.Mapping).Checks, c.wire.Spec == protocol.DecideReview.Spec
	reviewer := ledger.Reviewer{Process: process, ExitedReviewer: findExitedReviewer(attempt), HasChecks: isApprover && installed.HasAny(), MustAwaitChecks: isApprover}
	task, err := c.findTask()
	if task != nil {
		reviewer.HasChecks = task.HasReview || installed.HasAny()
		reviewer.MustAwaitChecks = isApprover || installed.RequiresApproval || task.Policy.RequiresApproval
	}
	return reviewer, err
}

// checkNotSelfApproval refuses an approval by a person who has submitted the task, if the project forbids that.
func (c *call) checkNotSelfApproval(verdict protocol.ReviewVerdict) error {
	if verdict != protocol.Approved || c.Slots == nil || !c.Slots.ForbidsSelfApproval {
		return nil
	}
	submitters := []uint32{c.view.Attempt.StartedBy}
	// Whoever submitted the work that this attempt continues is its author too.
	for attempt := c.view.Attempt; attempt.RetryOf != ""; submitters = append(submitters, attempt.StartedBy) {
		view, err := c.Engine.GetView(engine.NewInternalRequest(attempt.RetryOf))
		if err != nil {
			return err
		}
		attempt = view.Attempt
	}
	task, err := c.findTask()
	if task != nil {
		submitters = append(submitters, task.Submitters...)
	}
	if slices.Contains(submitters, c.getPersonUID()) {
		return protocol.Errorf(protocol.Unauthorized, "project %s forbids approving one's own task", c.Info.ProjectID).WithNext("ask another approver")
	}
	return err
}

// mutateVerdict journals a decision that may approve a variant, and so gives it the task's other variants.
func (c *call) mutateVerdict(decide func(ledger.State, ledger.Principal) (record.Events, error)) (response[protocol.Review], error) {
	m := &engine.Mutation[protocol.Review]{Request: c.request, Payloads: c.staged, Decide: decide, Reply: func(state ledger.State) protocol.Review { return getPublicReview(state.Attempt) }}
	task, err := c.findTask()
	if err != nil {
		return refuse[protocol.Review](err)
	}
	if task != nil {
		m.Tasks = task.Variants
	}
	outcome, err := engine.Mutate(c.Engine, m)
	return response[protocol.Review]{Outcome: outcome}, err
}

func recordReview(c *call, request protocol.RecordReviewRequest) (response[protocol.Review], error) {
	note, err := c.receiveVerdict(request.Verdict)
	if err != nil {
		return refuse[protocol.Review](err)
	}
	return c.mutateVerdict(func(state ledger.State, _ ledger.Principal) (record.Events, error) {
		return state.CancelOtherVariants(state.Attempt.RecordReview(request, note))
	})
}

func decideReview(c *call, request protocol.DecideReviewRequest) (response[protocol.Review], error) {
	note, err := c.receiveVerdict(request.Verdict)
	if err != nil {
		return refuse[protocol.Review](err)
	}
	reviewer, err := c.describeReviewer(c.request.Caller.GetProcess())
	if err != nil {
		return refuse[protocol.Review](err)
	}
	return c.mutateVerdict(func(state ledger.State, principal ledger.Principal) (record.Events, error) {
		return state.CancelOtherVariants(state.Attempt.DecideReview(principal, request, reviewer, note))
	})
}

// pickAttempt lets a member choose only among the variants of their own task.
func pickAttempt(c *call, request protocol.PickRequest) (response[protocol.Review], error) {
	task, err := c.findTask()
	if err != nil {
		return refuse[protocol.Review](err)
	}
	if principal := c.view.Principal; task != nil && !principal.Role.Has(protocol.Supervisor|protocol.Approver) && principal.UID != task.Submitters[0] {
		return refuse[protocol.Review](protocol.Errorf(protocol.Unauthorized, "only an approver, or the member who first submitted its task, may pick attempt %s", c.view.Attempt.ID).WithNext("ask one of them"))
	}
	return c.mutateVerdict(func(state ledger.State, _ ledger.Principal) (record.Events, error) { return state.Pick(request) })
}

// receiveVerdict checks that the caller may give verdict, and stages its note. That is nil if the upload has no part.
func (c *call) receiveVerdict(verdict protocol.ReviewVerdict) (*record.Blob, error) {
	if err := c.checkNotSelfApproval(verdict); err != nil || c.wire.CountRemainingParts() == 0 {
		return nil, err
	}
	blob, _, err := c.stagePart()
	return &blob, err
}
