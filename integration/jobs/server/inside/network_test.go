package inside

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// denials returns what ace-assign show says of them.
func denials(t *testing.T, attempt string) (details []string) {
	for line := range strings.Lines(inbed.Must(t, inbed.Assign+"show "+attempt)) {
		if _, detail, found := strings.Cut(line, "connection_denied"); found {
			details = append(details, strings.TrimSpace(detail))
		}
	}
	return details
}

func TestEightSlotsReachTheModelAndTheMirrorAtOnce(t *testing.T) {
	var jobs []inbed.Job
	for n := range slots {
		jobs = append(jobs, inbed.StartJob(t, fmt.Sprintf(`fetch https://api.test/ask; try other 'fetch http://other%d.test/'
			pause; fetch http://mirror.test/package; succeed`, n)))
	}
	for _, job := range jobs {
		job.Paused()
	}
	used := map[string]bool{}
	for _, job := range jobs {
		job.Resume()
	}
	for n, job := range jobs {
		used[job.Succeeds().Mapping] = true
		job.Exits(0, "^the model answers$", "^the mirror serves$")
		inbed.Equal(t, "what is shown as denied", strings.Join(denials(t, job.Attempt()), "\n"), fmt.Sprintf("worker: other%d.test:80 is not listed", n))
	}
	inbed.Equal(t, "the number of slots used", len(used), slots)
}

func TestWorkerReachesNothingElse(t *testing.T) {
	job := inbed.StartJob(t, `
		try name 'fetch http://intranet.test/'
		try tunnel 'fetch https://intranet.test:80/'
		try port 'fetch http://mirror.test:8080/'
		try redirect 'fetch http://mirror.test/moved'
		try direct 'no_proxy=* NO_PROXY=* fetch http://mirror.test/package'
		try git 'git ls-remote http://intranet.test/repository'`).RunsItsTask()
	job.Exits(1, "^name: failed$", "^tunnel: failed$", "^port: failed$", "^redirect: failed$", "connection refused\ndirect: failed$",
		"intranet.test:80 is not listed.* --allow-host$", "^Allowed here: .*mirror.test:80", "^remote: ace-proxy: intranet.test:80 is not listed")
	inbed.Equal(t, "what is shown as denied", strings.Join(denials(t, job.Attempt()), "\n"),
		"worker: intranet.test:80 is not listed\nworker: mirror.test:8080 is not listed")
	inbed.Equal(t, "connections to other servers", intruders.Load(), 0)

	events := inbed.Must(t, inbed.Assign+"authority status >/dev/null; git -c safe.directory='*' -C /var/lib/ace/web/journal.git grep -h connection_denied ace/execution")
	if !strings.Contains(events, `"role":"proxy"`) || strings.Contains(events, "intranet") {
		t.Errorf("the events must name the proxy, and hold none of the worker's words:\n%s", events)
	}
}

func TestListedNameThatLeadsToAnUnlistedLocalAddressIsRefused(t *testing.T) {
	inbed.Undo(t, "sed -i 's/127.0.0.4 mirror/127.0.0.3 mirror/' /etc/hosts")
	inbed.Must(t, "sed -i 's/127.0.0.3 mirror/127.0.0.4 mirror/' /etc/hosts")
	const why = "mirror.test:80 leads to 127.0.0.4:80, which is neither public nor listed"
	job := inbed.StartJob(t, "try plain 'fetch http://mirror.test/package'; try tunnel 'fetch https://mirror.test:80/'").RunsItsTask()
	job.Exits(1, why, "^plain: failed$", "Forbidden\ntunnel: failed$")
	inbed.Equal(t, "what is shown as denied", strings.Join(denials(t, job.Attempt()), "\n"), "worker: "+why)
	inbed.Equal(t, "connections to other servers", intruders.Load(), 0)
	inbed.Run(t, inbed.Assign+"doctor").Exits(3, "UNMET +web: proxy, --allow-host mirror.test:80", "add --allow-host 127.0.0.4:80")
}

func TestReviewHasAListOfItsOwn(t *testing.T) {
	job := inbed.StartJob(t, "echo 'fetch http://mirror.test/package && ! fetch https://api.test/ask http://api.test:443/' >review.sh; succeed")
	review := job.Succeeds().Review.ReviewID
	job.Exits(0, "^the mirror serves$", "api.test:443 is not listed.* --review-allow-host$")
	inbed.Equal(t, "what is shown as denied", strings.Join(denials(t, job.Attempt()), "\n"), string(review)+": api.test:443 is not listed")
}

func TestWorkerCannotFillTheJournalWithDenials(t *testing.T) {
	job := inbed.StartJob(t, "fetch $(seq -f http://host%g.test/ 200) | grep -c 'is not listed'").RunsItsTask()
	job.Says("^200$")
	shown := denials(t, job.Attempt())
	if len(shown) != protocol.MaxDenials || !strings.Contains(shown[len(shown)-1], "no later one is recorded") {
		t.Errorf("%d denials are shown:\n%s", len(shown), strings.Join(shown, "\n"))
	}
}

func TestSecretInADeniedNameIsNotRecorded(t *testing.T) {
	job := inbed.StartJob(t, `try leak 'fetch http://$(cat $CREDENTIALS_DIRECTORY/api-key).test/'`).RunsItsTask()
	if shown := denials(t, job.Attempt()); len(shown) != 1 || strings.Contains(shown[0], secret) {
		t.Errorf("shown as denied: %q", shown)
	}
}

func TestProxyAndItsTunnelsEndWithTheAttempt(t *testing.T) {
	job := inbed.StartJob(t, "fetch https://api.test/stream")
	job.Says("^the model thinks$")
	inbed.Equal(t, "the proxy's account", inbed.Must(t, "ps -o user:32= -C ace-proxy"), "ace-web-proxy")
	inbed.Must(t, inbed.Assign+"terminate "+job.Attempt())
	job.Ends(1, protocol.Stopped, protocol.Terminated)
	inbed.Equal(t, "what is left of it", inbed.Must(t, "! pgrep -u ace-web-proxy; systemctl list-units --plain --no-legend --state=active,activating,deactivating 'ace-web-*-proxy.*'"), "")
	select {
	case <-streamEnded:
	case <-time.After(inbed.Timeout):
		t.Error("the model API still has its client")
	}
}

func TestSlotWhoseProxyWasChangedLaunchesNothing(t *testing.T) {
	const dropIns = "/etc/systemd/system/ace-web-worker1-proxy.service.d"
	inbed.Undo(t, "rm -r "+dropIns+"; systemctl daemon-reload")
	inbed.Must(t, "mkdir "+dropIns+`; printf '[Service]\nUser=0\n' >`+dropIns+"/root.conf; systemctl daemon-reload")
	inbed.StartJobWith(t, "exec ace-assign run --mapping web-1", "true").Exits(3, "ace-web-worker1-proxy.service").NeverSays("the worker runs")
	inbed.Run(t, inbed.Assign+"doctor").Exits(3, `ace-web-worker1-proxy.service: User is "0"`)
}
