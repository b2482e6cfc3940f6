package scheduler

import (
	"slices"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// planUnstartedTask is for a queued or blocked task.
func (p *planner) planUnstartedTask(task *ledger.Task) {
	switch superseded := p.findSupersededAttempt(task); {
	case superseded != nil:
		p.planSupersededAttempt(superseded)
		p.Waits[task.ID] = Wait{For: protocol.WaitStep, Holder: superseded.ID}
	case task.CancelCause != "":
		p.mutateTask("end_task", task, record.TaskEnded{Task: task.ID, TaskOutcome: record.TaskOutcome{State: protocol.TaskCanceled, Cause: task.CancelCause}})
	case task.Base != "":
		p.launchable = append(p.launchable, task)
	default:
		p.planDependencies(task)
	}
}

func (p *planner) planDependencies(task *ledger.Task) {
	failed, heads := task.FindFailedDependency(p.Tasks), task.ListDependencyHeads(p.Tasks)
	switch {
	case task.State == protocol.TaskBlocked:
		if task.Dependency != failed || task.Cause == protocol.DependenciesConflict && !slices.Equal(heads, task.DependencyHeads) {
			p.mutateTask("resume_task", task, record.TaskResumed{Task: task.ID})
		}
	case failed != "":
		outcome := record.TaskOutcome{State: protocol.TaskBlocked, Cause: protocol.DependencyFailed, Dependency: failed}
		p.mutateTask("suspend_task", task, record.TaskSuspended{Task: task.ID, TaskOutcome: outcome})
	case heads != nil || len(task.After) == 0:
		if wait := p.findRetryDelay(getMergeActionID(task.ID)); wait != nil {
			p.Waits[task.ID] = *wait
			return
		}
		p.Merges = append(p.Merges, Merge{Task: task.ID, Generation: task.Generation, Base: task.Policy.Base, Heads: heads, From: task.From, IsRebased: task.IsRebased})
		p.Waits[task.ID] = Wait{For: protocol.WaitTurn}
	default:
		p.Waits[task.ID] = Wait{For: protocol.WaitDependency, Dependency: task.FindAwaitedDependency(p.Tasks)}
	}
}

// getMergeActionID returns the key of a task's merge in Facts.Reports. No runner is offered it.
func getMergeActionID(task protocol.TaskID) protocol.ActionID {
	return protocol.ActionID{Kind: "merge", Task: task}
}
