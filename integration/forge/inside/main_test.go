// Package inside has the tests that package forge runs as root in a test bed, against its Gitea.
package inside

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ace-authority/ace/integration/internal/inbed"
)

// setUp is what the administrator does. publish stops halfway if it is told to, and leaves a process behind.
const setUp = `
git config --system user.name dev
git config --system user.email dev@example.invalid
git init -q -b main /srv/web
cd /srv/web
git commit -qm first --allow-empty
install -D -m 600 /bed/token /etc/keys/forge
git push -q "http://zoe:$(cat /etc/keys/forge)@127.0.0.1:3000/zoe/web.git" main

mkdir -m 777 /srv/shelf
cat >/usr/local/bin/publish <<'END'
#!/bin/sh
echo "$(id -un) has $(cat "$CREDENTIALS_DIRECTORY/forge")"
if [ "$ACE_INPUT_PACE" = stall ]; then
	setsid sleep 1000 &
	echo "$PPID $!" >/srv/shelf/stalled
	wait
fi
cp "$ACE_CHECKOUT/out.txt" "/srv/shelf/$ACE_HEAD"
END
cat >/usr/local/bin/published <<'END'
#!/bin/sh
if [ -e "/srv/shelf/$ACE_HEAD" ]; then echo present; else echo absent; fi
END
chmod 755 /usr/local/bin/publish /usr/local/bin/published
cat >/root/services.json <<'END'
{"schema": "ace.services/v1", "quiet_seconds": 0, "credentials": {"forge": "/etc/keys/forge"}, "writable": ["/srv/shelf"],
 "forges": {"lab": {"provider": "gitea", "url": "http://127.0.0.1:3000", "credential": "forge", "repositories": ["zoe/web"], "base_refs": ["main"],
  "grants": {"create": ["worker", "launcher"], "update": ["launcher"], "ready": ["launcher"], "merge": ["launcher"]}}},
 "operations": {"publish": {"argv": ["/usr/local/bin/publish"], "inspect": ["/usr/local/bin/published"], "targets": ["shelf"],
  "grants": ["supervisor"], "input": {"pace": "stall|go"}}}}
END
ace-deploy init --project web --worker ` + inbed.WorkerPath + ` --review 'test -f out.txt' --services /root/services.json --apply
`

func TestMain(m *testing.M) {
	inbed.Main(m, func() error {
		listener, err := net.Listen("tcp", "127.0.0.1:3000")
		if err != nil {
			return err
		}
		relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: listener.Addr().String()})
		relay.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", "/bed/forge") }}
		go func() { _ = http.Serve(listener, relay) }()
		if err := inbed.Shell(setUp); err != nil {
			return err
		}
		return errors.Join(awaitFirstPush(), os.Chdir("/srv/web"))
	})
}

// awaitFirstPush is needed because Gitea takes that in later, and until then has no list of pull requests.
func awaitFirstPush() error {
	token, err := os.ReadFile("/etc/keys/forge")
	for deadline := time.Now().Add(inbed.Timeout); err == nil && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		var response *http.Response
		response, err = http.Get("http://zoe:" + strings.TrimSpace(string(token)) + "@127.0.0.1:3000/api/v1/repos/zoe/web/pulls")
		if err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return nil
		}
	}
	return errors.Join(errors.New("the forge has not taken the first push in"), err)
}
