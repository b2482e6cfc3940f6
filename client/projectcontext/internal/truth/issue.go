package truth

import (
	"fmt"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
)

// Issue is a finding that is not closed.
type Issue struct {
	Affected
	name string
	// everywhere is set when the issue blocks but names no part of the project.
	everywhere bool
}

func (i Issue) String() string {
	names := slices.Concat(canon.Map(i.ItemIDs, func(id contract.ItemID) string { return string(id) }), canon.Map(i.Scopes, contract.Scope.String))
	if len(names) == 0 {
		return i.name
	}
	return fmt.Sprintf("%s (%s)", i.name, canon.Brief(names))
}

func (a Affected) empty() bool {
	return len(a.SourceIDs)+len(a.ItemIDs)+len(a.Subjects)+len(a.Scopes) == 0
}

func (f *Finding) issue() Issue {
	return Issue{f.Affected, f.Code, f.empty() && f.Severity != attention}
}

// OpenIssues returns the review's findings, and its decisions that did not close theirs.
func (r *Review) OpenIssues() []Issue {
	issues, listed := canon.Map(r.Findings, (*Finding).issue), map[canon.Digest]bool{}
	for _, f := range r.Findings {
		listed[f.Digest] = true
	}
	for _, o := range r.Outcomes {
		if o.State == resolved || listed[o.FindingDigest] {
			continue
		}
		issue := Issue{name: fmt.Sprintf("the %s decision on %.19s", o.State, o.FindingDigest)}
		if o.StillAffects != nil {
			issue.Affected = *o.StillAffects
		}
		issue.everywhere = issue.empty()
		issues = append(issues, issue)
	}
	return issues
}

// Reliance is what a task's delivery rests on. Its lists of ids are sorted sets.
type Reliance struct {
	Paths    []string
	Items    []contract.ItemID
	Subjects []contract.Subject
	Sources  []contract.SourceID
}

// TouchedBy reports whether the issue must withhold the delivery.
func (r Reliance) TouchedBy(issue Issue) bool {
	if len(issue.Scopes)+len(issue.ItemIDs)+len(issue.Subjects) == 0 {
		// Unrelated items share sources, so a source counts only when nothing narrower is named.
		return issue.everywhere || canon.Meets(r.Sources, issue.SourceIDs)
	}
	// One subject may have other answers in other scopes.
	bySubject := len(issue.Scopes) == 0 && canon.Meets(r.Subjects, issue.Subjects)
	return bySubject || issue.appliesTo(r.Paths) || canon.Meets(r.Items, issue.ItemIDs)
}
