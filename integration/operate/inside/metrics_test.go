package inside

import (
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
)

// serves waits until the page at path matches.
func serves(t *testing.T, path, pattern string) {
	t.Helper()
	inbed.WaitUntil(t, path+" has "+pattern, func() bool {
		response, err := http.Get("http://127.0.0.1:9472" + path)
		inbed.Check(t, err)
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return regexp.MustCompile("(?m)" + pattern).Match(page)
	})
}

func TestAScrapeStartsTheDaemonAndShowsSlotsAndDrift(t *testing.T) {
	inbed.Must(t, "systemctl stop ace-web-runner.service ace-web-authority.service")
	serves(t, "/readyz", "^ok$")
	serves(t, "/metrics", "^ace_runners 0$")
	inbed.Must(t, "systemctl start ace-web-runner.service")
	job := inbed.StartJob(t, "pause; succeed").Paused()
	serves(t, "/metrics", `^ace_slots{state="held"} 1$`)
	serves(t, "/metrics", "^ace_runners 1$")
	inbed.Run(t, inbed.Assign+"status").Exits(0, "^web-1 +"+job.Attempt(), "^web-2 +free")
	inbed.Run(t, inbed.Assign+"logs "+job.Attempt()).Exits(0, "^paused$")
	job.Resume().Succeeds()
	inbed.Run(t, "ace-assign status").Exits(0, "add --project NAME")

	inbed.Undo(t, "ace-deploy apply")
	inbed.Must(t, "echo >>/etc/ace/execution-slots/web-2/worker.sh")
	serves(t, "/metrics", "^ace_policy_drift 1$")
	serves(t, "/readyz", "run ace-assign doctor")
	serves(t, "/livez", "^ok$")
}
