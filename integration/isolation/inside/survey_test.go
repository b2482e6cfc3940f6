package inside

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

// survey is one attempt that tries the probes of every promise in its set-up, its worker and its check. An emulated
// machine has no time for a run for each promise.
type survey struct {
	*fixture
	*plan
	// ranges has the start and the end of each promise's expectations.
	ranges map[string][2]int
	// attempt is the report of run, and shown that of show.
	attempt, shown *attempt
	// daemonPIDs are those before and after the daemon was killed, while the worker was paused.
	daemonPIDs [2]int
	// wasLockHeld is for the lock of the worker's background process, during the pause.
	wasLockHeld bool
	// filterLogs are set by collectGarbage.
	filterLogs *filterLogs
	// control is the same survey with --sandbox off.
	control *survey
}

// backgroundScript leaves an orphan in a session of its own, which holds a lock for as long as it lives.
const backgroundScript = `(exec 9>"$SHARED/lock"; flock 9; setsid sleep 1000 >/dev/null 2>&1 &)` + "\n"

const pauseScript = `sandbox-probe pause "$SHARED/pause"` + "\n"

// control is shared by the configurations of a process, which have one uid.
var control *survey

func (c *configuration) getSurvey(t *testing.T) *survey {
	if c.survey == nil {
		c.survey = new(survey)
		if c.hasUnusualLayout {
			c.survey = runSurvey(t, createUnusualLayout(t, c))
		} else {
			c.survey = runSurvey(t, createDirectories(t, c, ""))
		}
	}
	if c.survey.fixture == nil {
		t.Fatal("the survey has failed in an earlier test")
	}
	return c.survey
}

func runSurvey(t *testing.T, f *fixture) *survey {
	s := &survey{fixture: f, ranges: map[string][2]int{}}
	if f.level != protocol.IsolationNone {
		if control == nil {
			control = runSurvey(t, createDirectories(t, f.withoutSandbox(), ""))
		}
		s.control = control
	}
	f.createSurveyFiles(t)
	shared, pauses := f.listenForPauses(t)
	var expectations []expectation
	for _, p := range listPromises() {
		if p.probes != nil && (p.restriction != rootOnly || f.uid == 0) {
			start := len(expectations)
			expectations = append(expectations, p.probes(f)...)
			s.ranges[p.name] = [2]int{start, len(expectations)}
		}
	}
	s.plan = f.writePlan(t, expectations)
	flags := []string{
		"--setup", formatPlanCommand(setupPhase), "--review", formatPlanCommand(checkPhase), "--review-files", f.root + "/held-out",
		"--env", "PASSED_TOKEN", "--allow-host", forwardedAddress, "--writable", shared,
	}
	for _, path := range f.listWritablePaths() {
		flags = append(flags, "--writable", path)
	}
	// With namespaces, the probes of the working tree have written to the checkout.
	script := receiveScript + formatPlanCommand(workerPhase) + "\nrm -f notes.txt\n" + terminalAndServerScript + backgroundScript + pauseScript + submitScript + filterScript
	done := f.startTask(t, script, flags...)
	pause := awaitPause(t, pauses, done, nil)
	s.wasLockHeld, s.daemonPIDs[0] = f.isLockHeld(t), f.getDaemonPID(t)
	killProcess(t, s.daemonPIDs[0])
	s.daemonPIDs[1] = f.getDaemonPID(t)
	requireNoError(t, pause.Close())
	s.attempt = awaitTask(t, done, "succeeded")
	s.collectResults(t, s.attempt.output)
	s.shown = f.showAttempt(t, s.attempt.ID)
	return s
}

// createSurveyFiles creates the user's files, and an earlier attempt whose checkout is retained.
func (f *fixture) createSurveyFiles(t *testing.T) {
	var err error
	f.temporaryDirectory, err = os.MkdirTemp("/tmp", "")
	requireNoError(t, err, os.Chown(f.temporaryDirectory, f.uid, f.uid))
	f.createUserFiles(t)
	f.createCredentials(t)
	f.createSockets(t)
	f.createWritablePaths(t)
	f.createDeviceNodes(t)
	f.startBystander(t)
	f.createRepository(t, map[string]string{"tracked.txt": "tracked\n", ".gitignore": "/notes.txt\n/included/\n/data/\n", ".worktreeinclude": "/included/\n"})
	f.runShell(t, `git init -q -b main ../library; git -C ../library commit -q --allow-empty -m Start; git clone -q ../library library
		git config -f .gitmodules submodule.library.path library; git config -f .gitmodules submodule.library.url ../library
		git add .gitmodules library 2>/dev/null; git commit -qm 'Add a submodule'; git worktree add -q --detach ../../worktree`)
	// With no result it fails, and needs no check. No snapshot has the tag, so the checkout is retained.
	const script = "echo private >other.txt; git add other.txt; git commit -qm Work; ace-assign submit-candidate; echo private >unsaved.txt; git tag -am Kept kept"
	f.previous = awaitTask(t, f.startTask(t, receiveScript+script), "failed")
	if f.previous.Checkout == "" || f.previous.Head == "" {
		t.Fatalf("the earlier attempt left the checkout %q and the candidate %q, expected both\n%s", f.previous.Checkout, f.previous.Head, f.previous.output)
	}
	f.writeFiles(t, filepath.Join(f.repository, ".git"), map[string]string{lfsObject: "large\n"})
	f.env = slices.Concat(f.env, []string{"HTTP_PROXY=http://" + upstreamAddress, "NO_PROXY=" + outsideIP, "FILTER_TARGET=" + f.root + "/filter-target"})
}

// verifyProbes checks the probes of p in phase, and their positive controls.
func (s *survey) verifyProbes(t *testing.T, p promise, phase string) {
	t.Helper()
	for _, each := range []*survey{s, s.control} {
		each.verifyRange(t, each.level, phase, each.ranges[p.name][0], each.ranges[p.name][1])
	}
}

// verifyAllProbes checks the probes of each promise that the level makes, in phases.
func (s *survey) verifyAllProbes(t *testing.T, phases ...string) {
	t.Helper()
	for _, p := range listPromises() {
		for _, phase := range phases {
			if p.probes != nil && s.isPromised(p) {
				s.verifyProbes(t, p, phase)
			}
		}
	}
}

func testSetupAndChecksAreConfined(t *testing.T, c *configuration) {
	c.getSurvey(t).verifyAllProbes(t, setupPhase, checkPhase)
}
