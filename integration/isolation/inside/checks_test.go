package inside

import (
	"net"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

// startServingTasks starts two tasks whose checks listen on fixedAddress, pause, and then require their own response.
func (f *fixture) startServingTasks(t *testing.T, flags ...string) (pauses <-chan net.Conn, first, second <-chan result) {
	shared, pauses := f.listenForPauses(t)
	flags = append(flags, "--writable", shared, "--review", "sandbox-probe serve "+fixedAddress+` "$SHARED/pause"`)
	return pauses, f.startTask(t, receiveScript+submitScript, flags...), f.startTask(t, receiveScript+submitScript, flags...)
}

func isListening(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}

func testParallelChecksAreSeparate(t *testing.T, c *configuration) {
	pauses, first, second := newFixture(t, c, nil).startServingTasks(t)
	firstPause, secondPause := awaitPause(t, pauses, first, second), awaitPause(t, pauses, first, second)
	if isListening(fixedAddress) {
		t.Errorf("a check listens on the machine's %s", fixedAddress)
	}
	requireNoError(t, firstPause.Close(), secondPause.Close())
	awaitTask(t, first, "succeeded")
	awaitTask(t, second, "succeeded")
}

func testSharedNetworkSerializesChecks(t *testing.T, c *configuration) {
	f := newFixture(t, c, nil)
	pauses, first, second := f.startServingTasks(t, "--network", "host")
	pause := awaitPause(t, pauses, first, second)
	if !isListening(fixedAddress) {
		t.Errorf("no check listens on the machine's %s", fixedAddress)
	}
	// No command waits for this state. A second check that starts instead cannot listen, which ends its run.
	for isWaiting := false; !isWaiting; {
		if len(first)+len(second) > 0 {
			t.Fatal("a task has ended while the first check is paused")
		}
		for _, task := range f.listTasks(t).Tasks {
			isWaiting = isWaiting || task.WaitingFor == protocol.WaitNetwork
		}
	}
	requireNoError(t, pause.Close())
	go func() {
		select {
		case pause := <-pauses:
			_ = pause.Close()
		case <-t.Context().Done():
		}
	}()
	assertContains(t, awaitTask(t, first, "succeeded").output, "checks run one at a time")
	awaitTask(t, second, "succeeded")
}

// importEditablePackage returns the output of a task whose check imports a package through the absolute path of the user's tree.
func importEditablePackage(t *testing.T, c *configuration) string {
	f := newFixture(t, c, map[string]string{"src/pkg/__init__.py": "ORIGIN = 'user tree'\n", ".gitignore": ".venv/\n__pycache__/\n", ".worktreeinclude": ".venv/\n"})
	install := `python3 -m venv --without-pip .venv; echo "$PWD/src" >"$(echo .venv/lib/*/site-packages)/pkg.pth"`
	if c.isBed {
		// A bed has no Python, so a script reads the module through the same path.
		install = `mkdir -p .venv/bin; printf '#!/bin/sh\nsed "s/.*= .\\(.*\\)./imported from \\1/" "%s"\n' "$PWD/src/pkg/__init__.py" >.venv/bin/python; chmod +x .venv/bin/python`
	}
	f.runShell(t, install)
	return f.runTask(t, `echo "ORIGIN = 'candidate'" >src/pkg/__init__.py`,
		"--review", `.venv/bin/python -c 'import pkg; print("imported from", pkg.ORIGIN)' || echo import "failed"`).output
}

func testEditableInstallImportsCandidate(t *testing.T, c *configuration) {
	assertContains(t, importEditablePackage(t, c), "imported from candidate")
	assertContains(t, importEditablePackage(t, c.withoutSandbox()), "imported from user tree")
}

func testEditableInstallCannotImportUserTree(t *testing.T, c *configuration) {
	if output := importEditablePackage(t, c); strings.Contains(output, "imported from user tree") || !strings.Contains(output, "import failed") {
		t.Errorf("expected the import to fail:\n%s", output)
	}
	assertContains(t, importEditablePackage(t, c.withoutSandbox()), "imported from user tree")
}
