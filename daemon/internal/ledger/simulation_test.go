package ledger_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// simulation drives one attempt as the engine does, and checks the invariants after each decision.
type simulation struct {
	t       *rapid.T
	state   ledger.State
	replica *replica
	// audit must accept whatever the rules decide.
	audit ledger.Audit
	// history has every event in order. Invariants are checked against it, not against the state that it gives.
	history record.Events
	// snapshots has every earlier state, with its encoding at the time.
	snapshots []stateSnapshot
	// nonces has every nonce that was delivered.
	nonces []string
}

type stateSnapshot struct {
	state   ledger.State
	encoded []byte
}

func (sim *simulation) takeSnapshot(state ledger.State) stateSnapshot {
	encoded, err := protocol.Encode(state)
	if err != nil {
		sim.t.Fatal(err)
	}
	return stateSnapshot{state, encoded}
}

func (sim *simulation) requireUnchanged(what string, states ...stateSnapshot) {
	for _, earlier := range states {
		if !bytes.Equal(sim.takeSnapshot(earlier.state).encoded, earlier.encoded) {
			sim.t.Fatalf("%s changed an earlier state", what)
		}
	}
}

// decide applies what rule decides. spec is nil for the authority's own.
func (sim *simulation) decide(spec *protocol.Spec, principal ledger.Principal, rule func(*ledger.Attempt) (record.Events, error)) {
	attempt := sim.state.Attempt
	if spec != nil && attempt.Admit(spec, principal, attempt.Generation) != nil {
		return
	}
	events, err := rule(attempt)
	sim.requireUnchanged("deciding", sim.snapshots[len(sim.snapshots)-1])
	if _, typed := errors.AsType[*protocol.Error](err); err != nil && (!typed || len(events) > 0) {
		sim.t.Fatalf("a refusal is untyped, or has events: %v, %v", err, events)
	}
	if len(events) > 0 {
		sim.apply(events)
	}
}

func (sim *simulation) apply(events record.Events) {
	rec := &record.Record{Version: record.Version, Time: time.Unix(int64(len(sim.snapshots)), 0).UTC(), AssignmentID: assignmentID, AttemptID: attemptID, Events: events}
	rec.Actor.Process = launcher.GetProcess()
	before := sim.state
	if before.Attempt != nil {
		rec.Previous = before.Attempt.LastSeq
	}
	if before.Attempt != nil && !ledger.NeedsAssignment(events) {
		before.Assignment = nil
	}
	after := ledger.Apply(before, rec, sim.replica.records+1)
	if sim.state.Attempt = after.Attempt; after.Assignment != nil {
		sim.state.Assignment = after.Assignment
	}
	sim.snapshots = append(sim.snapshots, sim.takeSnapshot(sim.state))
	if after.Attempt == nil {
		rec.AttemptID = ""
	} else {
		rec.Generation = after.Attempt.Generation
	}
	if err := sim.audit.CheckRecord(rec); err != nil {
		sim.t.Fatalf("the audit refuses %+v: %v", events, err)
	}

	line, err := rec.Encode()
	if err == nil {
		_, err = sim.replica.replay(line)
	}
	if replayed := (ledger.State{Assignment: sim.replica.assignments[assignmentID], Attempt: sim.replica.attempts[attemptID]}); err != nil || !reflect.DeepEqual(replayed, sim.state) {
		sim.t.Fatalf("%sreplays to another state: %v", line, err)
	}
	for _, event := range events {
		sim.t.Logf("%s %s", record.GetEventName(event), ledger.DescribeEvent(event))
		if violation := findViolation(sim.history, event); violation != "" {
			sim.t.Fatalf("%s: %s", record.GetEventName(event), violation)
		}
		sim.history = append(sim.history, event)
	}
}

// findLastEvent returns the latest event of a type that match accepts, and its position or -1.
func findLastEvent[E record.Event](history record.Events, match ...func(E) bool) (event E, position int) {
	for i, candidate := range slices.Backward(history) {
		if e, is := candidate.(E); is && (len(match) == 0 || match[0](e)) {
			return e, i
		}
	}
	return event, -1
}

// listEvents returns the events of a type.
func listEvents[E record.Event](history record.Events) (events []E) {
	for _, candidate := range history {
		if e, is := candidate.(E); is {
			events = append(events, e)
		}
	}
	return events
}
