package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// View is an attempt as of one durable commit, with the caller's roles in it.
type View struct {
	// Attempt is nil for an operation that names none.
	Attempt   *ledger.Attempt
	Principal ledger.Principal
	protocol.Position
}

// authorize finds the request's attempt and checks the caller's role against it. The caller holds mu.
func (e *Engine) authorize(request Request) (*cachedAttempt, ledger.Principal, error) {
	attempt, err := e.loadAttempt(request.AttemptID)
	if err != nil {
		return nil, ledger.Principal{}, err
	}
	var principal ledger.Principal
	if request.Caller != nil {
		principal = e.config.GetPrincipal(request.Caller, e.getBindings, attempt.state)
		// Only an operator learns whether an attempt exists.
		if unknown := request.AttemptID != "" && attempt.state == nil; !unknown || !principal.Role.Has(protocol.Readers) {
			err = ledger.Authorize(request.Spec, principal)
		}
	}
	switch {
	case err != nil || request.AttemptID == "":
	case attempt.state == nil:
		err = protocol.Errorf(protocol.Missing, "there is no attempt %s", request.AttemptID).WithNext("ace-assign status lists them")
	case request.AssignmentID != "" && request.AssignmentID != attempt.state.AssignmentID:
		err = protocol.Errorf(protocol.Conflict, "attempt %s belongs to assignment %s, not to %.140q", request.AttemptID, attempt.state.AssignmentID, request.AssignmentID).
			WithNext("correct the assignment or leave it out")
	case request.Mapping != "" && request.Mapping != attempt.state.Mapping:
		err = protocol.Errorf(protocol.Conflict, "attempt %s does not belong to mapping %.140q", request.AttemptID, request.Mapping).
			WithNext("correct the mapping, or use --project")
	}
	return attempt, principal, err
}

// GetView authorizes a request and returns its attempt.
func (e *Engine) GetView(request Request) (View, error) {
	return e.Await(context.Background(), request, nil)
}

// Await is GetView, once ready returns true or the attempt has ended.
// If ctx ends first, it returns the latest view and ctx's error.
func (e *Engine) Await(ctx context.Context, request Request, ready func(View) bool) (View, error) {
	for {
		view, changed, err := e.readView(request, ready != nil)
		if err != nil || ready == nil || ready(view) || view.Attempt.Outcome.State.Ended() {
			return view, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return view, ctx.Err()
		}
	}
}

func (e *Engine) readView(request Request, watch bool) (View, <-chan struct{}, error) {
	e.mu.Lock()
	attempt, principal, err := e.authorize(request)
	current := cachedAttempt{position: e.last}
	if err == nil && attempt.state != nil {
		if watch && attempt.changed == nil {
			attempt.changed = make(chan struct{})
		}
		current = *attempt
	}
	e.mu.Unlock()

	position, waitErr := current.position.wait()
	if request.Spec == protocol.AuthorityStatus.Spec || request.Spec == protocol.AuthorityStop.Spec || request.Spec == protocol.RebuildIndex.Spec {
		waitErr = nil // These must work on a journal that has halted.
	}
	view := View{Attempt: current.state, Principal: principal}
	if position.Seq != 0 {
		view.JournalCommit = protocol.Commit(position.Commit.String())
	}
	if current.state != nil {
		view.Generation = current.state.Generation
	}
	return view, current.changed, cmp.Or(waitErr, err)
}

// AwaitRecord returns the last durable sequence number, once that is past after or ctx has ended.
func (e *Engine) AwaitRecord(ctx context.Context, after uint64) (uint64, error) {
	for {
		e.mu.Lock()
		if e.advanced == nil {
			e.advanced = make(chan struct{})
		}
		last, advanced := e.last, e.advanced
		e.mu.Unlock()
		if uint64(last.Seq) > after || ctx.Err() != nil {
			_, err := last.wait()
			return uint64(last.Seq), err
		}
		select {
		case <-advanced:
		case <-ctx.Done():
		}
	}
}

// NewInternalRequest returns a request of the authority itself, which may read any attempt.
func NewInternalRequest(id protocol.AttemptID) Request {
	return Request{Request: &protocol.Request{AttemptID: id}}
}

// GetAssignment returns an assignment's durable state.
func (e *Engine) GetAssignment(id protocol.AssignmentID) (*ledger.Assignment, error) {
	e.mu.Lock()
	assignment, err := e.loadAssignment(id)
	position := e.last
	e.mu.Unlock()
	if _, waitErr := position.wait(); waitErr != nil || err != nil {
		return nil, cmp.Or(waitErr, err)
	}
	if assignment == nil {
		return nil, ledger.NewMissingAssignmentError(id)
	}
	return assignment, nil
}

// ListActiveAttempts returns the attempts of which a process may still run.
func (e *Engine) ListActiveAttempts() []*ledger.Attempt {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(e.yieldActiveAttempts)
}

// yieldActiveAttempts is an iter.Seq. The caller holds mu.
func (e *Engine) yieldActiveAttempts(yield func(*ledger.Attempt) bool) {
	for _, attempt := range e.attempts {
		if attempt.state.IsActive() && !yield(attempt.state) {
			return
		}
	}
}

// IsInScope reports whether a process is in the scope of any attempt.
func (e *Engine) IsInScope(process *ledger.Caller) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(ledger.FindBindings(process, e.getBindings), func(b ledger.Binding) bool { return b.Scope != "" })
}

// ReadRecord reads one durable mutation.
func (e *Engine) ReadRecord(seq uint64) (*record.Record, error) {
	data, err := e.journal.Read(journal.Seq(seq))
	if err != nil {
		return nil, protocol.Errorf(protocol.EvidenceUnavailable, "read record %d: %v", seq, err).WithNext("run ace-assign journal verify")
	}
	return record.Parse(data)
}

// ToBlob returns the Blob that identifies payload in an event.
func ToBlob(payload *journal.Payload) record.Blob {
	return record.Blob{ID: payload.ID.String(), Part: protocol.Part{Bytes: payload.Size, SHA256: payload.SHA256}}
}
