package scheduler

import (
	"slices"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// checkRetryDelay precedes the second try of a check that gave no verdict. It doubles for each later one.
const checkRetryDelay = time.Second

// planReview is for an attempt whose scopes are closed, and whose candidate has no verdict.
func (p *planner) planReview(task *ledger.Task, attempt *ledger.Attempt) {
	slot, review := p.findSlot(attempt.Mapping), attempt.GetCurrentReview()
	hasChecks, isPlanned := task.HasReview || slot.HasChecks(), review != nil && review.Plan != nil && review.Plan.Installation == slot.Installation
	switch {
	case attempt.GetCheckVerdict() != nil:
		p.mutateAttempt("record_check_verdict", attempt, (*ledger.Attempt).RecordCheckVerdict)
	// The installed checks were removed meanwhile, or replaced too often.
	case task.MergeCheck != nil && (!task.HasReview && slot.ReviewCell == "" || !attempt.CanPlanChecks()):
		p.mutateAttempt("cancel_attempt", attempt, func(a *ledger.Attempt) (record.Events, error) { return a.Terminate(protocol.LaunchFailed) })
	case !hasChecks || !attempt.CanPlanChecks():
		p.awaitApproval(task, attempt, getApprovalCause(attempt))
	case !p.ensureRunning(task):
	case isPlanned:
		p.planCheck(task, attempt, slot)
	default:
		if wait := p.findRetryDelay(getPlanActionID(attempt)); wait != nil {
			p.Waits[task.ID] = *wait
		} else {
			p.UnplannedReviews = append(p.UnplannedReviews, attempt)
		}
	}
}

// getApprovalCause returns why checks leave the verdict to a person, or "" if the task asked for that.
func getApprovalCause(attempt *ledger.Attempt) protocol.Cause {
	review := attempt.GetCurrentReview()
	if review == nil || review.Plan == nil {
		return ""
	}
	switch progress := attempt.EvaluateChecks(review); {
	case progress.State == protocol.CheckStateInputsChanged:
		return protocol.InputsChanged
	case progress.State == protocol.CheckStatePassed && !progress.RequiresApproval:
		return protocol.AwaitingPick
	}
	return ""
}

// planCheck offers the next step of the attempt's review, once a cell is free for it.
func (p *planner) planCheck(task *ledger.Task, attempt *ledger.Attempt, ownSlot Slot) {
	id := getCheckActionID(attempt)
	progress := attempt.EvaluateChecks(attempt.GetCurrentReview())
	if _, isClaimed := p.Claims[id]; isClaimed ||
		progress.ErrorCount > 0 && !p.isDue(attempt.Scopes[len(attempt.Scopes)-1].SealedAt.Add(checkRetryDelay<<(progress.ErrorCount-1))) {
		return
	}
	if p.Mode == protocol.Local {
		if offer := (Offer{ActionID: id, Check: progress.Next}); attempt.NeedsMachineNetwork(offer.Check) {
			p.networkChecks = append(p.networkChecks, offer)
		} else {
			p.offer(task, offer)
		}
		return
	}
	slots := []Slot{ownSlot}
	// The attempt's own slot may be taken by another worker for hours.
	if progress.Next.Target == protocol.ByAgent {
		slots = append(slots, p.Slots...)
	}
	for _, slot := range slots {
		if cell := slot.getCheckCell(progress.Next); cell != "" && p.isCellFree(cell) {
			p.claimedCells[cell] = p.offer(task, Offer{ActionID: id, Mapping: slot.Mapping, Check: progress.Next})
			return
		}
	}
	p.Waits[task.ID] = Wait{For: protocol.WaitSlot}
}

func getCheckActionID(attempt *ledger.Attempt) protocol.ActionID {
	return protocol.ActionID{Kind: protocol.LaunchCheck, Task: attempt.Task.ID, AttemptID: attempt.ID, Ordinal: uint64(len(attempt.Scopes))}
}

// getPlanActionID returns the key of the planning of an attempt's checks in Facts.Reports. No runner is offered it.
func getPlanActionID(attempt *ledger.Attempt) protocol.ActionID {
	return protocol.ActionID{Kind: "plan", Task: attempt.Task.ID, AttemptID: attempt.ID}
}

// findSlot returns the slot with the mapping or, if that has been removed, the first. It is zero in local mode.
func (p *planner) findSlot(mapping string) Slot {
	if len(p.Slots) == 0 {
		return Slot{}
	}
	return p.Slots[max(slices.IndexFunc(p.Slots, func(slot Slot) bool { return slot.Mapping == mapping }), 0)]
}

// isCellFree reports whether no scope holds cell, and no action is about to.
func (p *planner) isCellFree(cell record.Cell) bool {
	return !p.claimedCells[cell] && ledger.CheckCellFree(slices.Values(p.ActiveAttempts), cell) == nil
}

// collectClaimedCells returns the cells in which a runner is about to reserve a scope.
func (p *planner) collectClaimedCells() map[record.Cell]bool {
	cells := map[record.Cell]bool{}
	for id, mapping := range p.Claims {
		switch attempt := p.TaskAttempts[id.AttemptID]; {
		case id.Kind == protocol.LaunchWorker && attempt == nil && (p.Tasks[id.Task] == nil || !p.Tasks[id.Task].IsRerun):
			cells[p.findSlot(mapping).WorkerCell] = true
		case id.Kind == protocol.LaunchCheck && attempt != nil && id.Ordinal == uint64(len(attempt.Scopes)):
			cells[p.findSlot(mapping).getCheckCell(attempt.GetNextCheck())] = true
		}
	}
	return cells
}

// findSupersededAttempt returns the open attempt whose candidate the queued task is to check again, or nil.
func (p *planner) findSupersededAttempt(task *ledger.Task) *ledger.Attempt {
	for i := 0; task.IsRerun && i < len(p.ActiveAttempts); i++ {
		if attempt := p.ActiveAttempts[i]; attempt.ID == task.From && !attempt.Outcome.State.Ended() {
			return attempt
		}
	}
	return nil
}

func (p *planner) planSupersededAttempt(attempt *ledger.Attempt) {
	if attempt.StopCause == "" {
		p.mutateAttempt("supersede_attempt", attempt, func(a *ledger.Attempt) (record.Events, error) { return a.Terminate(protocol.Superseded) })
	} else if attempt.GetSummary().WaitingFor == protocol.WaitFinish {
		p.mutateAttempt("finish_task_attempt", attempt, (*ledger.Attempt).FinishIfDecided)
	}
}
