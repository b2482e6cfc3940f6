package forge

import (
	"slices"

	"github.com/ace-authority/ace/protocol"
)

// latestChecks collects the result with the highest id for each check name, in order of first appearance.
type latestChecks struct {
	checks []protocol.ForgeCheck
	ids    []int64
}

func (l *latestChecks) add(id int64, check protocol.ForgeCheck) {
	index := slices.IndexFunc(l.checks, func(other protocol.ForgeCheck) bool { return other.Name == check.Name })
	if index < 0 {
		l.checks, l.ids = append(l.checks, check), append(l.ids, id)
	} else if id >= l.ids[index] {
		l.checks[index], l.ids[index] = check, id
	}
}

// normalizeState maps the state of a commit status, or the status or conclusion of a check run, to that of a required check.
// Whether Gitea's "warning" blocks a merge depends on its version, so that is unknown.
func normalizeState(state string) string {
	switch state {
	case "success", "neutral", "skipped":
		return protocol.ForgeCheckSuccess
	case "failure", "error", "cancelled", "timed_out", "action_required", "startup_failure":
		return protocol.ForgeCheckFailure
	case "pending", "queued", "in_progress", "waiting", "requested":
		return protocol.ForgeCheckPending
	}
	return protocol.ForgeCheckUnknown
}

// selectRequiredChecks returns the reported checks that match any of contexts, with normalized states.
// It adds a check in missingState for each context that matches none.
func selectRequiredChecks(contexts []string, reported []protocol.ForgeCheck, matches func(context, name string) bool, missingState string) (required []protocol.ForgeCheck) {
	add := func(check protocol.ForgeCheck) {
		if !slices.Contains(required, check) {
			required = append(required, check)
		}
	}
	for _, context := range contexts {
		isReported := false
		for _, check := range reported {
			if matches(context, check.Name) {
				isReported, check.State = true, normalizeState(check.State)
				add(check)
			}
		}
		if !isReported {
			add(protocol.ForgeCheck{Name: context, State: missingState})
		}
	}
	return required
}
