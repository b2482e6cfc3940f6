package ledger

import (
	"errors"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol/record"
)

// unlistedEvent is a type of event that the ledger has no case for.
type unlistedEvent struct{ record.Event }

// hasAuditRule reports whether checkEvent lists event's type. A rule that panics on the empty state exists too.
func hasAuditRule(event record.Event) (found bool) {
	defer func() { found = recover() != nil || found }()
	return !errors.Is(new(Audit).checkEvent(State{}, event, new(record.Record)), errNoAuditRule)
}

// hasApplyRule is hasAuditRule for applyEvent.
func hasApplyRule(event record.Event) (found bool) {
	defer func() {
		err, _ := recover().(error)
		found = !errors.Is(err, errNoApplyRule)
	}()
	new(draft).applyEvent(event)
	return true
}

func TestEveryEventTypeIsAppliedAndAudited(t *testing.T) {
	for _, event := range record.ListEventTypes() {
		name := record.GetEventName(event)
		if !hasApplyRule(event) {
			t.Errorf("%s has no case in draft.applyEvent", name)
		}
		if !hasAuditRule(event) {
			t.Errorf("%s has no case in Audit.checkEvent", name)
		}
		if strings.HasPrefix(name, "task_") && len(ListTaskIDs(record.Events{event})) == 0 {
			t.Errorf("%s is no record.TaskEvent", name)
		}
	}
	if hasApplyRule(unlistedEvent{}) || hasAuditRule(unlistedEvent{}) {
		t.Error("an event type with no rule is applied, or passes the audit")
	}
}
