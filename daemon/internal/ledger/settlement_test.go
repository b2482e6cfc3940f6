package ledger_test

import (
	"errors"
	"testing"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// effectFixture is an approved attempt of an earlier boot, whose one request the first executor has.
type effectFixture struct {
	*testing.T
	ledger.State
	binding protocol.ServiceBinding
}

var (
	requestRef = protocol.ServiceRef{RequestID: "req-1"}
	report     = record.Blob{ID: "log", Part: protocol.Part{Bytes: 1}}
)

func buildExecutor(pid int) ledger.Principal {
	return ledger.Principal{Caller: &ledger.Caller{Lineage: []protocol.Process{{PID: pid, StartedAt: "linux:boot:1"}}}, Role: protocol.Executor}
}

func newEffectFixture(t *testing.T) *effectFixture {
	candidate := protocol.Candidate{Head: "head", CandidateGeneration: 1}
	attempt := &ledger.Attempt{
		ID: "att-1", Outcome: protocol.Outcome{State: protocol.Running}, Gate: ledger.Gate{State: protocol.DeliveryRunning},
		Scopes:     []ledger.Scope{{ScopeStatus: protocol.ScopeStatus{Scope: protocol.WorkerScope, Sealed: true, Closed: true}}},
		Candidates: []ledger.Candidate{{}, {Head: candidate.Head, Result: &record.ResultSubmitted{Verdict: protocol.VerdictSucceeded}}},
		Reviews:    []ledger.Review{{ReviewAssigned: record.ReviewAssigned{ReviewID: "review-1", Candidate: candidate}, Verdict: protocol.Approved}},
	}
	attempt.Registration.TaskID = "task"
	d := &effectFixture{t, ledger.State{Assignment: &ledger.Assignment{}, Attempt: attempt},
		protocol.ServiceBinding{RequestID: requestRef.RequestID, AttemptID: attempt.ID, Operation: "deploy", Target: "live", Candidate: candidate}}
	d.applyEvents(d.RequestService(record.ServiceRequested{ServiceBinding: d.binding}, record.ServiceClaimed{ServiceRef: requestRef, Executor: buildExecutor(1).GetProcess()}, false))
	return d
}

func (d *effectFixture) applyEvents(events record.Events, err error) {
	d.Helper()
	if err != nil || len(events) == 0 {
		d.Fatalf("no events: %v", err)
	}
	d.State = ledger.Apply(d.State, &record.Record{Events: events}, 1)
}

func (d *effectFixture) expectRefusal(what string) func(record.Events, error) {
	return func(events record.Events, err error) {
		d.Helper()
		if err == nil {
			d.Errorf("%s gives %v", what, events)
		}
	}
}

func (d *effectFixture) completeService(pid int, state protocol.ServiceState, challenge protocol.Digest) (record.Events, error) {
	receipt := &protocol.ServiceReceipt{ServiceBinding: d.binding, State: state, Challenge: challenge, Log: report.Part}
	return d.Attempt.CompleteService(buildExecutor(pid), state == protocol.ServiceSettled, record.ServiceCompleted{ServiceRef: requestRef, Log: report}, receipt)
}

func (d *effectFixture) claimChallenge(pid int) protocol.Digest {
	d.Helper()
	d.applyEvents(d.Attempt.ClaimSettlement(buildExecutor(pid), requestRef, protocol.NewNonce()))
	return d.Attempt.GetEffect(requestRef.RequestID).Challenge
}

// requestInspection gives the request to the second executor.
func (d *effectFixture) requestInspection(uid uint32, role string) (record.Events, error) {
	claim := record.ServiceClaimed{ServiceRef: requestRef, Executor: buildExecutor(2).GetProcess(), UID: uid}
	return d.Attempt.RequestInspection(record.InspectionRequested{ServiceClaimed: claim, By: record.Actor{Role: role}, Conclusive: true})
}

func TestUncertainEffectIsSettledOnlyByAFreshChallengeThatAnOperatorAskedFor(t *testing.T) {
	d, none := newEffectFixture(t), protocol.Digest{}
	d.expectRefusal("a challenge before any outcome")(d.Attempt.ClaimSettlement(buildExecutor(1), requestRef, "nonce"))
	d.expectRefusal("another process's outcome")(d.completeService(2, protocol.ServiceSucceeded, none))
	d.binding.Target = "other"
	d.expectRefusal("a receipt for another target")(d.completeService(1, protocol.ServiceSucceeded, none))
	d.binding.Target = "live"
	d.applyEvents(d.completeService(1, protocol.ServiceUncertain, none))

	d.expectRefusal("a second outcome with no challenge")(d.completeService(1, protocol.ServiceSucceeded, none))
	unasked := d.claimChallenge(1)
	d.expectRefusal("a failed outcome after an uncertain one")(d.completeService(1, protocol.ServiceFailed, unasked))
	d.expectRefusal("a settlement that no operator requested")(d.completeService(1, protocol.ServiceSettled, unasked))
	d.applyEvents(d.Attempt.RecordExecutorExit(buildExecutor(1).GetProcess()))

	d.expectRefusal("a worker's conclusion")(d.requestInspection(0, "worker"))
	d.expectRefusal("another account's inspection")(d.requestInspection(7, "supervisor"))
	d.applyEvents(d.requestInspection(0, "supervisor"))
	d.expectRefusal("no challenge")(d.completeService(2, protocol.ServiceSettled, none))
	d.expectRefusal("the last executor's challenge")(d.completeService(2, protocol.ServiceSettled, unasked))
	replaced, fresh := d.claimChallenge(2), d.claimChallenge(2)
	d.expectRefusal("a replaced challenge")(d.completeService(2, protocol.ServiceSettled, replaced))
	d.applyEvents(d.completeService(2, protocol.ServiceSettled, fresh))
	d.expectRefusal("an outcome after the last")(d.completeService(2, protocol.ServiceSucceeded, fresh))
}

func TestNoAttemptEndsBeforeItsEffectIsResolved(t *testing.T) {
	for _, state := range []protocol.State{protocol.Running, protocol.Uncertain} {
		d := newEffectFixture(t)
		d.Attempt.Outcome.State = state
		d.applyEvents(d.Attempt.RecordExecutorExit(buildExecutor(1).GetProcess()))
		if _, err := d.Attempt.Finish(protocol.FinishRequest{}); !errors.Is(err, protocol.Unsettled) {
			t.Errorf("finish: %v", err)
		}
		if events, err := d.Attempt.EndAfterReboot(); len(events) > 0 || err != nil {
			t.Errorf("a reboot gives %v, %v", events, err)
		}
		d.applyEvents(d.requestInspection(0, "supervisor"))
		d.applyEvents(d.completeService(2, protocol.ServiceSucceeded, d.claimChallenge(2)))
		d.applyEvents(d.Attempt.EndAfterReboot())
	}
}

func TestAttemptThatMissedItsGoalDoesNotSucceed(t *testing.T) {
	d := newEffectFixture(t)
	d.Attempt.Goal = protocol.GoalMerge
	d.applyEvents(d.completeService(1, protocol.ServiceSucceeded, protocol.Digest{}))
	if d.applyEvents(d.Attempt.Finish(protocol.FinishRequest{})); d.Attempt.Outcome.Cause != protocol.NotDelivered {
		t.Errorf("it ended as %v", d.Attempt.Outcome)
	}
}

func TestAnotherReceiverDoesNotRepeatAnEffect(t *testing.T) {
	d := newEffectFixture(t)
	again := d.binding
	again.RequestID = "req-2"
	if earlier, err := d.Assignment.FindRepeatedRequest(again); err != nil || earlier == nil {
		t.Errorf("the same receiver gives %v and %v, not the first request", earlier, err)
	}
	again.Receiver = "other"
	if _, err := d.Assignment.FindRepeatedRequest(again); !errors.Is(err, protocol.Conflict) {
		t.Errorf("another receiver gives %v, not a conflict", err)
	}
}

func TestInspectionCountsAgainstQuotaOnlyIfAWorkerRequestedIt(t *testing.T) {
	for role, expectedCharge := range map[string]bool{"worker": true, "supervisor": false} {
		d := newEffectFixture(t)
		d.applyEvents(d.Attempt.RecordExecutorExit(buildExecutor(1).GetProcess()))
		d.applyEvents(d.Attempt.RequestInspection(record.InspectionRequested{ServiceClaimed: record.ServiceClaimed{ServiceRef: requestRef}, By: record.Actor{Role: role}}))
		if charged := d.Attempt.UsedBytes > 0; charged != expectedCharge {
			t.Errorf("an inspection for the role %s counted for %d bytes", role, d.Attempt.UsedBytes)
		}
	}
}
