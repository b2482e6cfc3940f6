package operate

import (
	"os"
	"os/exec"
	"testing"

	"github.com/ace-authority/ace/integration/bed"
	"github.com/ace-authority/ace/integration/internal/bedsuite"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/integration/internal/transcript"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

func TestTranscripts(t *testing.T) {
	t.Parallel()
	transcript.Run(t, "testdata/scripts")
}

var inside = bedsuite.Suite{
	Inside: "./integration/operate/inside", Kinds: []bed.Kind{bed.Namespaces},
	Files: map[string]string{"operating.md": "../../docs/operating.md"},
}

func TestBed(t *testing.T) { inside.Run(t) }

func need(t *testing.T, program string) {
	if _, err := exec.LookPath(program); err != nil && os.Getenv("ACE_TEST_NO_SKIP") != "1" {
		t.Skipf("%s is not installed", program)
	}
}

// inModule runs a shell script at the top of the source tree, with this process's Go settings.
func inModule(t *testing.T, script string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", script}, args...)...)
	cmd.Dir = sandbox.Module
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}
