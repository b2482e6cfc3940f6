package inside

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

func TestNotificationReachesTheNetworkAndItsTokenNoOtherAccount(t *testing.T) {
	const token = "made-up-webhook-token"
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	inbed.Check(t, err)
	defer listener.Close()
	apply := "ace-deploy apply --json --project web --notify \"bash -c 'cat >/dev/tcp/" + strings.Replace(listener.Addr().String(), ":", "/", 1) + "' " + token + `"`
	script := config.NotifyPath("web")
	inbed.Undo(t, "ace-deploy apply --project web --notify ''; test ! -e "+script)
	inbed.Run(t, apply).Exits(0).NeverSays(token)
	inbed.Equal(t, "the files that have the token", inbed.Must(t, "grep -rl "+token+" /etc /var/lib/ace"), script)
	inbed.Equal(t, "the script's permissions", inbed.Must(t, "stat -c '%U:%G %a' "+script), "root:ace-web-launcher 750")
	inbed.Run(t, "ace-deploy apply").Exits(0, "Nothing to change")

	status := inbed.StartJobWith(t, member+inbed.Assign+"run", "succeed").Succeeds()
	inbed.Check(t, listener.SetDeadline(time.Now().Add(inbed.Timeout)))
	conn, err := listener.Accept()
	inbed.Check(t, err)
	defer conn.Close()
	var event protocol.TaskEvent
	inbed.Check(t, json.UnmarshalRead(conn, &event))
	if event.Task != status.Task || event.State != protocol.TaskSucceeded || event.Head != status.Head || event.ProjectID != "web" {
		t.Errorf("the event is %+v, expected the success of %s", event, status.Task)
	}

	inbed.Must(t, "chmod o+r "+script)
	inbed.Run(t, inbed.Assign+"doctor").Exits(3, "--notify: .* must be given again")
	inbed.Must(t, apply+"; "+inbed.Assign+"doctor")
}
