package protocol

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

// The limits of a review.
const (
	MaxChecks = 32
	// MaxCheckTries is how often one check may end with no verdict before its attempt fails as ReviewError.
	MaxCheckTries = 3
	// MaxReviewFilesBytes bounds the tar archive of a task's held-out files.
	MaxReviewFilesBytes = 64 << 20
	// MaxListedInputs bounds CheckReport.ChangedInputs.
	MaxListedInputs   = 1000
	maxCheckNameBytes = 40
)

// The variables that a slot host sets for a check. It removes them from every other scope.
const (
	// EnvPiecesDirectory has a read-only copy of the task and its context.
	EnvPiecesDirectory = "ACE_PIECES_DIR"
	// EnvCheckNumber selects the command in an installed wrapper. It counts from 1.
	EnvCheckNumber = "ACE_CHECK_NUMBER"
	// EnvReviewAgent is "1" in the scope of a reviewing agent.
	EnvReviewAgent = "ACE_REVIEW_AGENT"
)

// ReviewCheck is a shell command that must exit with 0.
type ReviewCheck struct {
	Name    string `json:"name"`
	Command string `json:"command"`
}

// AgentCheckName is the name of the reviewing agent's check. No command has it.
const AgentCheckName = "agent"

var (
	// No shell command starts with a word that ends in a colon, so the prefix is unambiguous.
	checkNamePrefix = lazy.Regexp(`^([A-Za-z0-9][A-Za-z0-9_.-]{0,39}):(?:[ \t]+|$)`)
	checkNameWord   = lazy.Regexp(`[A-Za-z0-9_]+`)
)

// SplitCheckName splits a value of --review, which is "COMMAND" or "NAME: COMMAND". name is empty for the first form.
func SplitCheckName(value string) (name, command string) {
	if match := checkNamePrefix().FindStringSubmatch(value); match != nil {
		return match[1], value[len(match[0]):]
	}
	return "", value
}

// ParseChecks returns a check with a unique name for each value of --review. The default name is the command's first three words.
func ParseChecks(values []string) ([]ReviewCheck, error) {
	if len(values) > MaxChecks {
		return nil, Invalid("a review has at most %d checks, got %d", MaxChecks, len(values)).WithNext("combine some of them in a script")
	}
	checks, names := make([]ReviewCheck, len(values)), []string{AgentCheckName}
	for i, value := range values {
		name, command := SplitCheckName(value)
		if name != "" && slices.Contains(names, name) {
			return nil, Invalid("the check name %q is used twice, or is reserved", name).WithNext("give each --review another name")
		}
		checks[i], names = ReviewCheck{name, command}, append(names, name)
	}
	for i := range checks {
		command, _, _ := strings.Cut(checks[i].Command, " #")
		stem := cmp.Or(strings.Join(checkNameWord().FindAllString(command, 3), "-"), "check")
		stem = stem[:min(len(stem), maxCheckNameBytes-3)]
		for name, number := stem, 2; checks[i].Name == ""; name, number = fmt.Sprintf("%s-%d", stem, number), number+1 {
			if !slices.Contains(names, name) {
				checks[i].Name, names = name, append(names, name)
			}
		}
	}
	return checks, nil
}

// ReviewAgent is a coding agent that reviews a candidate, in local mode.
type ReviewAgent struct {
	Name  string `json:"name"`
	Model string `json:"model,omitzero"`
	// Command is the argv that starts it, and Host has its measured limits.
	Command []string    `json:"command"`
	Host    Conformance `json:"host"`
}

// CheckTarget is what one run of a check examines.
type CheckTarget string

// The targets.
const (
	// OnCandidate: a command runs on the candidate.
	OnCandidate CheckTarget = "candidate"
	// OnBaseline: a command runs on the candidate with every check input as in the base.
	OnBaseline CheckTarget = "baseline"
	// ByAgent: the reviewing agent reads the candidate.
	ByAgent CheckTarget = "agent"
)

// IsCommand reports whether a shell command runs for t, and not the reviewing agent.
func (t CheckTarget) IsCommand() bool { return t == OnCandidate || t == OnBaseline }

// CheckKey identifies one step of a review. A step that ends with no verdict runs again.
type CheckKey struct {
	// Number counts the commands from 1. It is zero for ByAgent.
	Number int         `json:"number,omitzero"`
	Target CheckTarget `json:"target"`
}

// CheckState is the state of one run of a check, or of all the checks of a review.
type CheckState string

// The states.
const (
	CheckStatePending CheckState = "pending"
	CheckStatePassed  CheckState = "passed"
	CheckStateFailed  CheckState = "failed"
	// CheckStateError is no verdict.
	CheckStateError CheckState = "error"
	// CheckStateInterrupted is a run that a stop, a reboot or the loss of its runner ended. It does not count as a try.
	CheckStateInterrupted CheckState = "interrupted"
	// CheckStateInputsChanged is the state of a review that passed on the candidate, and failed on the baseline tree.
	CheckStateInputsChanged CheckState = "inputs_changed"
)

// CheckSummary sums up the checks of a review.
type CheckSummary struct {
	State CheckState `json:"state"`
	// Count includes the reviewing agent. PassedCount counts those that have passed on the candidate.
	Count       int `json:"count"`
	PassedCount int `json:"passed"`
	// RequiresApproval is set if a person must approve after the checks have passed.
	RequiresApproval bool `json:"requires_approval,omitzero"`
}

// CheckReport is the JSON part of the reply to check_report_fetch.
type CheckReport struct {
	ReviewID ReviewID `json:"review_id"`
	CheckSummary
	CheckedTrees
	// ChangedInputs has the first MaxListedInputs of the ChangedInputCount check inputs that differ from the base.
	ChangedInputs  []string      `json:"changed_inputs,omitzero"`
	HasReviewFiles bool          `json:"review_files,omitzero"`
	Checks         []CheckResult `json:"checks"`
	// Findings are the reviewing agent's.
	Findings string `json:"findings,omitzero"`
}

// FindCheck returns the check that a step of the review belongs to.
func (r *CheckReport) FindCheck(key CheckKey) *CheckResult {
	return &r.Checks[cmp.Or(key.Number, len(r.Checks))-1]
}

// CheckedTrees has the git ids of what a review's checks run on.
type CheckedTrees struct {
	CandidateTree string `json:"candidate_tree"`
	// The rest is zero if the candidate changes no check input. BaselineHead is a commit of BaselineTree.
	BaselineTree      string `json:"baseline_tree,omitzero"`
	BaselineHead      Commit `json:"baseline_head,omitzero"`
	ChangedInputCount int    `json:"changed_input_count,omitzero"`
}

// CheckResult is a check with its runs, oldest first. The Command of the reviewing agent is its name.
type CheckResult struct {
	ReviewCheck
	Runs []CheckRun `json:"runs"`
}

// FindLastRun returns the latest run that examined target, or nil.
func (r *CheckResult) FindLastRun(target CheckTarget) *CheckRun {
	for i, run := range slices.Backward(r.Runs) {
		if run.Target == target {
			return &r.Runs[i]
		}
	}
	return nil
}

// CheckRun is one scope of a check. Its log is the evidence ReviewLogFile of Scope.
type CheckRun struct {
	Scope       ScopeID     `json:"scope"`
	Target      CheckTarget `json:"target"`
	State       CheckState  `json:"state"`
	Exit        *Exit       `json:"exit,omitzero"`
	SetupFailed bool        `json:"setup_failed,omitzero"`
}

// Describe returns the run's state with its cause, for people.
func (r CheckRun) Describe() string {
	switch {
	case r.SetupFailed:
		return string(r.State) + " in its set-up"
	case r.State == CheckStatePending || r.State == CheckStateInterrupted || r.Target == ByAgent && r.State != CheckStateError:
		return string(r.State)
	case r.Exit == nil:
		return "error: it did not start, or its end was not reported"
	case r.State != CheckStateError:
		return fmt.Sprintf("%s with %s", r.State, r.Exit)
	case r.Target == ByAgent:
		return fmt.Sprintf("error: %s, and no verdict was submitted", r.Exit)
	}
	return fmt.Sprintf("error: %s, %s", r.Exit, cmp.Or(checkErrorCauses[r.Exit.Code], "but its scope was stopped or its slot host failed"))
}

// The exit statuses with which a shell reports that it cannot run a command, and the base of those for a signal.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
	exitSignalBase    = 128
)

// checkErrorCauses has the exit statuses that are no verdict. A crash, such as SIGSEGV, is a failure.
var checkErrorCauses = map[int]string{
	75: "a temporary failure", exitNotExecutable: "a command cannot be executed", exitNotFound: "a command was not found",
	exitSignalBase + 1: "killed by SIGHUP", exitSignalBase + 2: "killed by SIGINT", exitSignalBase + 9: "killed by SIGKILL", exitSignalBase + 15: "killed by SIGTERM",
}

// IsCommandUnusable reports whether e says that a command was not found or cannot be executed.
func (e Exit) IsCommandUnusable() bool { return e.Code == exitNotExecutable || e.Code == exitNotFound }

// IsExternalFailure reports whether e is a temporary failure, or a kill from outside.
func (e Exit) IsExternalFailure() bool {
	return checkErrorCauses[e.Code] != "" && !e.IsCommandUnusable()
}

// FindingsRequest is a reviewing agent's verdict. Its findings follow as a part.
type FindingsRequest struct {
	Verdict ReviewVerdict `json:"verdict"`
}

// Validate checks the verdict.
func (r FindingsRequest) Validate() error { return r.Verdict.validate() }

// DiffSize is the size of a candidate's change to its base. A binary file has no lines.
type DiffSize struct {
	FileCount  int `json:"files"`
	Insertions int `json:"insertions"`
	Deletions  int `json:"deletions"`
}
