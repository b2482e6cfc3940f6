package inside

import (
	"net"
	"os"
	"testing"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/internal/inbed"
)

const unmappedUID = 4242

// answered shows that a command differs from a refused one only in what the test spoils.
func answered(t *testing.T, command string) {
	t.Helper()
	inbed.Run(t, command).Exits(0, "^answered$")
}

func TestYamaBelowTwoIsRefused(t *testing.T) {
	needsVM(t)
	const setYama = "sysctl -qw kernel.yama.ptrace_scope="
	ask := as(supervisor()) + "probe ask"
	inbed.Undo(t, setYama+"2; "+restartDaemon)
	for _, value := range []string{"0", "1"} {
		inbed.Must(t, setYama+"2; "+restartDaemon)
		answered(t, ask)
		inbed.Must(t, setYama+value)
		cause := "ptrace_scope is " + value
		inbed.Run(t, inbed.Assign+"status").Exits(3, cause)
		inbed.Run(t, ask).Exits(1, "^policy_unmet: the authority refuses this process: .*"+cause)
		requireRefusedStart(t)
	}
}

func TestPeerWithOneCapabilityIsRefused(t *testing.T) {
	answered(t, as(supervisor())+"probe ask")
	inbed.Run(t, ids(supervisor())+"--no-new-privs --inh-caps=-all --bounding-set=-all,+kill probe ask").Exits(1, "^policy_unmet: .*CapBnd")
	// The inheritable set can outlast the bounding set.
	inbed.Run(t, "setpriv --inh-caps=-all,+kill "+ids(supervisor())+"--no-new-privs --bounding-set=-all probe ask").Exits(1, "^policy_unmet: .*CapInh")
}

func TestPeerWithAThreadThatLacksNoNewPrivsIsRefused(t *testing.T) {
	ask := ids(supervisor()) + "--inh-caps=-all --bounding-set=-all probe ask "
	answered(t, ask+"every-thread")
	inbed.Run(t, ask+"main-thread").Exits(1, "^policy_unmet: .*NoNewPrivs")
}

func TestPeerThatFakesThePolicyInAUserNamespaceIsRefused(t *testing.T) {
	answered(t, as(supervisor())+"probe ask")
	fake := ids(supervisor()) + "unshare --map-current-user --keep-caps setpriv " + unprivileged
	inbed.Run(t, fake+"cat /proc/self/status").Exits(0, `(Cap\w+:\t0{16}\n){5}NoNewPrivs:\t1`)
	inbed.Run(t, fake+"probe ask").Exits(1, "^policy_unmet: .*not in the initial user namespace")
}

func TestPeerWithAWrongGroupIsRefused(t *testing.T) {
	answered(t, as(supervisor())+"probe ask")
	extra, primary := supervisor(), supervisor()
	extra.Groups, primary.GID = append([]uint32{unmappedUID}, extra.Groups...), unmappedUID
	inbed.Run(t, as(extra)+"probe ask").Exits(1, "^policy_unmet: .*Groups is")
	inbed.Run(t, as(primary)+"probe ask").Exits(1, "^policy_unmet: .*Gid is")
}

func TestPeerWithAnUnmappedUIDIsRefused(t *testing.T) {
	answered(t, as(supervisor())+"probe ask")
	// It keeps the groups, so the socket's mode is not what stops it.
	stranger := supervisor()
	stranger.UID = unmappedUID
	inbed.Run(t, as(stranger)+"probe ask").Exits(1, "^unauthorized: uid 4242 has no role")
	inbed.Run(t, "probe ask").Exits(1, "^unauthorized: uid 0 has no role")
}

func TestPeerWithASlotsAccountIsRefusedOutsideTheSlot(t *testing.T) {
	inbed.Run(t, as(cell.Account)+"probe ask").Exits(1, "^policy_unmet: .*runs outside it")
}

func TestInheritedSocketConfersNothing(t *testing.T) {
	handOver := as(supervisor()) + "probe hand-over "
	answered(t, handOver+"keep")
	for _, parent := range []string{"exit", "stay"} {
		p := inbed.Run(t, handOver+parent)
		p.Says("^asking\n\\w+: ")
		p.NeverSays("answered")
	}
}

func TestClientBelievesOnlyAnAuthorityThatPassesThePolicy(t *testing.T) {
	path, authority := installed.Authority.SocketPath, installed.Authority.Account
	inbed.Check(t, os.Rename(path, path+".real"))
	inbed.Undo(t, "mv "+path+".real "+path)
	status := func(server string) *inbed.Process {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		inbed.Check(t, err)
		defer listener.Close()
		inbed.Check(t, os.Chmod(path, 0o666))
		file, err := listener.File()
		inbed.Check(t, err)
		defer file.Close()
		defer inbed.Start(t, "exec "+server+"probe greet", file).Kill()
		return inbed.Run(t, inbed.Assign+"status")
	}
	status(as(authority)).Exits(5, "the probe was believed")
	for server, cause := range map[string]string{
		"":               "with uid 0",
		as(cell.Account): "with uid " + uid(cell.Account),
		ids(authority) + "--inh-caps=-all --bounding-set=-all ":                         "NoNewPrivs",
		as(config.Account{UID: authority.UID, GID: authority.GID, Groups: []uint32{0}}): "Groups",
	} {
		status(server).Exits(3, "not served by the authority.*"+cause).NeverSays("believed")
	}
}

func TestDaemonRefusesToServeWithPrivilege(t *testing.T) {
	authority := installed.Authority.Account
	inbed.Run(t, "ace-authorityd --authority web").Exits(3, "may not run like this.*Uid")
	inbed.Run(t, ids(authority)+"--no-new-privs --inh-caps=-all --bounding-set=-all,+kill ace-authorityd --authority web").Exits(3, "may not run like this.*CapBnd")
	// One that passes gets as far as the journal, which the real one holds.
	daemonPID(t)
	inbed.Run(t, as(authority)+"ace-authorityd --authority web").Exits(1).NeverSays("may not run like this")
}
