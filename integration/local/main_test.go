// Package local_test tries local mode as its users do: real commands, git, sockets and processes.
package local_test

import (
	"testing"

	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/integration/internal/transcript"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

func TestTranscripts(t *testing.T) {
	t.Parallel()
	transcript.Run(t, "testdata")
}
