package scheduler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// An action is offered again minActionDelay after a report, and twice as late after each further failure, up to maxActionDelay.
const (
	minActionDelay = 250 * time.Millisecond
	maxActionDelay = time.Minute
)

// runner is a process that has asked for actions. Its claims end with it.
type runner struct {
	// claims has the mapping of each, as in Facts.Claims.
	claims       map[protocol.ActionID]string
	environments map[protocol.EnvironmentID]bool
}

// Grant is the answer to a runner. Update lacks its Actions, which the caller makes from Offers and Evaluation.
type Grant struct {
	Update     protocol.RunnerUpdate
	Offers     []Offer
	Evaluation *Evaluation
}

// Claim gives process the offers that it has room for, as soon as there is any or its environments need a change.
// When ctx reaches its deadline, the Grant is empty.
//
// state replaces what the process is known to hold, so a lost reply loses no action.
func (s *Scheduler) Claim(ctx context.Context, process protocol.Process, state protocol.RunnerState) (Grant, error) {
	s.updateFacts(func() {
		r := s.ensureRunner(process)
		maps.DeleteFunc(r.claims, func(id protocol.ActionID, _ string) bool { return !slices.Contains(state.Actions, id) })
		clear(r.environments)
		for _, id := range state.Environments {
			r.environments[id] = true
		}
		s.isRunnerReturning = s.isRunnerReturning && slices.ContainsFunc(state.Environments, func(id protocol.EnvironmentID) bool { return s.environments[id] == nil })
	})
	for {
		grant, err := s.tryClaim(process, state)
		if update := grant.Update; err != nil || len(grant.Offers)+len(update.Environments)+len(update.Lost)+len(update.Unused) > 0 {
			return grant, err
		}
		if err := grant.Evaluation.AwaitChange(ctx); errors.Is(err, context.DeadlineExceeded) {
			return grant, nil
		} else if err != nil {
			return Grant{}, err
		}
	}
}

func (s *Scheduler) tryClaim(process protocol.Process, state protocol.RunnerState) (grant Grant, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.runners[process]
	if r == nil {
		return grant, linuxsec.ErrGone
	}
	if grant.Evaluation, err = s.evaluateLocked(); err != nil {
		return grant, err
	}
	grant.Update = s.compareEnvironments(grant.Evaluation, state.Environments)
	for _, offer := range grant.Evaluation.Offers {
		if len(r.claims) < protocol.MaxRunnerActions {
			r.claims[offer.ActionID], grant.Offers = offer.Mapping, append(grant.Offers, offer)
		}
	}
	if len(grant.Offers) > 0 {
		s.Invalidate()
	}
	return grant, nil
}

// compareEnvironments returns the changes after which a runner that has held, and this daemon, hold what is needed.
func (s *Scheduler) compareEnvironments(evaluation *Evaluation, held []protocol.EnvironmentID) protocol.RunnerUpdate {
	update := protocol.RunnerUpdate{Environments: map[protocol.EnvironmentID]protocol.Environment{}}
	needed := map[protocol.EnvironmentID]bool{}
	for _, task := range evaluation.ActiveTasks {
		needed[task.EnvironmentID] = needed[task.EnvironmentID] || needsEnvironment(task)
	}
	for _, offer := range evaluation.Offers {
		needed[evaluation.Tasks[offer.Task].EnvironmentID] = true
	}
	for _, id := range held {
		if !needed[id] {
			update.Unused = append(update.Unused, id)
		} else if s.environments[id] == nil {
			update.Lost = append(update.Lost, id)
		}
		delete(needed, id)
	}
	for id, isNeeded := range needed {
		if environment := s.environments[id]; isNeeded && environment != nil {
			update.Environments[id] = environment.entries
		}
	}
	return update
}

// ensureRunner returns the runner of process. A new one is watched until it exits. The caller holds mu.
func (s *Scheduler) ensureRunner(process protocol.Process) *runner {
	if s.runners[process] == nil {
		s.runners[process] = &runner{claims: map[protocol.ActionID]string{}, environments: map[protocol.EnvironmentID]bool{}}
		go func() {
			for linuxsec.AwaitExit(s.lifetime, linuxsec.Identity(process)) != nil && s.lifetime.Err() == nil {
				s.delayRetry()
			}
			s.updateFacts(func() { delete(s.runners, process) })
		}()
	}
	return s.runners[process]
}

func (s *Scheduler) listClaims() map[protocol.ActionID]string {
	claims := map[protocol.ActionID]string{}
	for _, runner := range s.runners {
		maps.Copy(claims, runner.claims)
	}
	return claims
}

// GetFailureCount returns how often the action has failed so far.
func (s *Scheduler) GetFailureCount(id protocol.ActionID) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reports[id].FailureCount
}

// ReportSlotFailure makes launches prefer other slots than the one that process has claimed for the action.
func (s *Scheduler) ReportSlotFailure(process protocol.Process, id protocol.ActionID) {
	s.updateFacts(func() {
		if runner := s.runners[process]; runner != nil {
			s.slotFailures[runner.claims[id]] = time.Now()
		}
	})
}

// EndClaim ends the claim of process on an action. failure is the error's message, or "" if the action was performed.
func (s *Scheduler) EndClaim(process protocol.Process, id protocol.ActionID, failure string) {
	s.updateFacts(func() {
		if runner := s.runners[process]; runner != nil {
			delete(runner.claims, id)
		}
		s.reports[id] = s.reports[id].Add(failure, time.Now())
	})
}

// Add returns the report that follows r. failure is the error's message, or "" if the action was performed.
func (r Report) Add(failure string, now time.Time) Report {
	r.RetryAt, r.Failure = now.Add(min(minActionDelay<<min(r.FailureCount, 16), maxActionDelay)), failure
	if failure != "" {
		r.FailureCount++
	}
	return r
}

// GetWait returns what task waits for, if its own state does not show that.
func (e *Evaluation) GetWait(task *ledger.Task) Wait {
	if evaluated := e.Tasks[task.ID]; evaluated != nil && evaluated.Generation == task.Generation && e.Waits[task.ID].For != "" {
		return e.Waits[task.ID]
	}
	if task.State == protocol.TaskQueued {
		return Wait{For: protocol.WaitTurn}
	}
	return Wait{}
}
