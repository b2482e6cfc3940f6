package inside

import (
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// record is what these tests read of one in the journal.
type record struct {
	Mode      protocol.Mode `json:"mode"`
	Operation string        `json:"operation"`
	Actor     struct {
		Role     string  `json:"role"`
		UID      uint32  `json:"uid"`
		LoginUID *uint32 `json:"login_uid"`
	} `json:"actor"`
	Events []struct {
		Type string `json:"type"`
	} `json:"events"`
}

func journalGit() string {
	return as(installed.Authority.Account) + "env HOME=/ git -C " + installed.Project.JournalRepository + " "
}

// recordsOf reads an ended attempt's records with stock git.
func recordsOf(t *testing.T, attempt string) (records []*record) {
	t.Helper()
	var text string
	inbed.WaitUntil(t, "git sees the end of "+attempt, func() bool {
		text = inbed.Run(t, journalGit()+`grep -h -F '"attempt_id":"`+attempt+`"' ace/execution`).Stdout.String()
		return strings.Contains(text, `"attempt_ended"`)
	})
	for line := range strings.Lines(text) {
		records = append(records, inbed.Decode[record](t, line))
	}
	return records
}

func count(records []*record, event string) (n int) {
	for _, record := range records {
		for _, candidate := range record.Events {
			if candidate.Type == event {
				n++
			}
		}
	}
	return n
}

// checkActors requires that each record of a whole job names the account and the role that its step belongs to.
func checkActors(t *testing.T, records []*record) {
	type actor struct {
		role string
		uid  uint32
	}
	authority := actor{"authority", installed.Authority.UID}
	byLauncher, byWorker := actor{"launcher", launcher().UID}, actor{"worker", cell.Account.UID}
	want := map[string][]actor{
		"reserve_attempt": {byLauncher}, "record_child": {byLauncher}, "bind_child": {byLauncher}, "release_child": {byLauncher}, "open_check_scope": {byLauncher},
		"scope_parent_binding": {authority}, "scope_service_admission": {authority}, "scope_native_binding": {authority},
		"scope_closure": {authority}, "scope_reservation_release": {authority},
		"deliver_piece": {byWorker}, "ack_piece": {byWorker}, "begin_work": {byWorker}, "submit_candidate": {byWorker}, "submit_result": {byWorker},
		"report_exit":  {{"host", cell.Account.UID}, {"host", installed.Slots[0].Review.Account.UID}},
		"submit_tasks": {byLauncher}, "plan_checks": {authority}, "record_check_verdict": {authority}, "finish_task_attempt": {authority},
	}
	seen := map[string]bool{}
	for _, record := range records {
		seen[record.Operation] = true
		if got := (actor{record.Actor.Role, record.Actor.UID}); !slices.Contains(want[record.Operation], got) || record.Mode != protocol.Protected {
			t.Errorf("%s is by %v in %s mode, not by one of %v", record.Operation, got, record.Mode, want[record.Operation])
		}
	}
	for operation := range want {
		if !seen[operation] {
			t.Errorf("the journal has no %s", operation)
		}
	}
}
