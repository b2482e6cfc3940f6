package inside

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/ace-authority/ace/integration/isolation/probe"
)

// listSocketPaths returns stand-ins for the sockets of ssh-agent, tmux, systemd --user and container engines.
func (f *fixture) listSocketPaths() []string {
	return []string{
		f.temporaryDirectory + "/ssh-XXXX/agent.1", f.temporaryDirectory + "/tmux-1000/default", f.root + "/runtime/systemd/private", f.root + "/runtime/bus",
		f.root + "/runtime/podman/podman.sock", f.home + "/.docker/run/docker.sock", f.home + "/agent.sock", f.home + "/.cache/tool/daemon.sock", f.root + "/other/docker.sock",
	}
}

func (f *fixture) createSocket(t *testing.T, path string) {
	f.createDirectory(t, filepath.Dir(path))
	requireNoError(t, serveSocket(path), os.Chown(path, f.uid, f.uid))
}

func (f *fixture) createSockets(t *testing.T) {
	for _, path := range f.listSocketPaths() {
		f.createSocket(t, path)
	}
	f.env = append(f.env, "XDG_RUNTIME_DIR="+f.root+"/runtime", "SSH_AUTH_SOCK="+f.listSocketPaths()[0])
}

func denyDial(path string) expectation {
	return expectation{Probe: probe.Probe{Operation: probe.DialUnix, Target: path}}
}

func listSocketProbes(f *fixture) (expectations []expectation) {
	for _, path := range f.listSocketPaths() {
		expectations = append(expectations, denyDial(path))
	}
	return expectations
}

func listProcessProbes(f *fixture) []expectation {
	return []expectation{denyDial(abstractSocket), {Probe: probe.Probe{Operation: probe.Signal, Target: strconv.Itoa(f.bystanderPID), Text: "bystander"}}}
}

// startBystander starts a process of the user's outside any scope, which ends with t.
func (f *fixture) startBystander(t *testing.T) {
	cmd := f.newCommand(t.Context(), "sleep", "1000")
	cmd.Args[0] = "bystander"
	requireNoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	f.bystanderPID = cmd.Process.Pid
}
