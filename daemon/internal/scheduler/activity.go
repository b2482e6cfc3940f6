package scheduler

import (
	"slices"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// answerPollGap bridges the time between two calls of a worker that keeps waiting for an answer.
const answerPollGap = 500 * time.Millisecond

// getLastActivity implements Facts.GetLastActivity. The caller holds mu.
func (s *Scheduler) getLastActivity(id protocol.AttemptID, scope *ledger.Scope) time.Time {
	return slices.MaxFunc([]time.Time{s.config.Machine.GetLastOutput(id, scope), s.fileChanges[ScopeRef{id, scope.Scope}]}, time.Time.Compare)
}

// stopIfIdle stops a quiet scope, unless it has changed a file within its idle timeout. An agent may work for long without printing.
func (s *Scheduler) stopIfIdle(attempt *ledger.Attempt, ref ScopeRef) error {
	scope, timeout := attempt.GetScope(ref.Scope), time.Duration(attempt.Task.IdleTimeout)
	if changedAt := s.config.Machine.FindLastFileChange(scope); time.Since(changedAt) < timeout {
		s.updateFacts(func() { s.fileChanges[ref] = changedAt })
		return nil
	}
	// The walk over the files takes time, in which the scope may have become active.
	if time.Since(s.config.Machine.GetLastOutput(ref.Attempt, scope)) < timeout {
		return nil
	}
	return s.config.Engine.MutateInternal("enforce_deadline", ref.Attempt, func(current *ledger.Attempt) (record.Events, error) {
		if current.Generation != attempt.Generation {
			return nil, nil
		}
		return current.StopScope(ref.Scope, protocol.Idle)
	})
}

// MarkAwaitingAnswer says that the worker of attempt id waits for an answer, until release is called.
func (s *Scheduler) MarkAwaitingAnswer(id protocol.AttemptID) (release func()) {
	s.updateFacts(func() { s.answerWaiters[id]++ })
	return func() {
		time.AfterFunc(answerPollGap, func() {
			s.updateFacts(func() {
				if s.answerWaiters[id]--; s.answerWaiters[id] == 0 {
					delete(s.answerWaiters, id)
				}
			})
		})
	}
}
