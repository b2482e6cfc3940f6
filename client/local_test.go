package client_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// createRepository returns a directory that has the repository main and its worktree linked.
func createRepository(t *testing.T) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(root))
	cmd := exec.Command("sh", "-ec", `git init -q main; cd main; mkdir src; touch src/file; git add src
		git -c user.name=Test -c user.email=test@example.invalid commit -qm Start; git worktree add -q ../linked`)
	cmd.Dir, cmd.Env = root, []string{"PATH=" + os.Getenv("PATH")}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return root
}

func TestOpenRepositoryFindsTheCommonDirectoryFromAnyPath(t *testing.T) {
	root := createRepository(t)
	t.Setenv("GIT_DIR", filepath.Join(root, "other.git"))
	t.Chdir(filepath.Join(root, "main"))
	expected := config.Local{GitDir: filepath.Join(root, "main/.git")}.Socket()
	for _, path := range []string{"", "src", "src/file", ".git", filepath.Join(root, "linked/src")} {
		if c, err := client.OpenRepository(t.Context(), path); err != nil {
			t.Errorf("%q: %v", path, err)
		} else if c.Socket != expected {
			t.Errorf("%q: the socket is %s, expected %s", path, c.Socket, expected)
		}
	}
	for _, path := range []string{root, filepath.Join(root, "absent")} {
		if _, err := client.OpenRepository(t.Context(), path); !errors.Is(err, protocol.InvalidInput) || !strings.Contains(err.Error(), path) {
			t.Errorf("%q: got %v", path, err)
		}
	}
}

func TestCallSaysWhereItLookedForTheDaemon(t *testing.T) {
	c, err := client.OpenRepository(t.Context(), filepath.Join(createRepository(t), "main"))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", t.TempDir())
	if _, err := c.GetQueue(t.Context()); !errors.Is(err, protocol.PolicyUnmet) || !strings.Contains(err.Error(), "nor on PATH") {
		t.Errorf("got %v", err)
	}
}
