// Package scheduler keeps tasks going. MakePlan is a pure function from the ledger's state, the time and a few observed
// facts to the actions that are due. Scheduler takes those that need no launch, and lets runners claim the others.
//
// No action depends on an earlier plan. So after a crash at any point, the next plan continues from the journal alone.
package scheduler

import (
	"slices"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// Facts are what the daemon observes outside the journal. A new daemon starts without any claim, failure or cleanup.
type Facts struct {
	Now time.Time
	// StartedAt is when this daemon started.
	StartedAt time.Time
	Mode      protocol.Mode
	// Slots are the installed ones, in protected mode.
	Slots      []Slot
	IsDraining bool
	HasRunner  bool
	// IsRunnerReturning is set while the runner of an earlier daemon may still give the environments that this one lacks.
	IsRunnerReturning bool
	// Claims has the actions that runners are performing, each with its slot's mapping if it opens a protected scope.
	Claims map[protocol.ActionID]string
	// Reports has the actions that runners have recently reported on.
	Reports map[protocol.ActionID]Report
	// SlotFailures has, by mapping, when a slot last refused a launch.
	SlotFailures map[string]time.Time
	// HasEnvironment is asked only in local mode.
	HasEnvironment func(protocol.EnvironmentID) bool
	IsAlive        func(protocol.Process) bool
	// GetLastActivity returns when a scope last printed or was seen to have changed a file, or the zero time.
	GetLastActivity func(protocol.AttemptID, *ledger.Scope) time.Time
	// IsAwaitingAnswer reports whether an attempt's worker is waiting for the answer to a question.
	IsAwaitingAnswer func(protocol.AttemptID) bool
}

// Slot is an installed slot. ReviewCell is empty if it has no review command.
type Slot struct {
	Mapping                string
	WorkerCell, ReviewCell record.Cell
	HasReviewAgent         bool
	// Installation is the digest of the manifest that has its checks.
	Installation protocol.Digest
}

// HasChecks reports whether the slot has a review command or a reviewing agent.
func (s Slot) HasChecks() bool { return s.ReviewCell != "" || s.HasReviewAgent }

// getCheckCell returns the cell in which a step of a review runs, or "". Only a worker's cell can reach a model.
func (s Slot) getCheckCell(key protocol.CheckKey) record.Cell {
	switch {
	case key.Target != protocol.ByAgent:
		return s.ReviewCell
	case s.HasReviewAgent:
		return s.WorkerCell
	}
	return ""
}

// Report is what became of an action. It is not offered again before RetryAt.
type Report struct {
	RetryAt      time.Time
	FailureCount int
	// Failure is the message of the latest error, or "" after a success.
	Failure string
}

// Plan is all that is due at one time.
type Plan struct {
	// Mutations are for the daemon, in this order.
	Mutations []Mutation
	// Merges are for the daemon too, which journals each outcome.
	Merges []Merge
	// UnplannedReviews are the attempts whose checks the daemon is to plan.
	UnplannedReviews []*ledger.Attempt
	// IdleScopes have been quiet for their idle timeout. The daemon stops each, unless it has changed a file.
	IdleScopes []ScopeRef
	// Offers are for runners, the most urgent first.
	Offers []Offer
	// MergeSteps has the step that each merge queue needs, if it needs one.
	MergeSteps map[protocol.MergeQueueID]MergeStep
	// Waits has each task that does not proceed for a reason that its own state does not show.
	Waits map[protocol.TaskID]Wait
	// IsIdle is set if no task proceeds before a person acts or a back-off ends.
	IsIdle bool
	// ExpiresAt, unless zero, is when the same state and facts would give another plan.
	ExpiresAt time.Time
}

// Mutation changes either one attempt, by Decide, or tasks and the queue, by Events.
type Mutation struct {
	Operation string
	Attempt   protocol.AttemptID
	Decide    func(*ledger.Attempt) (record.Events, error)
	Events    record.Events
	// Generations has the generation at which each task of Events was seen.
	Generations map[protocol.TaskID]uint64
}

// Merge asks for the commit from which a task starts: the merge of Base and Heads.
type Merge struct {
	Task       protocol.TaskID
	Generation uint64
	Base       protocol.Commit
	Heads      []protocol.Commit
	// From, unless empty, is the attempt whose work the task continues. With IsRebased, that work is kept also if it conflicts.
	From      protocol.AttemptID
	IsRebased bool
}

// ScopeRef names one scope of an attempt.
type ScopeRef struct {
	Attempt protocol.AttemptID
	Scope   protocol.ScopeID
}

// Offer is an action that a runner may claim. Mapping is the slot in which it opens a protected scope.
type Offer struct {
	protocol.ActionID
	Mapping string
	Check   protocol.CheckKey
}

// Wait is why a task does not proceed.
type Wait struct {
	For protocol.Wait
	// Dependency is set for protocol.WaitDependency, Holder for protocol.WaitStep and protocol.WaitNetwork,
	// and Failure and FailureCount for protocol.WaitRepair.
	Dependency   protocol.TaskID
	Holder       protocol.AttemptID
	Failure      string
	FailureCount int
	// LacksEnvironment tells a lost environment from a paused queue, for protocol.WaitResume.
	LacksEnvironment bool
}

// planner builds one Plan.
type planner struct {
	*ledger.Workload
	*Facts
	Plan
	// launchable has the queued tasks that wait for nothing but the queue.
	launchable []*ledger.Task
	// quickFailures has the tasks whose attempt failed at once, as it would under a usage limit.
	quickFailures []*ledger.Task
	// networkChecks has the local checks that are due and need the machine's network.
	networkChecks []Offer
	// heldSteps has those of active attempts, and of launches.
	heldSteps map[protocol.AssignmentID][]ledger.Claim
	// claimedCells has those that a claimed action, or an offered check, is about to take.
	claimedCells map[record.Cell]bool
}

// MakePlan returns what is due. It changes neither argument, and reads no clock, disk or process.
func MakePlan(workload *ledger.Workload, facts *Facts) *Plan {
	p := &planner{Workload: workload, Facts: facts, Plan: Plan{Waits: map[protocol.TaskID]Wait{}}, heldSteps: map[protocol.AssignmentID][]ledger.Claim{}}
	p.MergeSteps = map[protocol.MergeQueueID]MergeStep{}
	p.claimedCells = p.collectClaimedCells()
	for _, attempt := range p.ActiveAttempts {
		p.holdStep(attempt.AssignmentID, ledger.Claim{Attempt: attempt.ID, Step: attempt.Step})
	}
	for _, task := range p.ActiveTasks {
		switch {
		case task.State.IsEnded():
			if task.Merge.IsRetryDue {
				p.planMergeRetry(task)
			}
		case task.MergeCheck != nil && task.CancelCause == "" && !p.Queue.IsAwaitedCheck(task):
			p.mutateTask("cancel_merge_check", task, record.TaskCancelRequested{TaskRef: protocol.TaskRef{Task: task.ID}, Cause: protocol.Terminated})
		case !task.IsStarted:
			p.planUnstartedTask(task)
		case p.TaskAttempts[task.Attempt].Outcome.State.Ended():
			p.planEndedAttempt(task, p.TaskAttempts[task.Attempt])
		default:
			p.planOpenAttempt(task, p.TaskAttempts[task.Attempt])
		}
	}
	p.planNetworkChecks()
	// What shows that workers can work is gone once its task has ended, so the conclusions from it are journaled first.
	taskMutations := p.Mutations
	p.Mutations = nil
	isBackoffDue := p.planBackoff()
	p.Mutations = append(p.Mutations, taskMutations...)
	if !isBackoffDue {
		p.planLaunches()
	}
	p.planMergeQueues()
	p.planNotifications()
	p.IsIdle = p.isIdle()
	return &p.Plan
}

func (p *planner) mutateTask(operation string, task *ledger.Task, event record.Event) {
	p.Mutations = append(p.Mutations, Mutation{Operation: operation, Events: record.Events{event}, Generations: map[protocol.TaskID]uint64{task.ID: task.Generation}})
}

func (p *planner) mutateAttempt(operation string, attempt *ledger.Attempt, decide func(*ledger.Attempt) (record.Events, error)) {
	p.Mutations = append(p.Mutations, Mutation{Operation: operation, Attempt: attempt.ID, Decide: decide})
}

// isDue reports whether deadline has come. If it has not, the plan expires no later than then.
func (p *planner) isDue(deadline time.Time) bool {
	if !p.Now.Before(deadline) {
		return true
	}
	if p.ExpiresAt.IsZero() || deadline.Before(p.ExpiresAt) {
		p.ExpiresAt = deadline
	}
	return false
}

func (p *planner) hasEnvironment(task *ledger.Task) bool {
	return p.Mode != protocol.Local || p.HasEnvironment(task.EnvironmentID)
}

// findObstacle returns why a runner cannot have the action now, or nil.
func (p *planner) findObstacle(task *ledger.Task, id protocol.ActionID) *Wait {
	switch {
	case p.hasEnvironment(task):
		return p.findRetryDelay(id)
	case p.IsRunnerReturning:
		return &Wait{For: protocol.WaitRunner}
	}
	return &Wait{For: protocol.WaitResume, LacksEnvironment: true}
}

// findRetryDelay returns the wait of an action whose last try was too recent, or nil.
func (p *planner) findRetryDelay(id protocol.ActionID) *Wait {
	switch report, isReported := p.Reports[id]; {
	case !isReported || p.isDue(report.RetryAt):
		return nil
	case report.Failure != "":
		return &Wait{For: protocol.WaitRepair, Failure: report.Failure, FailureCount: report.FailureCount}
	}
	return &Wait{For: protocol.WaitTurn}
}

// offer adds the action, unless a runner has it or cannot have it. It reports whether it did.
func (p *planner) offer(task *ledger.Task, offer Offer) bool {
	if _, isClaimed := p.Claims[offer.ActionID]; isClaimed {
		return false
	}
	if obstacle := p.findObstacle(task, offer.ActionID); obstacle != nil {
		p.Waits[task.ID] = *obstacle
		return false
	}
	if p.Offers = append(p.Offers, offer); !p.HasRunner {
		p.Waits[task.ID] = Wait{For: protocol.WaitRunner}
	}
	return true
}

// persistentFailureCount is the number of failures, about eight seconds' worth, from which an action probably needs a person.
const persistentFailureCount = 6

// isAwaited reports whether an action keeps the queue from being idle. A notification does only until it has failed once.
func (p *planner) isAwaited(id protocol.ActionID) bool {
	return id.Kind != protocol.Notify || p.Reports[id].FailureCount == 0
}

func (p *planner) isIdle() bool {
	if len(p.Mutations) > 0 || slices.ContainsFunc(p.Offers, func(offer Offer) bool { return p.isAwaited(offer.ActionID) }) {
		return false
	}
	for id := range p.Claims {
		if p.isAwaited(id) {
			return false
		}
	}
	for _, task := range p.ActiveTasks {
		if task.State != protocol.TaskQueued && task.State != protocol.TaskRunning && task.Merge.State != protocol.MergeQueued {
			continue
		}
		// A task that waits for another is as idle as that one, which this loop also visits.
		switch wait := p.Waits[task.ID]; wait.For {
		case protocol.WaitResume, protocol.WaitBackoff, protocol.WaitDependency, protocol.WaitClone:
		case protocol.WaitRepair:
			if wait.FailureCount < persistentFailureCount {
				return false
			}
		case protocol.WaitStep:
			if p.isProceeding(wait.Holder) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

// isProceeding reports whether an active attempt has a process that will end by itself.
func (p *planner) isProceeding(id protocol.AttemptID) bool {
	for _, attempt := range p.ActiveAttempts {
		if attempt.ID == id {
			return !attempt.Outcome.State.Ended() && attempt.HasOpenScope()
		}
	}
	return false
}
