package handler

import (
	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// setGoal refuses a goal that could not be reached. For a merge it selects the queue: that of the forge's base branch or,
// if no forge is configured, that of the branch which spec names.
func (b *submissionBuilder) setGoal(event *record.TaskSubmitted, spec *protocol.RunSpec) error {
	if event.Policy.Goal == "" {
		return nil
	}
	claim, err := b.queryGoal(event)
	if err != nil || event.Policy.Goal != protocol.GoalMerge {
		return err
	}
	target := &protocol.MergeTarget{Branch: claim.BaseBranch}
	if claim.HasNoForge {
		if target = spec.MergeTarget; target == nil {
			return protocol.Invalid("--deliver merge has no forge to merge on, and HEAD is on no branch").WithNext("check a branch out, or name one with --base")
		}
	}
	terms, err := b.stageMergeTerms(*target, !claim.HasNoForge)
	event.MergeTerms = &terms
	return err
}

// queryGoal asks an executor, once for all tasks that have the same goal and pull request.
func (b *submissionBuilder) queryGoal(event *record.TaskSubmitted) (dispatch.Claim, error) {
	order, err := b.buildOrder(dispatch.Check, event.AssignmentID, event.Registration)
	if err != nil {
		return dispatch.Claim{}, err
	}
	// A runner makes the requests, whoever submits the task.
	order.Goal, order.Roles = event.Policy.Goal, protocol.Launcher|b.view.Principal.Role&protocol.Supervisor
	if order.Goal == protocol.GoalMerge && order.Parameters == (protocol.DeliveryParameters{}) && !b.Executors.IsConfigured() {
		return dispatch.Claim{HasNoForge: true}, nil
	}
	key, err := protocol.EncodeDocument([]any{order.Goal, order.Parameters, order.Earlier})
	claim, isChecked := b.checkedGoals[string(key)]
	if err == nil && !isChecked {
		claim, err = b.queryExecutor(order)
		b.checkedGoals[string(key)] = claim
	}
	return claim, err
}
