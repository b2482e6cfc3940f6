package ledger

import (
	"slices"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// Effect is the state of one request for an outside effect.
type Effect struct {
	protocol.Service
	Input record.Blob
	// Dispatched is the only process that was permitted to perform it. Executor is the latest one assigned, to perform or to inspect.
	Dispatched, Executor protocol.Process
	ExecutorUID          uint32
	// Conclusive is set if the present inspection may settle an uncertain effect by its absence.
	Conclusive bool
	// Challenge is the value that the next receipt must contain, or zero.
	Challenge protocol.Digest
	Outcomes  []record.ServiceCompleted
}

// isEffectEvent reports whether event changes an Effect.
func isEffectEvent(event record.Event) bool {
	switch event.(type) {
	case record.ServiceRequested, record.ServiceClaimed, record.ServiceCompleted, record.ExecutorExited,
		record.InspectionRequested, record.SettlementClaimed, record.NoEffectCompleted:
		return true
	}
	return false
}

// checkEffectEvent is the rule for an event about an Effect that actor causes. It both allows the event and audits it.
func (s State) checkEffectEvent(event record.Event, actor protocol.Process) error {
	switch e := event.(type) {
	case record.ServiceRequested:
		return s.checkServiceRequested(e)
	case record.ServiceClaimed:
		return s.checkServiceClaimed(e)
	case record.ServiceCompleted:
		return s.checkServiceCompleted(e, actor)
	case record.NoEffectCompleted:
		return s.checkNoEffectCompleted(e, actor)
	case record.ExecutorExited:
		return s.checkExecutorExited(e)
	case record.InspectionRequested:
		return s.checkInspectionRequested(e)
	case record.SettlementClaimed:
		return s.checkSettlementClaimed(e, actor)
	}
	return errNoAuditRule
}

// allowEffectEvent returns event if checkEffectEvent passes it.
func (a *Attempt) allowEffectEvent(actor protocol.Process, event record.Event) (record.Events, error) {
	if err := (State{Attempt: a}).checkEffectEvent(event, actor); err != nil {
		return nil, err
	}
	return record.Events{event}, nil
}

// GetEffect returns the attempt's request with that id, or nil.
func (a *Attempt) GetEffect(id protocol.RequestID) *Effect {
	return a.findEffect(func(e Effect) bool { return e.RequestID == id })
}

// FindEffectByExecutor returns the request that is assigned to executor, or nil.
func (a *Attempt) FindEffectByExecutor(executor protocol.Process) *Effect {
	return a.findEffect(func(e Effect) bool { return e.Executor == executor })
}

// FindUnresolvedEffect returns the request whose state is not resolved, or nil. An assignment has at most one.
func (a *Attempt) FindUnresolvedEffect() *Effect {
	return a.findEffect(func(e Effect) bool { return !e.State.Resolved() })
}

func (a *Attempt) findEffect(matches func(Effect) bool) *Effect {
	if i := slices.IndexFunc(a.Effects, matches); i >= 0 {
		return &a.Effects[i]
	}
	return nil
}

// FindService returns a request of any of the assignment's attempts.
func (a *Assignment) FindService(id protocol.RequestID) (protocol.Service, error) {
	if i := slices.IndexFunc(a.Services, func(s protocol.Service) bool { return s.RequestID == id }); i >= 0 {
		return a.Services[i], nil
	}
	return protocol.Service{}, protocol.Errorf(protocol.Missing, "assignment %s has no request %s", a.ID, id).WithNext(hint.ListServiceRequests)
}

// editEffect changes a request, and the assignment's copy of it.
func (d *draft) editEffect(id protocol.RequestID, edit func(*Effect)) {
	d.Attempt.Effects = slices.Clone(d.Attempt.Effects)
	effect, assignment := d.Attempt.GetEffect(id), d.editAssignment()
	edit(effect)
	assignment.Services = slices.Clone(assignment.Services)
	assignment.Services[slices.IndexFunc(assignment.Services, func(s protocol.Service) bool { return s.RequestID == id })] = effect.Service
}

// getExecutorPrincipal gives the executor role only to a process that one of target's requests is assigned to. target may be nil.
func getExecutorPrincipal(caller *Caller, target *Attempt) Principal {
	if target != nil && target.FindEffectByExecutor(caller.GetProcess()) != nil {
		return Principal{Caller: caller, Role: protocol.Executor}
	}
	return Principal{Caller: caller}
}

func newUnsettledError(s protocol.Service) error {
	refusal := protocol.Errorf(protocol.Conflict, "request %s of attempt %s, to %s, is %s", s.RequestID, s.AttemptID, s.Operation, s.State).WithReason(protocol.Unsettled)
	if s.Busy {
		return refusal.WithNext(hint.WaitForExecutor, s.RequestID, s.AttemptID)
	}
	return refusal.WithNext(hint.InspectTarget, s.AttemptID)
}

// isGoalPending reports whether the current candidate has not reached the attempt's goal yet.
func (a *Attempt) isGoalPending() bool {
	steps := a.Goal.Steps()
	if len(steps) == 0 {
		return a.Goal != ""
	}
	return !a.hasSucceededEffect(steps[len(steps)-1]) && !a.hasMergedPullRequest()
}

func (a *Attempt) hasMergedPullRequest() bool { return a.hasSucceededEffect(protocol.PullMerge) }

// hasSucceededEffect reports whether operation has succeeded for the current candidate, or for a merge of it that has passed its checks.
func (a *Attempt) hasSucceededEffect(operation string) bool {
	return a.findEffect(func(e Effect) bool {
		return e.State == protocol.ServiceSucceeded && e.Operation == operation && e.CandidateGeneration == a.GetCurrentCandidate().CandidateGeneration
	}) != nil
}

// getFinalWait returns the wait of an attempt whose scopes are closed and whose outcome is decided.
func (a *Attempt) getFinalWait() protocol.Wait {
	outcome, _ := a.deriveOutcome()
	switch effect := a.FindUnresolvedEffect(); {
	case effect != nil && effect.Busy:
		return protocol.WaitExecutor
	case effect != nil:
		return protocol.WaitSettlement
	case outcome.State == protocol.Succeeded && a.isGoalPending():
		return protocol.WaitEffect
	}
	return protocol.WaitFinish
}

func (a *Attempt) getPending() protocol.Pending {
	var pending protocol.Pending
	for _, event := range a.ListOpenQuestions() {
		pending.OpenQuestions = append(pending.OpenQuestions, event.EventID)
	}
	if effect := a.FindUnresolvedEffect(); effect != nil {
		pending.UnresolvedEffect = &effect.Service
	}
	return pending
}
