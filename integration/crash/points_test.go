package crash

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

var (
	// ignoredPoints are those of the checks after a scenario, and those around a request that add nothing to the points of its mutation or its caller.
	ignoredPoints = regexp.MustCompile(`^ace-assign journal|: (receiving|answering) `)
	// requestPoints are the exceptions: these requests change what the daemon holds in memory.
	requestPoints = regexp.MustCompile(`: (receiving|answering) (submit_tasks|request_merge|claim_actions|report_action|provide_environment)$`)
	// polledPoints are reached a varying number of times. Only the first is tried.
	polledPoints = regexp.MustCompile(`publication|attempt_status|task_status|merge_queue_status|attempt_timeline|read_output|append_output|authority_status`)
	// orchestrationPoints are those of a client, the runner or the daemon. The others are inside a scope.
	orchestrationPoints = regexp.MustCompile(`^(ace-authorityd|ace-runner|ace-assign (run|retry|answer|queue|terminate|merge)):`)
)

// minClaimCount is how often any run claims actions: for the worker, the review, the cleanup and the notification.
const minClaimCount = 4

func TestACrashAtEveryPointKeepsThePromises(t *testing.T) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			for _, point := range s.listPoints(t) {
				t.Run(point, func(t *testing.T) {
					t.Parallel()
					s.crashAt(t, point)
				})
			}
		})
	}
}

// listPoints runs the scenario once, and returns the selected points that it has reached, each with its count.
func (s scenario) listPoints(t *testing.T) (points []string) {
	// A cleanup would close it only after all the subtests.
	f := newFixtureIn(sandbox.At(t, t.TempDir()), s.earlierCrashes...)
	defer f.Close()
	f.requireOutcomes(s.run(f))
	counts, selector := map[string]int{}, regexp.MustCompile(s.selector)
	for _, point := range f.listReachedPoints() {
		counts[point]++
		switch countedPoint := fmt.Sprintf("%s #%d", point, counts[point]); {
		case ignoredPoints.MatchString(point) && !requestPoints.MatchString(point):
		case polledPoints.MatchString(point) && counts[point] > 1:
		case strings.HasSuffix(point, "claim_actions") && counts[point] > minClaimCount:
		case selector.MatchString(countedPoint):
			points = append(points, countedPoint)
		}
	}
	for _, point := range s.requiredPoints {
		if !slices.Contains(points, point+" #1") {
			t.Errorf("the scenario does not try %q", point)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
	return points
}

func (s scenario) crashAt(t *testing.T, point string) {
	f := newFixture(t, s.earlierCrashes...)
	if strings.HasPrefix(point, "ace-slot host:") {
		f.repeatedCheckCount = 1
	}
	if f.armPoint(point); orchestrationPoints.MatchString(point) || s.selectsOnlyCheckScopes {
		f.requireOutcomes(s.run(f))
	} else {
		crashInsideScope(f, point)
	}
	if f.hasArmedPoint() {
		t.Error("nothing crashed")
	}
}

// crashInsideScope is for the death of a slot host, a gate or a worker's command, which may fail the attempt.
func crashInsideScope(f *fixture, point string) {
	f.runSingleTask()
	f.awaitEnd("task")
	attempts := f.checkAttempts(f.listSettledTasks()[0])
	for _, status := range attempts {
		if !status.State.Ended() || status.State == protocol.Uncertain || status.WorkerScope.Proof == "" || !status.WorkerScope.Closed {
			f.T.Errorf("the scope was not proved empty: %+v", status)
		}
	}
	// Without its slot host, only the end of its pid namespace proves a scope empty.
	if strings.HasPrefix(point, "ace-slot host:") && !slices.ContainsFunc(attempts, f.hasEndedNamespace) {
		f.T.Errorf("no scope has the proof %s, although a slot host died: %+v", protocol.ProofNamespaceEnded, attempts)
	}
	f.verifyState()
}

// hasEndedNamespace reports whether any scope of the attempt has that proof. Its status shows only the last check's.
func (f *fixture) hasEndedNamespace(status *protocol.Status) bool {
	for record, err := range f.Client.Attempt(status.AttemptID).ListTimeline(f.Context) {
		f.Check(err)
		for _, event := range record.Events {
			if strings.HasSuffix(event.Detail, string(protocol.ProofNamespaceEnded)) {
				return true
			}
		}
	}
	return false
}
