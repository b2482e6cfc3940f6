package inside

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/linuxsec/sandbox/confine"
	"github.com/ace-authority/ace/protocol"
)

// policyExitCode is that of a refusal for configuration or policy.
const policyExitCode = 3

func testLevelIsJournaled(t *testing.T, c *configuration) {
	s := c.getSurvey(t)
	assertContains(t, s.attempt.output, "sandbox: "+string(c.level))
	if worker, check := s.shown.WorkerScope.Isolation, s.shown.ReviewScope.Isolation; worker != c.level || check != c.level {
		t.Errorf("the worker had the level %q and the check %q, expected %s", worker, check, c.level)
	}
}

func testDoctor(t *testing.T, c *configuration) {
	output := newFixture(t, c, nil).getOutput(t, "ace-assign", "doctor")
	if assertContains(t, output, "isolation level: "+string(c.level)); c.level != protocol.IsolationLandlock {
		return
	}
	assertContains(t, output, "fix: sudo sysctl user.max_user_namespaces=")
	// Each promise that needs a later ABI has a line.
	abi, expectedCount := confine.GetLandlockABI(), 0
	for _, p := range listPromises() {
		if p.minABI > abi && slices.Contains(p.levels, protocol.IsolationLandlock) {
			expectedCount++
		}
	}
	if actualCount := strings.Count(output, fmt.Sprintf("with Landlock ABI %d, they can", abi)); actualCount != expectedCount {
		t.Errorf("doctor names %d limits of the ABI, expected %d:\n%s", actualCount, expectedCount, output)
	}
}

func testUnavailableLevelIsRefused(t *testing.T, c *configuration) {
	f := newFixture(t, c, nil)
	filesBefore := listFiles(t, f.root)
	buildRun := func(flags ...string) []string {
		return slices.Concat([]string{"ace-assign", "run", "--task", "task.md", "--review", "true"}, flags, []string{"--", "touch", f.root + "/started"})
	}
	withoutLandlock := []string{"sandbox-probe", "without-landlock"}
	for _, refusal := range []struct{ argv, expected []string }{
		{buildRun("--sandbox", "namespaces"), []string{"--sandbox namespaces is not possible here", "ace-assign doctor"}},
		{buildRun("--network", "none"), []string{"need the level namespaces"}},
		{slices.Concat(withoutLandlock, buildRun("--sandbox", "landlock")), []string{"--sandbox landlock is not possible here"}},
		{slices.Concat(withoutLandlock, buildRun()), []string{"this machine allows no sandbox", "--sandbox off"}},
		{slices.Concat(withoutLandlock, []string{"ace-assign", "doctor"}), []string{"isolation level: none", "user.max_user_namespaces=", "lsm="}},
	} {
		r := <-f.startCommand(t, refusal.argv...)
		if assertContains(t, r.stdout+r.stderr, refusal.expected...); r.exitCode != policyExitCode {
			t.Errorf("%q: exit code %d, expected %d", refusal.argv, r.exitCode, policyExitCode)
		}
	}
	if filesAfter := listFiles(t, f.root); !slices.Equal(filesAfter, filesBefore) {
		t.Errorf("the refusals changed the files from %q to %q", filesBefore, filesAfter)
	}
}
