package spec

import (
	"fmt"
	"path/filepath"

	"github.com/ace-authority/ace/deploy/config"
)

// Executor is the role, and the id of the one receiver, of a project that has services.
const Executor = "executor"

// HasServices reports whether the project has the services composition.
func (p Project) HasServices() bool { return p.Services != nil }

// ExecutorSocketUnit starts one instance of ExecutorUnit for each order.
func (l Layout) ExecutorSocketUnit() string { return l.prefixed("executor.socket") }

// ExecutorUnit is a template.
func (l Layout) ExecutorUnit() string { return l.prefixed("executor@.service") }

// ExecutorDir holds only the executor's socket. No cell sees it.
func (l Layout) ExecutorDir() string { return filepath.Join(RuntimeDir, "executors", l.Name) }

// Receiver places the executor.
func (l Layout) Receiver() config.ServiceReceiver {
	return config.ServiceReceiver{ExecutorUID: l.Account(Executor).UID, SocketPath: filepath.Join(l.ExecutorDir(), "socket"), StagingRoot: l.Data("staging")}
}

// serviceFaults checks the paths that go into the executor's unit.
func (l Layout) serviceFaults(check func(flag string, err error)) {
	if !l.HasServices() {
		return
	}
	for _, path := range l.Services.Credentials {
		check("services", CheckPlainPath(path))
	}
	for _, dir := range l.Services.Writable {
		check("services", checkWritable(dir))
	}
}

// hiddenFromExecutor are the paths that its unit hides, or has its own version of.
var hiddenFromExecutor = []string{"/home", "/root", "/tmp", "/var/tmp"}

func checkWritable(dir string) error {
	for _, hidden := range hiddenFromExecutor {
		if config.Within(hidden, dir) {
			return fmt.Errorf("%s is to be writable, but the executor does not see the host's %s; use a directory such as one in /srv", dir, hidden)
		}
	}
	return CheckBind(dir)
}
