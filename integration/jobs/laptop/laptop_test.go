// Package laptop_test is a developer's night: tasks queued in local mode on a repository that needs more than its commit.
package laptop_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/integration/internal/transcript"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

func TestTranscripts(t *testing.T) {
	t.Parallel()
	transcript.Run(t, "testdata/plain")
}

func TestTranscriptsWithLFS(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git-lfs"); err != nil && os.Getenv("ACE_TEST_NO_SKIP") != "1" {
		t.Skip("git-lfs is not installed")
	}
	transcript.Run(t, "testdata/lfs")
}
