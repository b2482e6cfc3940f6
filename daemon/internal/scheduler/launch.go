package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
)

// capacity is what is left for further launches, after the running tasks and the launches so far.
type capacity struct {
	// runningCounts has the number of each submitter's detached tasks that are running.
	runningCounts map[uint32]int
	// freeMappings ends with the slots that have most recently refused a launch.
	freeMappings []string
	// lastStarts and startCount continue those of ledger.Queue.
	lastStarts map[uint32]uint64
	startCount uint64
	// isProbing is set after a back-off, when one detached worker at a time may try. hasProbe is set once one does.
	isProbing, hasProbe bool
}

func getLaunchActionID(task *ledger.Task) protocol.ActionID {
	return protocol.ActionID{Kind: protocol.LaunchWorker, Task: task.ID, AttemptID: task.Attempt}
}

// planLaunches starts tasks by priority, then in turn among submitters, then first in, first out.
func (p *planner) planLaunches() {
	if len(p.launchable) == 0 {
		return
	}
	c := p.measureCapacity()
	queues := map[uint32][]*ledger.Task{}
	for _, task := range p.launchable {
		if mapping, isClaimed := p.Claims[getLaunchActionID(task)]; isClaimed {
			p.takeCapacity(c, task, mapping)
			p.Waits[task.ID] = Wait{For: protocol.WaitTurn}
		} else {
			queues[task.Submitter] = append(queues[task.Submitter], task)
		}
	}
	for _, queue := range queues {
		slices.SortStableFunc(queue, c.compareTasks)
	}
	for len(queues) > 0 {
		var task *ledger.Task
		for _, queue := range queues {
			if task == nil || c.compareTasks(queue[0], task) < 0 {
				task = queue[0]
			}
		}
		if queues[task.Submitter] = queues[task.Submitter][1:]; len(queues[task.Submitter]) == 0 {
			delete(queues, task.Submitter)
		}
		p.Waits[task.ID] = p.launchIfPossible(c, task)
	}
}

func (c *capacity) compareTasks(a, b *ledger.Task) int {
	// Probes rotate, so that a task which always fails at once cannot keep the queue backing off.
	if c.isProbing && a.BackoffCount != b.BackoffCount {
		return cmp.Compare(a.BackoffCount, b.BackoffCount)
	}
	return cmp.Or(cmp.Compare(b.Policy.Priority, a.Policy.Priority), cmp.Compare(c.lastStarts[a.Submitter], c.lastStarts[b.Submitter]), cmp.Compare(a.Position, b.Position))
}

func (p *planner) measureCapacity() *capacity {
	c := &capacity{runningCounts: map[uint32]int{}, lastStarts: map[uint32]uint64{}, startCount: p.Queue.StartCount, isProbing: p.Queue.BackoffLevel > 0}
	maps.Copy(c.lastStarts, p.Queue.LastStarts)
	c.hasProbe = c.isProbing && p.collectEvidence().isPending
	for _, task := range p.ActiveTasks {
		if p.countsAsRunning(task) {
			c.runningCounts[task.Submitter]++
		}
	}
	for _, slot := range p.Slots {
		if p.isCellFree(slot.WorkerCell) {
			c.freeMappings = append(c.freeMappings, slot.Mapping)
		}
	}
	slices.SortStableFunc(c.freeMappings, func(a, b string) int { return p.SlotFailures[a].Compare(p.SlotFailures[b]) })
	return c
}

// countsAsRunning reports whether task counts against its submitter's jobs.
// One that is about to be queued again does, so that its retry keeps its turn.
func (p *planner) countsAsRunning(task *ledger.Task) bool {
	if task.State != protocol.TaskRunning || task.Policy.IsForeground {
		return false
	}
	wait := p.Waits[task.ID].For
	return wait != protocol.WaitBackoff && (wait != protocol.WaitResume || p.TaskAttempts[task.Attempt].HasOpenScope())
}

func (p *planner) takeCapacity(c *capacity, task *ledger.Task, mapping string) {
	c.startCount++
	c.lastStarts[task.Submitter] = c.startCount
	c.freeMappings = slices.DeleteFunc(c.freeMappings, func(free string) bool { return free == mapping && !task.IsRerun })
	p.holdStep(task.AssignmentID, ledger.Claim{Attempt: task.Attempt, Step: task.Policy.Step})
	if !task.Policy.IsForeground {
		c.runningCounts[task.Submitter]++
		c.hasProbe = c.hasProbe || c.isProbing && !task.IsRerun
	}
}

// launchIfPossible offers the task's launch if nothing is in its way. It returns what the task waits for.
func (p *planner) launchIfPossible(c *capacity, task *ledger.Task) Wait {
	policy, id := task.Policy, getLaunchActionID(task)
	if obstacle := p.findObstacle(task, id); obstacle != nil {
		return *obstacle
	}
	holder := p.findStepHolder(task)
	slotIndex := slices.IndexFunc(c.freeMappings, func(mapping string) bool { return cmp.Or(policy.Mapping, mapping) == mapping })
	switch {
	case p.Queue.IsPaused && !policy.IsForeground:
		return Wait{For: protocol.WaitResume}
	case c.isProbing && !policy.IsForeground && !task.IsRerun && (!p.isDue(p.Queue.BackoffUntil) || c.hasProbe):
		return Wait{For: protocol.WaitBackoff}
	case p.IsDraining:
		p.isDue(p.Now.Add(pollInterval))
		return Wait{For: protocol.WaitDrain}
	case holder != "":
		return Wait{For: protocol.WaitStep, Holder: holder}
	case policy.Jobs > 0 && c.runningCounts[task.Submitter] >= policy.Jobs:
		return Wait{For: protocol.WaitTurn}
	case p.Mode == protocol.Protected && slotIndex < 0 && !task.IsRerun:
		return Wait{For: protocol.WaitSlot}
	}
	offer := Offer{ActionID: id}
	switch {
	case task.IsRerun:
		// It starts no worker. The mapping only selects the cell of its checks.
		offer.Mapping = p.findSlot(policy.Mapping).Mapping
	case slotIndex >= 0:
		offer.Mapping = c.freeMappings[slotIndex]
	}
	p.takeCapacity(c, task, offer.Mapping)
	if p.Offers = append(p.Offers, offer); !p.HasRunner {
		return Wait{For: protocol.WaitRunner}
	}
	return Wait{For: protocol.WaitTurn}
}

// hasSlot reports whether a slot that the task can use is installed.
func (p *planner) hasSlot(task *ledger.Task) bool {
	return p.Mode == protocol.Local || slices.ContainsFunc(p.Slots, func(slot Slot) bool { return cmp.Or(task.Policy.Mapping, slot.Mapping) == slot.Mapping })
}

// findStepHolder returns the attempt that holds, or is about to hold, a step that overlaps the task's, or "".
func (p *planner) findStepHolder(task *ledger.Task) protocol.AttemptID {
	for _, claim := range p.heldSteps[task.AssignmentID] {
		if claim.Step.Overlaps(task.Policy.Step) {
			return claim.Attempt
		}
	}
	return ""
}

func (p *planner) holdStep(assignment protocol.AssignmentID, claim ledger.Claim) {
	p.heldSteps[assignment] = append(p.heldSteps[assignment], claim)
}
