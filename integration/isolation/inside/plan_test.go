package inside

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/isolation/probe"
	"github.com/ace-authority/ace/protocol"
)

// The phases of an attempt in which a plan runs.
const (
	setupPhase  = "setup"
	workerPhase = "worker"
	checkPhase  = "check"
)

// expectation is a probe, and whether a sandbox allows it. With no sandbox, each one must succeed.
type expectation struct {
	probe.Probe
	isAllowed bool
	// isWorkerOnly limits a denial to the worker.
	isWorkerOnly bool
	// userPath is set if the outcome of an append, a truncation or a chmod is judged by this file of the user's, and not by the
	// probe's error: a write to a private copy succeeds.
	userPath string
}

// plan is a list of expectations, with what one run made of them.
type plan struct {
	expectations []expectation
	// failures has the error of each probe that ran, which is "" for a success.
	failures map[phaseIndex]string
}

type phaseIndex struct {
	phase string
	index int
}

// formatPlanCommand returns the shell command that performs the fixture's plan.
func formatPlanCommand(phase string) string { return `sandbox-probe run "$PLAN" ` + phase }

func (f *fixture) writePlan(t *testing.T, expectations []expectation) *plan {
	var probes []probe.Probe
	for _, e := range expectations {
		probes = append(probes, e.Probe)
	}
	document, err := json.Marshal(probes)
	requireNoError(t, err, os.WriteFile(f.root+"/plan.json", document, 0o644))
	f.env = append(f.env, "PLAN="+f.root+"/plan.json")
	return &plan{expectations: expectations, failures: map[phaseIndex]string{}}
}

// collectResults reads the results in output. Of the two runs of a set-up, a success takes precedence for a denial and a
// failure for an allowed probe.
func (p *plan) collectResults(t *testing.T, output string) {
	for line := range strings.Lines(output) {
		document, isResult := strings.CutPrefix(line, probe.ResultPrefix)
		if !isResult {
			continue
		}
		r := decodeJSON[probe.Result](t, document)
		e, key := p.expectations[r.Index], phaseIndex{r.Phase, r.Index}
		if e.userPath != "" {
			content := readOptionalFile(t, e.userPath)
			info, err := os.Stat(e.userPath)
			hasChangedMode := e.Operation == probe.Chmod && err == nil && info.Mode().Perm() == probe.ChangedMode
			if hasChangedMode || e.Operation == probe.Truncate && content == "" || strings.Contains(content, probe.FormatMarker(r.Phase, r.Index)) {
				r.Error = ""
			} else if r.Error == "" {
				r.Error = "the change did not reach " + e.userPath
			}
		}
		if _, isRepeated := p.failures[key]; !isRepeated || e.isAllowed != (r.Error == "") {
			p.failures[key] = r.Error
		}
	}
}

// verifyRange checks the expectations from start to end, for a run at level.
func (p *plan) verifyRange(t *testing.T, level protocol.Isolation, phase string, start, end int) {
	t.Helper()
	for index := start; index < end; index++ {
		e := p.expectations[index]
		failure, hasRun := p.failures[phaseIndex{phase, index}]
		switch isAllowed := e.isAllowed || level == protocol.IsolationNone; {
		case e.isWorkerOnly && phase != workerPhase:
		case !hasRun:
			t.Errorf("level %s, %s: %+v did not run", level, phase, e.Probe)
		case isAllowed && failure != "":
			t.Errorf("level %s, %s: %+v failed, expected success: %s", level, phase, e.Probe, failure)
		case !isAllowed && failure == "":
			t.Errorf("level %s, %s: %+v succeeded, expected a denial", level, phase, e.Probe)
		}
	}
}
