package hosts

import (
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/protocol"
)

// disappoint submits work that the review rejects.
func disappoint(m *play.Model) {
	m.TakePieces(nil)
	m.Shell("echo hasty | tee draft.txt", "hasty")
	m.Submit("succeeded", "Submitted")
	m.Stop()
}

// makeAmends finishes in a retry, which must have the earlier work and be told why it failed.
func makeAmends(t *testing.T, m *play.Model, cause protocol.Cause) {
	play.Matches(t, m.TakePieces(nil)["retry/previous-attempt.md"], "ended as failed \\("+string(cause))
	m.Shell("cat draft.txt; "+play.Work, "hasty.*"+play.Worked)
	m.Submit("succeeded", "Submitted")
	m.Stop()
}

func TestRetriesStartTheAgentAgain(t *testing.T) {
	u := withMeasuredStandIn(t, "")
	job, m := u.start(u.runArgs("--retries", "1")...)
	disappoint(m)
	makeAmends(t, m, protocol.ReviewRejected)
	status := ended(t, job.Wait(), protocol.Succeeded, "")
	equal(t, "the candidate's files", u.changed(string(status.AttemptID)), []string{"answer.txt", "draft.txt"})
}

func TestAgentWorksInTheWorkdir(t *testing.T) {
	u := withMeasuredStandIn(t, "")
	job, m := u.start(u.runArgs("--workdir", "docs")...)
	m.TakePieces(nil)
	m.Shell(play.Work, play.Worked)
	m.Submit("succeeded", "Submitted")
	m.Stop()
	status := ended(t, job.Wait(), protocol.Succeeded, "")
	equal(t, "the candidate's files", u.changed(string(status.AttemptID)), []string{"docs/answer.txt"})
}

func TestRetryKeepsTheAgentAndLeavesItsSettingsOutOfTheWork(t *testing.T) {
	for name, prepare := range map[string]string{
		"none of its own": "true",
		"committed":       `mkdir .standin; echo '{"ours": 1}' >.standin/settings.json; git add -A; git commit -qm Settings`,
	} {
		t.Run(name, func(t *testing.T) {
			u := withMeasuredStandIn(t, "")
			u.Shell(prepare)
			job, m := u.start(u.runArgs()...)
			m.TakePieces(nil)
			m.Shell("echo hasty | tee draft.txt", "hasty")
			m.Stop()
			first := ended(t, job.Wait(), protocol.Failed, protocol.NoResult)
			equal(t, "the snapshot's files", u.changed("--snapshot", string(first.AttemptID)), []string{"draft.txt"})

			job, m = u.start("ace-assign", "retry", "--json", string(first.AttemptID))
			makeAmends(t, m, protocol.NoResult)
			second := ended(t, job.Wait(), protocol.Succeeded, "")
			equal(t, "the limits", second.Host, first.Host)
			equal(t, "the candidate's files", u.changed(string(second.AttemptID)), []string{"answer.txt", "draft.txt"})
		})
	}
}

func TestQueuedTasksRunTheAgent(t *testing.T) {
	u := withMeasuredStandIn(t, "")
	u.Output(u.runArgs("--task", "docs/style.md", "--detach", "--jobs", "1", "--retries", "1")...)
	wait, m := u.start("ace-assign", "queue", "wait")
	disappoint(m)
	makeAmends(t, m, protocol.ReviewRejected)
	m.Finish()
	u.Succeeded(wait.Wait(), []string{"queue", "wait"})

	var list struct {
		Attempts []protocol.Summary `json:"attempts"`
	}
	u.Check(json.Unmarshal([]byte(u.Output("ace-assign", "status", "--json")), &list))
	states := map[protocol.State]int{}
	for _, attempt := range list.Attempts {
		states[attempt.State]++
	}
	equal(t, "the attempts", states, map[protocol.State]int{protocol.Succeeded: 2, protocol.Failed: 1})
}
