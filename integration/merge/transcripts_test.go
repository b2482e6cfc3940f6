package merge

import (
	"testing"

	"github.com/ace-authority/ace/integration/internal/transcript"
)

func TestTranscripts(t *testing.T) {
	t.Parallel()
	transcript.Run(t, "testdata")
}
