package sandbox

import (
	"context"
	"encoding/gob"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ace-authority/ace/integration/internal/puppet"
	"github.com/ace-authority/ace/protocol"
)

// Puppet is a running puppet command.
type Puppet struct {
	puppet.Hello
	// PID and Dir are the puppet's pid and working directory as the test sees them. In its sandbox both differ.
	PID     int
	Dir     string
	sandbox *Sandbox
	orders  *gob.Encoder
	replies *gob.Decoder
}

// Meet waits for the next puppet to start.
func (s *Sandbox) Meet() *Puppet {
	s.T.Helper()
	conn, err := s.puppets.Accept()
	if err != nil {
		s.T.Fatalf("no puppet started: %v", err)
	}
	context.AfterFunc(s.Context, func() { _ = conn.Close() })
	p := &Puppet{sandbox: s, orders: gob.NewEncoder(conn), replies: gob.NewDecoder(conn)}
	s.Check(p.replies.Decode(&p.Hello))
	peer, err := conn.Peer()
	s.Check(err)
	defer peer.Close()
	p.PID, p.Dir = peer.PID, s.findWorkingDirectory(peer.PID, p.Attempt)
	return p
}

// findWorkingDirectory returns that of pid. For a checkout of attempt, that is not the path at which a sandbox has mounted it.
func (s *Sandbox) findWorkingDirectory(pid int, attempt protocol.AttemptID) string {
	s.T.Helper()
	link, root := fmt.Sprintf("/proc/%d/cwd", pid), filepath.Join(s.Root, "home/.local/state/ace/checkouts")
	path, err := os.Readlink(link)
	expected, statErr := os.Stat(link)
	s.Check(err, statErr)
	names, _ := fs.Glob(os.DirFS(root), string(attempt)+"-*/*")
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(root, name)); err == nil && os.SameFile(info, expected) {
			return filepath.Join(root, name)
		}
	}
	return path
}

// Launch starts ace-assign run, with more flags, and meets its worker.
func (s *Sandbox) Launch(flags ...string) (*Job, *Puppet) {
	s.T.Helper()
	args := append([]string{"ace-assign", "run", "--json", "--task", "task.md", "--writable", s.Shared}, flags...)
	return s.Start(s.Command(append(args, "--", "puppet")...)), s.Meet()
}

// Do returns the result of an order.
func (p *Puppet) Do(order puppet.Order) (result puppet.Result) {
	p.sandbox.T.Helper()
	p.sandbox.Check(p.orders.Encode(order))
	p.sandbox.Check(p.replies.Decode(&result))
	return result
}

// Output returns the standard output of a command that must succeed below the puppet.
func (p *Puppet) Output(args ...string) string {
	p.sandbox.T.Helper()
	return p.sandbox.Succeeded(p.Do(puppet.Order{Command: args}), args)
}

// Daemonize starts another puppet that has this one's ancestors no longer, nor
// its session or its environment, and that ignores SIGTERM.
func (p *Puppet) Daemonize() *Puppet {
	p.sandbox.T.Helper()
	p.Output("sh", "-c", `env -i PATH="$PATH" GORACE="$GORACE" PUPPET_SOCKET="$PUPPET_SOCKET" setsid puppet stubborn </dev/null >/dev/null 2>&1 &`)
	return p.sandbox.Meet()
}

// Exit tells the puppet to exit with code.
func (p *Puppet) Exit(code int) {
	p.sandbox.T.Helper()
	p.sandbox.Check(p.orders.Encode(puppet.Order{Exit: code}))
}
