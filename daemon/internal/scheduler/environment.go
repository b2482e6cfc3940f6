package scheduler

import (
	"context"
	"errors"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
)

// environment is that of one local submission. It is never written to disk.
type environment struct {
	entries protocol.Environment
	// pinCount keeps it while no journaled task names it yet.
	pinCount int
}

// PinEnvironment stores entries under id, unless that has some already. It is kept until unpin is called, and then while a task names it.
func (s *Scheduler) PinEnvironment(id protocol.EnvironmentID, entries protocol.Environment) (unpin func()) {
	s.updateFacts(func() {
		if s.environments[id] == nil {
			s.environments[id] = &environment{entries: entries}
		}
		s.environments[id].pinCount++
	})
	return func() { s.updateFacts(func() { s.environments[id].pinCount-- }) }
}

// ProvideEnvironment gives entries to those of tasks that have lost theirs, and so to the others of their submissions.
// It counts the active tasks of workload that get them.
func (s *Scheduler) ProvideEnvironment(workload *ledger.Workload, tasks []*ledger.Task, entries protocol.Environment) (taskCount int) {
	s.updateFacts(func() {
		provided := &environment{entries: entries}
		for _, task := range tasks {
			if s.environments[task.EnvironmentID] == nil {
				s.environments[task.EnvironmentID] = provided
			}
		}
		for _, task := range workload.ActiveTasks {
			if s.environments[task.EnvironmentID] == provided && needsEnvironment(task) {
				taskCount++
			}
		}
	})
	return taskCount
}

// AwaitEnvironmentsReturned returns an Evaluation in which each environment that this daemon lacks is lost for good.
func (s *Scheduler) AwaitEnvironmentsReturned(ctx context.Context) (*Evaluation, error) {
	evaluation, err := s.Await(ctx, func(evaluation *Evaluation) bool { return !evaluation.isRunnerReturning })
	if errors.Is(err, context.DeadlineExceeded) {
		err = protocol.Errorf(protocol.Busy, "the runner holds the tasks' environments, and has not connected to this daemon").WithNext("see .git/ace/log, then try again")
	}
	return evaluation, err
}

// AwaitEnvironmentsShared returns once a runner holds every needed environment, so that the daemon may die, or when ctx ends.
func (s *Scheduler) AwaitEnvironmentsShared(ctx context.Context) {
	_, _ = s.Await(ctx, func(evaluation *Evaluation) bool {
		// A blocked task needs its environment only once it is resumed.
		if slices.ContainsFunc(evaluation.Mutations, func(mutation Mutation) bool { return mutation.Operation == "resume_task" }) {
			return false
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		for id := range evaluation.neededEnvironments {
			if !s.isHeldByRunner(id) {
				return false
			}
		}
		return true
	})
}

func (s *Scheduler) isHeldByRunner(id protocol.EnvironmentID) bool {
	for _, runner := range s.runners {
		if runner.environments[id] {
			return true
		}
	}
	return false
}

// collectEnvironments drops those that no active task names, and returns the ids of those that a runner is to hold.
func (s *Scheduler) collectEnvironments(workload *ledger.Workload) (needed map[protocol.EnvironmentID]bool) {
	if len(s.environments) == 0 {
		return nil
	}
	isNamed, needed := map[protocol.EnvironmentID]bool{}, map[protocol.EnvironmentID]bool{}
	for _, task := range workload.ActiveTasks {
		if isNamed[task.EnvironmentID] = true; s.environments[task.EnvironmentID] != nil && needsEnvironment(task) {
			needed[task.EnvironmentID] = true
		}
	}
	for id, environment := range s.environments {
		if !isNamed[id] && environment.pinCount == 0 {
			delete(s.environments, id)
		}
	}
	return needed
}

// needsEnvironment reports whether a runner may have to act on the task, short of a retry that brings a new environment.
// A runner stays for such a task, and with it the daemon.
func needsEnvironment(task *ledger.Task) bool {
	switch {
	case len(task.Notices) > 0 || task.State.IsEnded() && task.IsMerging():
		return true
	case task.State == protocol.TaskNeedsApproval:
		return task.HasNotification || task.RetriesUsed < task.Policy.Retries || task.Policy.Goal.Steps() != nil
	}
	return !task.State.IsEnded() && task.State != protocol.TaskBlocked
}

// NeedsRunner reports whether a runner would have an action to perform or an environment to hold, or would show that the earlier one is gone.
func (e *Evaluation) NeedsRunner() bool {
	return len(e.Offers)+len(e.neededEnvironments) > 0 || e.isRunnerReturning
}
