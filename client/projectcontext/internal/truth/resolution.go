package truth

import (
	"cmp"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
)

// Resolution is a way to close a finding.
type Resolution string

const (
	keepCurrent     Resolution = "keep-current-baseline"
	deferConflict   Resolution = "defer-scoped-conflict"
	acceptChange    Resolution = "accept-branch-change"
	composeChanges  Resolution = "compose-compatible-changes"
	splitScope      Resolution = "split-scope-or-override"
	replaceSource   Resolution = "replace-or-deprecate-source"
	fixSource       Resolution = "fix-source-and-rerun"
	refreshEvidence Resolution = "refresh-promotion-evidence"
	fixExternally   Resolution = "external-implementation-fix-required"
)

// Shape states the rule for decoding.
func (Resolution) Shape() string {
	return "enum=" + canon.Join([]Resolution{
		keepCurrent, deferConflict, acceptChange, composeChanges, splitScope, replaceSource, fixSource, refreshEvidence, fixExternally,
	}, "|")
}

// State is what a finding waits for.
type State string

const (
	needsDecision     State = "needs-human-decision"
	needsContract     State = "contract-action-required"
	needsExternalFix  State = "external-fix-required"
	needsRevalidation State = "revalidation-required"
	deferredOpen      State = "deferred-open"
	resolved          State = "resolved"
)

// Shape states the rule for decoding.
func (State) Shape() string {
	return "enum=" + canon.Join([]State{needsDecision, needsContract, needsExternalFix, needsRevalidation, deferredOpen, resolved}, "|")
}

// ResolutionContract says exactly what closes a finding.
type ResolutionContract struct {
	State       State        `json:"resolutionState"`
	Resolutions []Resolution `json:"resolutionKinds" shape:"sorted,min=1"`
	HumanInputs []string     `json:"requiredHumanInputs" shape:"unique"`
	NextActions []Action     `json:"nextActions" shape:"min=1"`
	Evidence    []string     `json:"requiredPostResolutionEvidence" shape:"id,unique"`
	Criteria    []string     `json:"completionCriteria" shape:"id,unique,min=1"`
	Recompute   bool         `json:"recomputeFromCurrentBaseline" shape:"enum=true"`
}

// Action is the next step of one resolution: a read-only command, work outside
// this tool, or values that only a person can give.
type Action struct {
	Kind        Resolution      `json:"resolutionKind"`
	Invocation  *Invocation     `json:"invocation,omitzero"`
	External    *ExternalAction `json:"externalAction,omitzero"`
	HumanInputs []string        `json:"requiredHumanInputs,omitzero" shape:"unique"`
}

// Invocation is a project-context command, to be run in the project's root.
type Invocation struct {
	Command string   `json:"command" shape:"id"`
	Args    []string `json:"args"`
}

// ExternalAction is work that this tool never does.
type ExternalAction struct {
	Kind      string              `json:"kind" shape:"id"`
	Paths     []string            `json:"affectedPaths,omitzero"`
	ItemIDs   []contract.ItemID   `json:"affectedItemIds,omitzero"`
	SourceIDs []contract.SourceID `json:"affectedSourceIds,omitzero"`
}

func (r *reconciler) contractFor(f *Finding) ResolutionContract {
	c := ResolutionContract{
		State: needsDecision, Resolutions: f.Resolutions, Criteria: criteria, Recompute: true,
		Evidence: []string{"current-project-snapshots", "current-source-and-item-baselines", "project-context-clean"},
	}
	offers := func(kinds ...Resolution) bool { return canon.Meets(f.Resolutions, kinds) }
	switch {
	case offers(fixExternally):
		c.State = needsExternalFix
		c.Evidence = append(c.Evidence, "code-snapshot", "test-results", "artifact-snapshot", "acceptance-suite-snapshot")
	case offers(acceptChange) && offers(keepCurrent):
		// Either side may be right, so no contract action is due before someone chooses.
	case offers(acceptChange, composeChanges, splitScope, replaceSource):
		c.State = needsContract
	case offers(fixSource, refreshEvidence):
		c.State = needsRevalidation
	}
	for _, kind := range f.Resolutions {
		for _, action := range r.actionsFor(kind, f.Affected) {
			c.NextActions, c.HumanInputs = append(c.NextActions, action), canon.Set(c.HumanInputs, action.HumanInputs)
		}
	}
	return c
}

func (r *reconciler) actionsFor(kind Resolution, affected Affected) []Action {
	action := Action{Kind: kind}
	switch kind {
	case fixSource:
		action.External = &ExternalAction{Kind: "refresh-project-baseline-and-contract-state", ItemIDs: affected.ItemIDs, SourceIDs: affected.SourceIDs}
	case refreshEvidence:
		action.External = &ExternalAction{Kind: "refresh-host-promotion-evidence", ItemIDs: affected.ItemIDs, SourceIDs: affected.SourceIDs}
	case fixExternally:
		paths := canon.Map(affected.Scopes, func(scope contract.Scope) string { return cmp.Or(scope.Path, contract.Root) })
		action.External = &ExternalAction{Kind: "fix-implementation-outside-project-context", Paths: canon.Collated(paths)}
	case composeChanges:
		action.HumanInputs = []string{"value", "statement", "sourceIds"}
	case splitScope:
		action.HumanInputs = []string{"scopes", "overrideIds"}
	case replaceSource:
		return r.sourceActions(affected.SourceIDs)
	default:
		action.HumanInputs = []string{"decisionRationale"}
	}
	return []Action{action}
}

// sourceActions starts with a review of each source that has a file to review.
func (r *reconciler) sourceActions(ids []contract.SourceID) []Action {
	var actions []Action
	for _, id := range ids {
		if source := r.store.Source(id); source != nil && source.Local() {
			actions = append(actions, Action{Kind: replaceSource, Invocation: &Invocation{"review-source", []string{"--project", ".", "--id", string(id)}}})
		}
	}
	if actions == nil {
		return []Action{{Kind: replaceSource, HumanInputs: []string{"sourceIds"}}}
	}
	return actions
}

func rolesFor(resolutions []Resolution) []string {
	switch {
	case slices.Contains(resolutions, refreshEvidence):
		return []string{"host-operator", "qa-owner"}
	case slices.Contains(resolutions, keepCurrent):
		return []string{"business-owner", "truth-maintainer"}
	case slices.Contains(resolutions, deferConflict) && slices.Contains(resolutions, fixSource):
		return []string{"subject-owner", "truth-maintainer"}
	}
	return []string{"truth-maintainer"}
}
