package inside

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
)

func TestTheRecordIsMirroredToARemoteThatForbidsRewrites(t *testing.T) {
	inbed.Must(t, `git init -q --bare /srv/mirror.git; cd /srv/mirror.git
		git config receive.denyNonFastForwards true; git config receive.denyDeletes true; git config http.receivepack true`)
	backend := &cgi.Handler{Path: inbed.Must(t, "git --exec-path") + "/git-http-backend", Env: []string{"GIT_PROJECT_ROOT=/srv", "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "made-up" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	inbed.Must(t, "umask 077; echo http://ace:made-up@"+server.Listener.Addr().String()+" >/etc/mirror-login")
	inbed.Run(t, "ace-deploy plan --project web --mirror https://ace:made-up@example.invalid/x").Exits(2, "no password")
	for content, cause := range map[string]string{
		`printf 'http://ace:made-up@127.0.0.1\r\n'`: "CRLF", "echo made-up": "must have a line such as", "echo made-up | iconv -t UTF-16": "is UTF-16",
	} {
		inbed.Must(t, "umask 077; "+content+" >/etc/odd-login")
		inbed.Run(t, "ace-deploy plan --project web --mirror "+server.URL+"/mirror.git --mirror-credential /etc/odd-login").Exits(3, cause).NeverSays("made-up")
	}
	inbed.Run(t, "ace-deploy plan --project web --mirror /srv/none").Exits(3, "git init --bare --object-format=sha1 /srv/none")
	inbed.Run(t, "ace-deploy plan --project web --mirror /srv/mirror.git").Exits(3, "must belong to ace-web-authority")
	inbed.Undo(t, "ace-deploy apply --project web --mirror ''")
	inbed.Must(t, "ace-deploy apply --project web --mirror "+server.URL+"/mirror.git --mirror-credential /etc/mirror-login; systemctl is-active ace-web-mirror.timer")

	const push = "systemctl start ace-web-mirror.service"
	const refs = "git -C /srv/mirror.git for-each-ref --format '%(refname)'"
	inbed.StartJob(t, "succeed").Succeeds()
	serves(t, "/metrics", `^ace_journal_mirror_lag_seconds (0\.|[1-9])`)
	inbed.Must(t, push)
	serves(t, "/metrics", "^ace_journal_mirror_lag_seconds 0$")
	inbed.Equal(t, "the mirror's refs", inbed.Must(t, refs), "refs/heads/web/ace/execution")
	inbed.Must(t, inbed.Assign+"journal verify --against /srv/mirror.git")

	inbed.Must(t, "ace-deploy apply --project web --mirror-payloads; "+push)
	inbed.Equal(t, "the mirror's refs with payloads", inbed.Must(t, refs), "refs/ace/web/payloads\nrefs/heads/web/ace/execution")

	// A mirror with another history is never overwritten.
	inbed.Must(t, "cd /srv/mirror.git; git update-ref refs/heads/web/ace/execution $(git commit-tree -m other web/ace/execution^{tree})")
	inbed.Run(t, push).Exits(1)
	serves(t, "/metrics", `^ace_journal_mirror_lag_seconds (0\.|[1-9])`)
	inbed.Run(t, inbed.Assign+"doctor").Exits(3, "^UNMET +web: mirror")
	inbed.WaitUntil(t, "the log says why", func() bool {
		return strings.Contains(inbed.Must(t, "journalctl -u ace-web-mirror.service"), "has records that this journal lacks")
	})
	inbed.Run(t, inbed.Assign+"journal verify --against /srv/mirror.git").Exits(1, "does not hold commit")
}

func TestTheManualsLocalMirrorAndItsRepairOfAJournalWork(t *testing.T) {
	inbed.Undo(t, "ace-deploy apply --project web --mirror ''")
	inbed.Must(t, shown(t, "git init --bare"))

	// A remote that has never been reached has nothing, whatever the last one had.
	serves(t, "/metrics", "^ace_journal_mirror_lag_seconds 0$")
	inbed.Must(t, "install -d -o ace-web-authority /srv/no-repository; ace-deploy apply --project web --mirror /srv/no-repository")
	inbed.Run(t, "systemctl start ace-web-mirror.service").Exits(1)
	serves(t, "/metrics", `^ace_journal_mirror_lag_seconds (0\.|[1-9])`)

	inbed.Must(t, shown(t, "journal backup"))
	before := inbed.Must(t, inbed.Assign+"journal verify")
	inbed.Must(t, shown(t, "journal.damaged"))
	inbed.Must(t, inbed.Assign+"status")
	inbed.Equal(t, "the journal", inbed.Must(t, inbed.Assign+"journal verify"), before)
}

// The host is wiped, and installed again as a new one would be.
func TestABackupRestoresOnAFreshInstallation(t *testing.T) {
	job := inbed.StartJob(t, "succeed")
	job.Succeeds()
	inbed.Must(t, inbed.Assign+"journal backup /root/backup")
	before := inbed.Must(t, inbed.Assign+"journal verify")
	inbed.Must(t, "systemctl stop ace-web-authority.socket ace-web-authority.service; rm -r /var/lib/ace; "+install+"; "+inbed.Assign+"status")

	inbed.Run(t, "ace-assign journal restore /root/backup").Exits(2, "of protected mode")
	inbed.Must(t, `cp -R /root/backup /root/other; sed -i 's/"project_id": "web"/"project_id": "api"/' /root/other/manifest.json`)
	inbed.Run(t, inbed.Assign+"journal restore /root/other").Exits(2, `a backup of project "api", not of "web"`)
	inbed.Must(t, inbed.Assign+"journal restore /root/backup")
	inbed.Equal(t, "the journal", inbed.Must(t, inbed.Assign+"journal verify"), before)
	inbed.Run(t, inbed.Assign+"diff "+job.Attempt()).Exits(0, `^\+`+job.Attempt())
	inbed.StartJob(t, "succeed").Succeeds()
	inbed.Run(t, inbed.Assign+"journal restore /root/backup").Exits(1, "has a history of its own")
}
