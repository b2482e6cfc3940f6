package ledger

import (
	"fmt"
	"testing"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func buildAttemptInCell(cell record.Cell) *Attempt {
	return &Attempt{Scopes: []Scope{{ScopeStatus: protocol.ScopeStatus{Scope: protocol.WorkerScope}, Cell: cell}}}
}

func TestDenialsAreDeduplicatedAndLimited(t *testing.T) {
	state, recorded := State{Attempt: buildAttemptInCell("one")}, record.Events{}
	for i := range 4 * protocol.MaxDenials {
		events, err := state.Attempt.RecordDenial(Principal{Scope: protocol.WorkerScope}, record.Blob{Part: protocol.Part{SHA256: protocol.Sum(fmt.Append(nil, i/2))}})
		if err != nil || len(events) > 0 && i%2 == 1 {
			t.Fatalf("a repeated denial gave %v, %v", events, err)
		}
		state, recorded = Apply(state, &record.Record{Events: events}, 1), append(recorded, events...)
	}
	if len(recorded) != protocol.MaxDenials || !recorded[len(recorded)-1].(record.ConnectionDenied).Last || recorded[0].(record.ConnectionDenied).Last {
		t.Errorf("recorded %v", recorded)
	}
}

func TestConnectionsAreDeduplicatedAndLimitedApartFromDenials(t *testing.T) {
	state, recorded, host := State{Attempt: buildAttemptInCell("")}, record.Events{}, Principal{Scope: protocol.WorkerScope}
	buildText := func(number int) record.Blob {
		return record.Blob{Part: protocol.Part{SHA256: protocol.Sum(fmt.Append(nil, number))}}
	}
	for i := range 4 * protocol.MaxContactedHosts {
		events, err := state.Attempt.RecordConnection(host, buildText(i/2))
		if err != nil || len(events) > 0 && i%2 == 1 {
			t.Fatalf("a repeated destination gave %v, %v", events, err)
		}
		state, recorded = Apply(state, &record.Record{Events: events}, 1), append(recorded, events...)
	}
	if len(recorded) != protocol.MaxContactedHosts || !recorded[len(recorded)-1].(record.ConnectionOpened).Last || recorded[0].(record.ConnectionOpened).Last {
		t.Errorf("recorded %v", recorded)
	}
	if events, err := state.Attempt.RecordDenial(host, buildText(0)); len(events) != 1 {
		t.Errorf("a denial gave %v, %v, expected one event", events, err)
	}
}

func TestProxyHasARoleOnlyInTheScopeThatHoldsItsCell(t *testing.T) {
	proxy, ended := &Caller{Roles: protocol.Proxy, Cell: "one"}, buildAttemptInCell("one")
	ended.Scopes[0].Proof = protocol.ProofCgroupEmpty
	for target, expected := range map[*Attempt]protocol.Role{buildAttemptInCell("one"): protocol.Proxy, buildAttemptInCell("two"): 0, ended: 0} {
		if actual := GetProtectedPrincipal(proxy, nil, target).Role; actual != expected {
			t.Errorf("in %+v it has the role %s, not %s", target.Scopes[0], actual, expected)
		}
	}
}
