package render

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/protocol"
)

// runWrapper runs the wrapper called name of project p with the environment env, and returns its output and exit status.
// Every ace command is replaced by echo.
func runWrapper(t rapid.TB, p spec.Project, name string, env ...string) (string, int) {
	script := findFile(install(t, map[string]spec.Project{"web": p}).files(), filepath.Join(config.SlotsDir, "web-1", name))
	script = strings.NewReplacer("'/opt/ace/ace-assign'", "/bin/echo ace-assign", "'/opt/ace/ace-mcp'", "/bin/echo ace-mcp").Replace(script)
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(output), cmd.ProcessState.ExitCode()
}

func TestReviewWrapperRunsTheSelectedCheckAfterTheSetup(t *testing.T) {
	threeChecks := []string{"echo 1 # comment", "echo 2; exit 3", "echo 3"}
	for _, c := range []struct {
		commands       []string
		env            []string
		expectedOutput string
		expectedStatus int
	}{
		{threeChecks, []string{"ACE_CHECK_NUMBER=1"}, "1\n", 0},
		{threeChecks, []string{"ACE_CHECK_NUMBER=2"}, "2\n", 3},
		{threeChecks, []string{"ACE_CHECK_NUMBER=3"}, "3\n", 0},
		{threeChecks, []string{"ACE_CHECK_NUMBER=4"}, "ace: ACE_CHECK_NUMBER must be from 1 to 3, got 4\n", 126},
		{threeChecks, []string{"ACE_CHECK_NUMBER="}, "ace: ACE_CHECK_NUMBER must be from 1 to 3, got \n", 126},
		{threeChecks, nil, "1\n2\nace: --review 2 of 3 failed with exit status 3: echo 2; exit 3\n", 3},
		{[]string{"echo 1; exit 0", "echo 2"}, nil, "1\n2\n", 0},
		{[]string{"exit 7"}, nil, "", 7},
		{[]string{"exit 7"}, []string{"ACE_CHECK_NUMBER=1"}, "", 7},
	} {
		p := web()
		p.Checks, p.Setup, p.Caches = parseChecks(c.commands...), "echo setup", nil
		if output, status := runWrapper(t, p, "review.sh", c.env...); output != "setup\n"+c.expectedOutput || status != c.expectedStatus {
			t.Errorf("%q with %q: output %q, status %d; expected %q after the set-up, status %d", c.commands, c.env, output, status, c.expectedOutput, c.expectedStatus)
		}
	}
}

func TestSelectedCheckIsExecutedVerbatim(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, text := web(), awkward.Draw(t, "text")
		p.Checks, p.Setup, p.Caches = parseChecks("x"+text, "cat <<'END'\n"+text+"\nEND"), "", nil
		if output, status := runWrapper(t, p, "review.sh", "ACE_CHECK_NUMBER=2"); output != text+"\n" || status != 0 {
			t.Fatalf("output %q, status %d; expected %q", output, status, text+"\n")
		}
	})
}

func TestLargestChecksFitInAWrapper(t *testing.T) {
	p, quotes := web(), strings.Repeat("'", 64<<10)
	p.Checks, p.Setup = parseChecks(slices.Repeat([]string{quotes[:len(quotes)/protocol.MaxChecks]}, protocol.MaxChecks)...), quotes
	script := findFile(install(t, map[string]spec.Project{"web": p}).files(), filepath.Join(config.SlotsDir, "web-1", "review.sh"))
	if len(script) == 0 || len(script) > protocol.MaxWrapperBytes {
		t.Errorf("the wrapper has %d bytes, expected 1 to %d", len(script), protocol.MaxWrapperBytes)
	}
}

func newProjectWithReviewAgent() spec.Project {
	p := web()
	p.ReviewAgent = spec.Agent{
		Name: "claude", Model: "large", Program: pin("/usr/bin/claude"),
		Preset: must(agent.LoadShipped()).Presets["claude"], Host: &protocol.Conformance{Agent: "claude"},
	}
	return p
}

func TestWorkerWrapperStartsTheReviewAgentWithoutTheSetup(t *testing.T) {
	p := newProjectWithReviewAgent()
	p.Worker.Path, p.Setup, p.Caches = "/bin/true", "echo setup", nil
	expected := strings.Join(p.ReviewAgent.Preset.ReviewCommand("ace-mcp", "large"), " ") + "\n"
	if output, status := runWrapper(t, p, "worker.sh", "ACE_REVIEW_AGENT=1"); output != expected || status != 0 {
		t.Errorf("with ACE_REVIEW_AGENT: output %q, status %d; expected %q", output, status, expected)
	}
	if output, status := runWrapper(t, p, "worker.sh"); output != "setup\nace-assign setup-done\n" || status != 0 {
		t.Errorf("without ACE_REVIEW_AGENT: output %q, status %d", output, status)
	}
}

func TestReviewAgentIsPinnedInTheWorkerCell(t *testing.T) {
	withWorkerFile, withSameAgent := newProjectWithReviewAgent(), newProjectWithReviewAgent()
	withWorkerFile.Checks, withWorkerFile.ReviewAllowHosts = nil, nil
	withSameAgent.Worker, withSameAgent.Agent = protocol.FileRef{}, withSameAgent.ReviewAgent
	for _, c := range []struct {
		project       spec.Project
		expectedFiles []protocol.FileRef
	}{
		{withWorkerFile, []protocol.FileRef{host.Assign, withWorkerFile.Worker, host.MCP, pin("/usr/bin/claude")}},
		{withSameAgent, []protocol.FileRef{host.Assign, host.MCP, pin("/usr/bin/claude")}},
	} {
		var units config.UnitManifest
		document := findFile(install(t, map[string]spec.Project{"web": c.project}).files(), config.UnitManifestPath("web-1"))
		if err := json.Unmarshal([]byte(document), &units); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(units.Worker.Files, c.expectedFiles) || units.Checks.Agent == nil || (units.Review != nil) != (c.project.Checks != nil) {
			t.Errorf("expected the files %v and an agent, in:\n%s", c.expectedFiles, document)
		}
	}
}
