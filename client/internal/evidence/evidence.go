// Package evidence finds an attempt's evidence by the name that a person gives.
package evidence

import (
	"context"
	"path"
	"slices"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// Find returns the key of the latest item called name. purposeID, unless empty, is the result, review or record that it belongs to.
// It prefers what the worker submitted to what the authority named, and an exact name to a path's last element.
// It returns Missing if no item matches.
func Find(ctx context.Context, attempt *client.Attempt, purposeID, name string) (protocol.EvidenceKey, error) {
	items, err := client.Collect(attempt.ListEvidence(ctx))
	if err != nil {
		return protocol.EvidenceKey{}, err
	}
	if purposeID != "" {
		items = slices.DeleteFunc(items, func(item protocol.Evidence) bool { return item.PurposeID != purposeID })
		if len(items) == 0 && name == protocol.NoteFile {
			return protocol.EvidenceKey{Kind: protocol.NoteEvidence, PurposeID: purposeID, ArtifactID: name}, nil
		}
	}
	for _, isMatch := range []func(protocol.Evidence) bool{
		func(item protocol.Evidence) bool { return item.Submitted && (item.Name == name || name == "") },
		func(item protocol.Evidence) bool { return item.Submitted && path.Clean(item.Name) == path.Clean(name) },
		func(item protocol.Evidence) bool { return item.ArtifactID == name },
		func(item protocol.Evidence) bool { return path.Base(item.Name) == name },
	} {
		matches := slices.DeleteFunc(slices.Clone(items), func(item protocol.Evidence) bool { return !isMatch(item) })
		if len(matches) == 0 {
			continue
		}
		latest := matches[len(matches)-1]
		if len(matches) > 1 && latest.Kind == protocol.ReviewEvidence {
			if latest, err = selectDecidingCheck(ctx, attempt, matches); err != nil {
				return protocol.EvidenceKey{}, err
			}
		}
		matches = slices.DeleteFunc(matches, func(item protocol.Evidence) bool { return item.PurposeID != latest.PurposeID })
		if len(matches) > 1 {
			return protocol.EvidenceKey{}, protocol.Invalid("%s has several such artifacts", latest.PurposeID).WithDetails(listNames(matches)).WithNext("name one in full")
		}
		return latest.EvidenceKey, nil
	}
	return protocol.EvidenceKey{}, protocol.Errorf(protocol.Missing, "attempt %s has no evidence called %q that you may read", attempt.ID, name).
		WithDetails(listNames(items)).WithNext("name one of those that it has")
}

// selectDecidingCheck returns the item of the first check that did not pass, or else the last of items.
func selectDecidingCheck(ctx context.Context, attempt *client.Attempt, items []protocol.Evidence) (protocol.Evidence, error) {
	status, err := attempt.GetStatus(ctx)
	if err == nil && status.ReviewScope != nil {
		if index := slices.IndexFunc(items, func(item protocol.Evidence) bool { return item.PurposeID == string(status.ReviewScope.Scope) }); index >= 0 {
			return items[index], nil
		}
	}
	return items[len(items)-1], err
}

func listNames(items []protocol.Evidence) (names []string) {
	for _, item := range items {
		names = append(names, item.Name)
	}
	return names
}
