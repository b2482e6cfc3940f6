package govern

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// Checked is the result of [Check].
type Checked struct {
	Findings []contract.Finding `json:"findings"`
}

// Check reports what is wrong with the project. A store that breaks its schema
// is a finding; one that cannot be read at all is an error.
func Check(root store.Root) (Checked, error) {
	s, err := store.Load(root)
	if err == nil {
		return Checked{s.Check()}, nil
	}
	if cause := fault.From(err); strings.HasPrefix(cause.Code, "schema-") || strings.HasPrefix(cause.Code, "source-reference-") {
		return Checked{[]contract.Finding{{Code: cause.Code, Message: cause.Message}}}, nil
	}
	return Checked{}, err
}

// ExitCode is 0 only without findings.
func (c Checked) ExitCode() fault.Exit {
	switch {
	case slices.ContainsFunc(c.Findings, store.EditedByHand):
		return fault.ExitEdited
	case len(c.Findings) > 0:
		return fault.ExitRefused
	}
	return fault.ExitOK
}

func (c Checked) String() string {
	if len(c.Findings) == 0 {
		return "No findings."
	}
	return strings.Join(canon.Map(c.Findings, func(f contract.Finding) string { return f.Code + ": " + f.Message }), "\n")
}

// Status sums up a project in any state.
type Status struct {
	Health       string              `json:"health"`
	Project      *contract.Project   `json:"project"`
	Snapshots    *contract.Snapshots `json:"snapshots"`
	FindingCodes []string            `json:"findingCodes"`
	NextActions  []string            `json:"nextActions"`

	exit   fault.Exit
	advice string
}

// ExitCode is 0 only when the project is clean.
func (s *Status) ExitCode() fault.Exit { return s.exit }

func (s *Status) String() string { return fmt.Sprintf("Health: %s\n%s", s.Health, s.advice) }

const resolveConflict = "resolve-conflict"

// StatusOf reports a project's health and what to do next.
func StatusOf(root store.Root) *Status {
	missing := canon.Filter(store.Files, func(path string) bool {
		_, err := root.Resolve(path)
		return store.Absent(err)
	})
	if len(missing) == len(store.Files) {
		return &Status{Health: "uninitialized", NextActions: []string{"init"}, exit: fault.ExitRefused, advice: "Run init to start a contract."}
	}
	s, err := store.Load(root)
	if err != nil {
		health, cause := "invalid", fault.From(err)
		if len(missing) > 0 {
			health, cause = "partial", fault.Invalid("project-state-partial", "restore %s", canon.Brief(missing))
		}
		return &Status{Health: health, FindingCodes: []string{cause.Code}, NextActions: []string{resolveConflict}, exit: fault.ExitInvalid, advice: cause.Error()}
	}
	checked := Checked{s.Check()}
	status := &Status{
		Project: new(s.Project()), Snapshots: &s.Snapshots, exit: checked.ExitCode(), advice: checked.String(),
		FindingCodes: canon.Set(canon.Map(checked.Findings, func(f contract.Finding) string { return f.Code })),
		NextActions:  canon.Set(canon.Map(checked.Findings, nextAction)),
	}
	switch status.exit {
	case fault.ExitOK:
		status.Health, status.NextActions = "clean", []string{"compile-task-context"}
	case fault.ExitEdited:
		status.Health = "conflict"
	default:
		status.Health = "attention"
	}
	return status
}

func nextAction(f contract.Finding) string {
	switch {
	case f.Code == contract.ApprovalPending:
		return "review-pending"
	case f.Source != "":
		return "review-source-change"
	case !f.Blocking() && !store.EditedByHand(f):
		return "republish-generated-files"
	}
	return resolveConflict
}
