package ledger

import (
	"cmp"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyAttemptReserved(e record.AttemptReserved) {
	d.Attempt = &Attempt{
		ID: d.record.AttemptID, AssignmentID: d.record.AssignmentID, AttemptReserved: e, CreatedAt: d.record.Time,
		StartedBy:  d.record.Actor.GetPersonUID(),
		Outcome:    protocol.Outcome{State: protocol.Reserved},
		Gate:       Gate{Revisions: []record.Revision{e.Registration.Manifest}, Pieces: e.Registration.Manifest.Pieces},
		Candidates: []Candidate{{Head: e.BaseHead}},
	}
	if e.Task.ID != "" {
		d.Attempt.StartedBy = e.Task.Submitter
	}
	assignment := d.editAssignment()
	assignment.Claims = appendCopy(assignment.Claims, Claim{d.Attempt.ID, e.Step})
}

// ReserveAttempt returns the events that create an attempt of assignment, which is nil if it is unknown.
// request has the chosen slot's mapping and adapter.
func ReserveAttempt(assignment *Assignment, principal Principal, request protocol.ReserveRequest, command record.Command, workerActor string, origin Origin) (record.Events, error) {
	if err := CheckDefinition(assignment, request); err != nil {
		return nil, err
	}
	if compiled := assignment.CompiledContext; compiled != nil && compiled.BaseHead != request.BaseHead {
		return nil, newCompiledBaseError(assignment.ID, compiled.BaseHead, request.BaseHead)
	}
	return buildReservation(assignment, assignment.Registration, principal, request, command, workerActor, origin, record.TaskLink{})
}

func newCompiledBaseError(id protocol.AssignmentID, compiledAt, base protocol.Commit) error {
	return protocol.Errorf(protocol.Conflict, "the context of assignment %s was compiled at %s, not at %s", id, compiledAt.Short(), base.Short()).
		WithNext(hint.RecompileContext, compiledAt.Short())
}

func buildReservation(assignment *Assignment, registration record.Registration, principal Principal, request protocol.ReserveRequest, command record.Command, workerActor string, origin Origin, task record.TaskLink) (record.Events, error) {
	if err := cmp.Or(assignment.checkStepFree(request.Step), checkConfinement(task, command)); err != nil {
		return nil, err
	}
	start, err := origin.getStartCommit(request)
	if err != nil {
		return nil, err
	}
	return record.Events{
		record.AttemptReserved{
			Registration: registration, Step: request.Step, BaseHead: request.BaseHead,
			Adapter: request.Adapter, Host: request.Host, WorkerActor: workerActor, Launcher: principal.GetProcess(), Mapping: request.Mapping,
			Terms: origin.Terms, RetryOf: request.From, Goal: request.Goal, Task: task,
		},
		record.ContextOpened{Context: formatContextID(1)},
		record.ScopeReserved{Scope: protocol.WorkerScope, Head: start, Command: command},
	}, nil
}

// Origin has the inputs of a new attempt that the handler loads: its terms and its predecessor.
type Origin struct {
	Terms *record.Blob
	// From is the attempt whose work it continues, or nil.
	From *Attempt
	// start is Task.Start.
	start protocol.Commit
}

// getStartCommit returns the commit that the worker's checkout begins at. The base stays
// the first attempt's, so that every check covers all the work since.
func (o Origin) getStartCommit(request protocol.ReserveRequest) (protocol.Commit, error) {
	if o.From == nil {
		return request.BaseHead, nil
	}
	if o.start != "" {
		return o.start, o.From.CheckContinuable(request.AssignmentID, o.From.BaseHead)
	}
	return o.From.GetLatestCommit(), o.From.CheckContinuable(request.AssignmentID, request.BaseHead)
}

// CheckContinuable refuses to continue the attempt's work in a new attempt of assignment at base.
func (a *Attempt) CheckContinuable(assignment protocol.AssignmentID, base protocol.Commit) error {
	switch {
	case a.Task.IsMergeCheck:
		return protocol.Errorf(protocol.Conflict, "attempt %s has checked a merge, and has no work to continue", a.ID).WithNext("name the task that was to be merged")
	case a.AssignmentID != assignment || a.BaseHead != base:
		return protocol.Errorf(protocol.Conflict, "attempt %s has another assignment or base", a.ID).WithNext(hint.UseRetry)
	case a.Outcome.State == protocol.Uncertain:
		return protocol.Errorf(protocol.Conflict, "attempt %s is uncertain: its processes may still run, so it keeps its step until the next boot", a.ID).WithNext(hint.ResubmitTask)
	case a.IsActive():
		return protocol.Errorf(protocol.Conflict, "attempt %s is %s, and its work may still change", a.ID, a.Outcome.State).WithNext("reject or terminate it first")
	}
	return a.CheckNotRedacted(a.GetLatestCommit())
}
