package scheduler

import (
	"slices"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const (
	// A worker that fails within quickFailureTime, with no work of its own, may have met a usage limit or an expired login.
	quickFailureTime = time.Minute
	// backoffThreshold is how many tasks must fail like that for the queue to back off. A coding agent's counts for all of them.
	backoffThreshold = 3
	// The first back-off lasts minBackoff, and each further one twice as long, up to maxBackoff.
	minBackoff = time.Minute
	maxBackoff = 30 * time.Minute
	// maxBackoffRequeues covers about 13 hours of back-off for one task. After that its failures count.
	maxBackoffRequeues = 32
)

func isQuickFailure(attempt *ledger.Attempt) bool {
	worker := attempt.Scopes[0]
	return attempt.Outcome.State == protocol.Failed && !hasWork(attempt) && (worker.ReleasedAt.IsZero() || worker.SealedAt.Sub(worker.ReleasedAt) < quickFailureTime)
}

// workerEvidence is what the attempts of detached tasks say about a usage limit.
type workerEvidence struct {
	// workingSince is the latest release of a worker that has done work, or has lasted.
	workingSince time.Time
	// isPending is set if an attempt has yet to show either that or a quick failure.
	isPending bool
}

func (p *planner) collectEvidence() (evidence workerEvidence) {
	for _, task := range p.ActiveTasks {
		if task.Policy.IsForeground || task.State.IsEnded() {
			continue
		}
		if !task.IsStarted {
			_, isClaimed := p.Claims[getLaunchActionID(task)]
			evidence.isPending = evidence.isPending || isClaimed
			continue
		}
		attempt := p.TaskAttempts[task.Attempt]
		switch worker := attempt.Scopes[0]; {
		case p.isWorking(attempt):
			if worker.ReleasedAt.After(evidence.workingSince) {
				evidence.workingSince = worker.ReleasedAt
			}
		case task.State == protocol.TaskRunning && !slices.Contains(p.quickFailures, task):
			evidence.isPending = true
		}
	}
	return evidence
}

func (p *planner) isWorking(attempt *ledger.Attempt) bool {
	switch worker := attempt.Scopes[0]; {
	case worker.ReleasedAt.IsZero():
		return false
	case hasWork(attempt):
		return true
	case worker.Sealed:
		return worker.SealedAt.Sub(worker.ReleasedAt) >= quickFailureTime && worker.Proof != protocol.ProofRebooted
	default:
		return p.isDue(worker.ReleasedAt.Add(quickFailureTime))
	}
}

// planBackoff decides on the quick failures. Each is held until other tasks have shown whether the fault is its own.
// It reports whether a back-off is about to start.
func (p *planner) planBackoff() (isBackoffDue bool) {
	if p.Queue.BackoffLevel == 0 && len(p.quickFailures) == 0 {
		return false
	}
	evidence, level := p.collectEvidence(), p.Queue.BackoffLevel
	if hasRecovered := evidence.workingSince.After(p.Queue.BackoffSince); level > 0 && (hasRecovered || !slices.ContainsFunc(p.ActiveTasks, mayStartWorker)) {
		p.Mutations, level = append(p.Mutations, Mutation{Operation: "end_backoff", Events: record.Events{record.BackoffEnded{HasRecovered: hasRecovered}}}), 0
	}
	var undecided []*ledger.Task
	weight := 0
	for _, task := range p.quickFailures {
		attempt := p.TaskAttempts[task.Attempt]
		if evidence.workingSince.After(attempt.CreatedAt) {
			p.retryOrFail(task, attempt)
			continue
		}
		undecided, weight = append(undecided, task), weight+p.weighFailure(task, attempt)
	}
	if len(undecided) > 0 && (level > 0 || weight >= backoffThreshold) {
		p.startBackoff(undecided, level)
		return true
	}
	expectsEvidence := evidence.isPending || !p.Queue.IsPaused && slices.ContainsFunc(p.launchable, p.isNextWitness)
	for _, task := range undecided {
		if expectsEvidence {
			p.Waits[task.ID] = Wait{For: protocol.WaitBackoff}
		} else {
			p.retryOrFail(task, p.TaskAttempts[task.Attempt])
		}
	}
	return false
}

// weighFailure returns how much a quick failure adds towards backoffThreshold.
func (p *planner) weighFailure(task *ledger.Task, attempt *ledger.Attempt) int {
	switch {
	// The task failed both before and after another worker worked, and has never done work, so it is probably broken.
	case task.BackoffCount > 0 && task.BackoffAt.Before(p.Queue.RecoveredAt) && attempt.Scopes[0].Head == attempt.BaseHead:
		return 0
	case attempt.Host != nil && attempt.Outcome.Cause == protocol.NoResult:
		return backoffThreshold
	}
	return 1
}

// mayStartWorker reports whether a detached task has a worker, or can get one without a person.
func mayStartWorker(task *ledger.Task) bool {
	return !task.Policy.IsForeground && (task.State == protocol.TaskQueued || task.State == protocol.TaskRunning)
}

// isNextWitness reports whether a launchable task will start, so that its worker can show whether workers can work.
func (p *planner) isNextWitness(task *ledger.Task) bool {
	return !task.Policy.IsForeground && !p.IsDraining && p.findObstacle(task, getLaunchActionID(task)) == nil && p.findStepHolder(task) == "" && p.hasSlot(task)
}

// startBackoff queues tasks again with their retries intact. Those that fail during a back-off do not prolong it.
func (p *planner) startBackoff(tasks []*ledger.Task, level int) {
	mutation := Mutation{Operation: "start_backoff", Generations: map[protocol.TaskID]uint64{}}
	if level == 0 || !p.Now.Before(p.Queue.BackoffUntil) {
		mutation.Events = record.Events{record.BackoffStarted{Until: p.Now.Add(min(minBackoff<<min(level, 16), maxBackoff)).UTC().Truncate(time.Second)}}
	}
	for _, task := range tasks {
		mutation.Events = append(mutation.Events, buildRequeue(task, p.TaskAttempts[task.Attempt], record.RequeueBackoff))
		mutation.Generations[task.ID] = task.Generation
	}
	p.Mutations = append(p.Mutations, mutation)
}
