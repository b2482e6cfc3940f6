package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/linuxsec/crashpoint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// Request is a call whose sender the kernel has identified.
type Request struct {
	*protocol.Request
	Spec   *protocol.Spec
	Caller *ledger.Caller
}

// Mutation is a request with the ledger's rule for it.
type Mutation[Rep any] struct {
	Request
	// Assignment is set by operations that name no attempt. NewAttempt is the one that they create.
	Assignment protocol.AssignmentID
	NewAttempt protocol.AttemptID
	// NeedsAssignment gives Decide the assignment of an existing attempt too.
	NeedsAssignment bool
	// Tasks are those that Decide reads or changes.
	Tasks []protocol.TaskID
	// Cell, if the mutation reserves one, must be free.
	Cell record.Cell
	// NeedsNetwork is set if it opens a local check that needs the machine's network, which must then be free.
	// The scheduler offers one such check at a time, but a runner may still perform an earlier daemon's offer.
	NeedsNetwork bool
	// Decide runs under the engine's lock, so it must not wait. With no events nothing is journaled.
	Decide func(ledger.State, ledger.Principal) (record.Events, error)
	// Reply sees the state after the events. Without it the reply is the zero value.
	Reply func(ledger.State) Rep
	// Payloads are the blobs that the events name.
	Payloads []*journal.Payload
	// Purge has the stored blobs that the events redact.
	Purge []record.Blob
}

// Outcome is a durable reply.
type Outcome[Rep any] struct {
	Reply Rep
	protocol.Position
}

// decision is the result of the locked part of a mutation. It must not be used before position is durable.
type decision[Rep any] struct {
	Outcome[Rep]
	position pendingPosition
	err      error
}

// Mutate returns once the mutation is durable, or with the first reply if it is an exact retry.
func Mutate[Rep any](e *Engine, m *Mutation[Rep]) (Outcome[Rep], error) {
	return runMutation(e, m, false)
}

// DryRunMutation is Mutate without effect, so that a refusal or a replay need not wait for a large upload.
func DryRunMutation[Rep any](e *Engine, m *Mutation[Rep]) (Outcome[Rep], error) {
	return runMutation(e, m, true)
}

// MutateInternal makes one of the authority's own mutations, which no caller can request.
func (e *Engine) MutateInternal(operation string, id protocol.AttemptID, decide func(*ledger.Attempt) (record.Events, error), payloads ...*journal.Payload) error {
	_, err := Mutate(e, &Mutation[protocol.Empty]{
		Request:  Request{Request: &protocol.Request{Op: operation, AttemptID: id}},
		Decide:   func(state ledger.State, _ ledger.Principal) (record.Events, error) { return decide(state.Attempt) },
		Payloads: payloads,
	})
	return err
}

func runMutation[Rep any](e *Engine, m *Mutation[Rep], isDryRun bool) (Outcome[Rep], error) {
	input := digestInput(m.Request.Request)
	if !isDryRun {
		crashpoint.Reach("before", m.Op)
		defer crashpoint.Reach("after", m.Op)
	}
	d := decide(e, m, input, isDryRun)
	durable, err := d.position.wait()
	if err = cmp.Or(err, d.err); err != nil {
		return Outcome[Rep]{}, err
	}
	d.JournalCommit = protocol.Commit(durable.Commit.String())
	if !d.Replayed {
		return d.Outcome, nil
	}
	first, err := e.ReadRecord(uint64(durable.Seq))
	if err != nil {
		return Outcome[Rep]{}, err
	}
	if first.Input != input {
		return Outcome[Rep]{}, protocol.Errorf(protocol.Conflict, "mutation id %s was already used with other input, for %s", m.MutationID, first.Operation).
			WithReason(protocol.MutationReused).WithNext("to retry, repeat the request exactly, with its first expected generation; otherwise use a new id")
	}
	if d.Generation = first.Generation; len(first.Reply) > 0 {
		err = json.Unmarshal(first.Reply, &d.Reply)
	}
	return d.Outcome, err
}

func decide[Rep any](e *Engine, m *Mutation[Rep], input protocol.Digest, isDryRun bool) (d decision[Rep]) {
	e.mu.Lock()
	defer e.mu.Unlock()
	d.position = e.last
	attempt, principal, err := e.authorize(m.Request)
	if err != nil {
		return decision[Rep]{position: d.position, err: err}
	}
	before, assignment := ledger.State{Attempt: attempt.state}, m.Assignment
	if before.Attempt != nil {
		d.position, d.Generation, assignment = attempt.position, before.Attempt.Generation, before.Attempt.AssignmentID
	}
	// Clients' ids sort by time, so most need no search.
	if m.MutationID != "" && (before.Attempt == nil || m.MutationID <= before.Attempt.GreatestMutation) {
		first, err := e.findFirstReply(formatReplyKey(before.Attempt, assignment, m.MutationID))
		if err != nil || first.Seq != 0 {
			d.position, d.Replayed, d.err = first, true, err
			return d
		}
	}
	if before.Attempt == nil {
		if before.Assignment, d.err = e.loadAssignment(assignment); d.err == nil {
			d.err = e.checkAttemptIDUnused(m.NewAttempt)
		}
	} else if m.Caller != nil {
		d.err = before.Attempt.Admit(m.Spec, principal, m.ExpectedGeneration)
	}
	if d.err == nil && m.NeedsAssignment {
		d.position = e.last // Another attempt may have changed it.
		before.Assignment, d.err = e.loadAssignment(assignment)
	}
	if len(m.Tasks) > 0 {
		d.position = e.last
	}
	if d.err == nil {
		d.err = e.loadTasks(&before, m.Tasks)
	}
	var events record.Events
	if d.err == nil {
		events, d.err = m.Decide(before, principal)
	}
	if d.err == nil && m.Cell != "" {
		d.position, d.err = e.last, ledger.CheckCellFree(e.yieldActiveAttempts, m.Cell)
	}
	if d.err == nil && m.NeedsNetwork {
		d.position, d.err = e.last, ledger.CheckNetworkFree(e.yieldActiveAttempts)
	}
	if d.err != nil || isDryRun {
		return d
	}
	if len(events) == 0 {
		d.Reply = m.buildReply(before)
		return d
	}
	// The quota and the disk reserve are not checked for such an operation.
	if spec := protocol.FindOperation(m.Op); spec != nil && spec.Guard == protocol.NotJournaled {
		return decision[Rep]{err: fmt.Errorf("operation %s is marked NotJournaled, but produced the event %s", m.Op, record.GetEventName(events[0]))}
	}
	rec := &record.Record{
		Version: record.Version, Time: time.Now().UTC().Truncate(time.Microsecond), Mode: e.config.Mode, Operation: m.Op,
		AssignmentID: assignment, AttemptID: cmp.Or(m.AttemptID, m.NewAttempt), MutationID: m.MutationID, Input: input,
		Actor: e.getActor(m.Request, principal, before.Attempt), Events: events,
	}
	return commit(e, m, before, rec)
}

func commit[Rep any](e *Engine, m *Mutation[Rep], before ledger.State, rec *record.Record) (d decision[Rep]) {
	if before.Attempt != nil {
		rec.Previous = before.Attempt.LastSeq
		if ledger.NeedsAssignment(rec.Events) {
			if before.Assignment, d.err = e.loadAssignment(rec.AssignmentID); d.err != nil {
				return d
			}
		}
	}
	// The engine is the journal's only writer, so it knows the next number.
	after := ledger.Apply(before, rec, uint64(e.last.Seq)+1)
	if after.Attempt != nil {
		rec.Generation = after.Attempt.Generation
	}
	d.Reply, d.Generation = m.buildReply(after), rec.Generation
	if m.MutationID != "" && m.Reply != nil {
		if rec.Reply, d.err = json.Marshal(d.Reply); d.err != nil {
			return d
		}
	}
	data, err := rec.Encode()
	if err != nil {
		return decision[Rep]{err: fmt.Errorf("encode %s: %w", m.Op, err)}
	}
	summary := strings.TrimSpace(m.Op + " " + cmp.Or(string(rec.AttemptID), string(rec.AssignmentID)))
	entry := journal.Entry{Data: data, Summary: summary, Payloads: m.Payloads, Purge: make([]journal.ObjectID, len(m.Purge))}
	for i, blob := range m.Purge {
		if err := entry.Purge[i].UnmarshalText([]byte(blob.ID)); err != nil {
			return decision[Rep]{err: err}
		}
	}
	if d.position.Seq, d.position.ticket, err = e.journal.Append(entry); err != nil {
		// Clients retry during a halt, so an entry that the journal will never accept must not look like one.
		if errors.Is(err, journal.ErrHalted) || errors.Is(err, journal.ErrClosed) {
			err = NewHaltedError(err)
		}
		return decision[Rep]{err: err}
	}
	e.setState(before, after, rec, d.position)
	if e.scheduleFlush(flushDelay); e.recent.count == maxUnindexed {
		go e.flushInBackground(flushDelay)
	}
	if e.config.OnChange != nil && ledger.AffectsScheduling(rec.Events) {
		e.config.OnChange()
	}
	if before.Attempt != nil && after.Attempt.Outcome != before.Attempt.Outcome && after.Attempt.Outcome.State.Ended() {
		e.config.OnEnd(after.Attempt.Outcome.State)
	}
	return d
}

func (m *Mutation[Rep]) buildReply(state ledger.State) (reply Rep) {
	if m.Reply != nil {
		return m.Reply(state)
	}
	return reply
}

// checkAttemptIDUnused refuses the id of an attempt that exists.
func (e *Engine) checkAttemptIDUnused(id protocol.AttemptID) error {
	existing, err := e.loadAttempt(id)
	if err == nil && existing.state != nil {
		return protocol.Errorf(protocol.Conflict, "attempt %s already exists", id).WithNext("choose another id, or leave it out")
	}
	return err
}

func (e *Engine) findFirstReply(key string) (pendingPosition, error) {
	for _, changed := range [...]*changes{e.recent, e.writing} {
		if position, found := changed.replies[key]; found {
			return position, nil
		}
	}
	durable, err := e.index.GetReplyPosition(key)
	return pendingPosition{JournalPosition: durable}, err
}

// getActor returns the actor with the role that authorized the request. In local mode most callers have
// both operator roles, and only the process that reserved an attempt is its launcher.
func (e *Engine) getActor(request Request, principal ledger.Principal, attempt *ledger.Attempt) record.Actor {
	if request.Caller == nil {
		return e.config.Self
	}
	role := principal.Role & request.Spec.Roles
	if role.Has(protocol.Launcher) && role.Has(protocol.Supervisor) {
		role = protocol.Supervisor
		if attempt != nil && attempt.IsLaunchedBy(principal.GetProcess()) {
			role = protocol.Launcher
		}
	}
	if role.Has(protocol.Member) {
		role = protocol.Member
	}
	return principal.ToActor(role)
}

// digestInput covers all of a request that decides its effect. Parts count through their declared digests.
func digestInput(request *protocol.Request) protocol.Digest {
	if request.MutationID == "" {
		return protocol.Digest{}
	}
	input := append(append(make([]byte, 0, 256), request.Op...), 0)
	input = binary.BigEndian.AppendUint64(input, request.ExpectedGeneration)
	input = append(binary.BigEndian.AppendUint64(input, uint64(len(request.Body))), request.Body...)
	for _, part := range request.Parts {
		input = append(binary.BigEndian.AppendUint64(input, uint64(part.Bytes)), part.SHA256[:]...)
	}
	return sha256.Sum256(input)
}
