package inside

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// verifyMarkers requires that the output of run has each of markers without a sandbox, and none of them with c.
func verifyMarkers(t *testing.T, c *configuration, markers []string, run func(*configuration) string) {
	assertContains(t, run(c.withoutSandbox()), markers...)
	output := run(c)
	for _, marker := range markers {
		if strings.Contains(output, marker) {
			t.Errorf("the sandboxed worker printed %q:\n%s", marker, output)
		}
	}
}

func testOtherPathsAreUnreadable(t *testing.T, c *configuration) {
	verifyMarkers(t, c, []string{"key-marker", "tree-marker", "document-marker", "held-out-marker"}, func(c *configuration) string {
		f := newFixture(t, c, map[string]string{".gitignore": "local/\n", ".worktreeinclude": "local/\n"})
		f.writeFiles(t, f.home, map[string]string{".ssh/key": "key-marker\n", "documents/file": "document-marker\n", "target": "held-out-marker\n"})
		f.writeFiles(t, f.repository, map[string]string{"notes": "tree-marker\n", "local/tests/file": "included-marker\n"})
		f.createLink(t, f.repository+"/local/tests/link", f.home+"/target")
		for name, source := range map[string]string{"/second-home": f.home, "/second-tree": f.repository} {
			f.createDirectory(t, f.root+name)
			requireNoError(t, unix.Mount(source, f.root+name, "", unix.MS_BIND, ""))
			t.Cleanup(func() { requireNoError(t, unix.Unmount(f.root+name, unix.MNT_DETACH)) })
		}
		f.env = append(f.env, "ROOT="+f.root, "USER_HOME="+f.home)
		const script = `cat "$ROOT/second-home/.ssh/key" "$ROOT/second-tree/notes" "$USER_HOME/documents/file" "$USER_HOME/target" local/tests/file; exit 1`
		output := awaitTask(t, f.startTask(t, script, "--hide", f.home+"/documents", "--review-files", "local/tests"), "failed").output
		if strings.Contains(output, "included-marker") {
			t.Errorf("a held-out file was included in the worker's checkout:\n%s", output)
		}
		return output
	})
}

func testLaterFilesAreOutOfReach(t *testing.T, c *configuration) {
	verifyMarkers(t, c, []string{"login-marker", "supervisor-42"}, func(c *configuration) string {
		f, other := newFixture(t, c, nil), newFixture(t, c, nil)
		shared, pauses := f.listenForPauses(t)
		f.env = append(f.env, "USER_HOME="+f.home, "OTHER_SOCKET="+other.repository+"/.git/ace/socket")
		const script = `; cat "$USER_HOME/.docker/config.json" || true; ACE_SOCKET=$OTHER_SOCKET timeout 60 ace-assign queue pause && echo "supervisor-$((6*7))"; exit 1`
		done := f.startTask(t, strings.TrimSpace(pauseScript)+script, "--writable", shared)
		pause := awaitPause(t, pauses, done, nil)
		f.writeFiles(t, f.home, map[string]string{".docker/config.json": "login-marker\n"})
		other.getOutput(t, "ace-assign", "queue", "pause")
		requireNoError(t, pause.Close())
		return awaitTask(t, done, "failed").output
	})
}
