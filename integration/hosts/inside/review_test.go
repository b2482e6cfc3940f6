package inside

import (
	"context"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/agent/scripted"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// revisingWorker writes a wrong answer, and the right one once a piece has the reviewer's findings.
// Its second candidate has a set-up script that fails, which the reviewing agent's scope must not run.
const revisingWorker = `if grep -rq "the answer is mis"spelled /tmp/pieces; then
	echo right >answer.txt; echo 'exit 9' >setup.sh
else
	echo wrnog >answer.txt
fi
succeed`

func TestRealAgentVetoesAndThenApprovesInAProtectedSlot(t *testing.T) {
	t.Chdir("/srv/repository")
	host := play.Hosts[0]
	preset, _ := host.Shipped(t)
	endpoint, err := scripted.Listen(preset.Endpoint.API, "127.0.0.1:0")
	inbed.Check(t, err)
	defer endpoint.Close()
	redirect(t, preset, endpoint.URL)
	inbed.Run(t, config.ShellWords("ace-deploy", "apply", "--project", "reviewed", "--worker", inbed.WorkerPath, "--review-agent", host.Agent,
		"--setup", "test ! -f setup.sh || sh setup.sh", "--ro-bind", "/opt/hosts", "--env", "PATH=/opt/hosts/bin:/usr/local/bin:/usr/bin",
		"--secret", preset.Credentials[0]+"=/etc/model-key", "--env", "NO_PROXY=none.test", "--allow-host", strings.TrimPrefix(endpoint.URL, "http://"))).
		Exits(0, "^check +project reviewed, agent: "+host.Agent+" "+host.Version)

	job := inbed.StartJobWith(t, "exec ace-assign --project reviewed run --retries 1", revisingWorker)
	ctx, cancel := context.WithTimeout(t.Context(), inbed.Timeout)
	defer cancel()
	defer func() {
		if t.Failed() {
			t.Log(&job.Output)
		}
	}()
	for _, review := range []struct{ answer, verdict, findings string }{
		{"wrnog", "rejected", "answer.txt:1: the answer is misspelled"}, {"right", "approved", ""},
	} {
		model := play.NewModel(ctx, t, endpoint)
		var pieces strings.Builder
		for _, text := range model.TakePieces(map[string]string{"task.md": revisingWorker + "\n"}) {
			pieces.WriteString(text)
		}
		play.Matches(t, pieces.String(), `^\+`+review.answer+"$")
		model.Call("read_file", play.Arguments{"path": "answer.txt"}, review.answer)
		model.Call("submit_review", play.Arguments{"verdict": review.verdict, "findings": review.findings}, "Submitted the verdict "+review.verdict)
		model.Stop()
	}
	status := job.Succeeds()
	inbed.Equal(t, "the target of the last check", status.ReviewScope.Check.Target, protocol.ByAgent)
	inbed.Equal(t, "the proof of its scope", status.ReviewScope.Proof, protocol.ProofCgroupEmpty)
	inbed.Run(t, "ace-assign --project reviewed show "+job.Attempt()).Exits(0, "review_rejected", "the answer is misspelled")
}
