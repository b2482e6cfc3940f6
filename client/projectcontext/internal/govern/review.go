package govern

import (
	"fmt"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// The states of a reviewed source that need no action, and the one that can be accepted.
const (
	sourceDeprecated = string(contract.Deprecated)
	sourceChanged    = "changed"
)

// SourceReview says whether a source has changed, and what rests on it.
type SourceReview struct {
	Status             string           `json:"status"`
	Reason             string           `json:"reason,omitzero"`
	Source             *contract.Source `json:"source"`
	SourceObjectDigest canon.Digest     `json:"sourceObjectDigest"`
	ContractDigest     canon.Digest     `json:"contractDigest"`
	LockedDigest       *canon.Digest    `json:"lockedDigest"`
	CurrentDigest      *canon.Digest    `json:"currentDigest"`
	Impact             struct {
		Items []AffectedItem `json:"items"`
	} `json:"impact"`
}

// AffectedItem is an item that rests on a source.
type AffectedItem struct {
	ID         contract.ItemID  `json:"id"`
	ItemDigest canon.Digest     `json:"itemDigest"`
	Kind       contract.Kind    `json:"kind"`
	Subject    contract.Subject `json:"subject"`
	Scope      contract.Scope   `json:"scope"`
	Reasons    []string         `json:"reasons"`
}

func affectedIDs(items []AffectedItem) []contract.ItemID {
	return canon.Map(items, func(a AffectedItem) contract.ItemID { return a.ID })
}

// ExitCode is 1 when the source needs attention.
func (r *SourceReview) ExitCode() fault.Exit {
	if r.Status == unchanged || r.Status == sourceDeprecated {
		return fault.ExitOK
	}
	return fault.ExitRefused
}

func (r *SourceReview) String() string {
	text := fmt.Sprintf("%s is %s.", r.Source.ID, r.Status)
	if r.Status != sourceChanged {
		return text
	}
	text += fmt.Sprintf(" To accept it, run:\n  project-context accept-source-change --write --id %s --expected-digest %s", r.Source.ID, *r.CurrentDigest)
	if len(r.Impact.Items) > 0 {
		text += " --affected-items " + canon.Join(affectedIDs(r.Impact.Items), " ") + "\nThose items will need approval again."
	}
	return text
}

func findSource(s *store.Store, id contract.SourceID) (*contract.Source, error) {
	if source := s.Source(id); source != nil {
		return source, nil
	}
	return nil, fault.Invalid("source-not-found", "the contract has no source %s; the ids are in %s", id, store.ContractFile)
}

// ReviewSource compares a local source with the disk.
func ReviewSource(s *store.Store, id contract.SourceID) (*SourceReview, error) {
	source, err := findSource(s, id)
	if err != nil {
		return nil, err
	}
	review := &SourceReview{Status: sourceDeprecated, Source: source, SourceObjectDigest: canon.Sum(source), ContractDigest: s.Snapshots.Contract}
	if source.Status == contract.Deprecated {
		return review, nil
	}
	if !source.Local() {
		return nil, fault.Invalid("source-review-unsupported", "%s is a %s, which has no file to compare", id, source.Kind)
	}
	if locked, ok := s.Locked[id]; ok {
		review.LockedDigest = &locked
	}
	review.Impact.Items = impact(s, id)
	switch actual, err := s.Disk.Digest(source); {
	case store.Absent(err):
		review.Status, review.Reason = "missing", "source-missing"
	case err != nil:
		review.Status, review.Reason = "unreadable", store.Unreadable(source, err).Code
	case s.Current(source):
		review.Status, review.CurrentDigest = unchanged, &actual
	default:
		review.Status, review.CurrentDigest = sourceChanged, &actual
	}
	return review, nil
}

// users returns the items, deprecated ones aside, that cite or verify with a source.
func users(s *store.Store, id contract.SourceID) []*contract.Item {
	return canon.Filter(s.Items, func(i *contract.Item) bool { return i.Status != contract.Deprecated && canon.Has(i.Evidence(), id) })
}

// impact returns the approved users of a source, and all that override them.
func impact(s *store.Store, id contract.SourceID) []AffectedItem {
	direct := canon.Filter(users(s, id), func(i *contract.Item) bool { return i.Status == contract.Approved })
	overriders := s.Overriders(direct...)
	for item := range overriders {
		direct = append(direct, item)
	}
	return describeUsers(slices.Compact(contract.Sorted(direct)), id, overriders)
}

func describeUsers(items []*contract.Item, id contract.SourceID, overriders map[*contract.Item]bool) []AffectedItem {
	return canon.Map(items, func(item *contract.Item) AffectedItem {
		var reasons []string
		if overriders[item] {
			reasons = append(reasons, "override-dependent")
		}
		if slices.Contains(item.Sources, id) {
			reasons = append(reasons, "source")
		}
		if item.Verification.Get().Source == id {
			reasons = append(reasons, "verification")
		}
		return AffectedItem{item.ID, item.Digest(), item.Kind, item.Subject, item.Scope, reasons}
	})
}

// Accepted is the result of [Session.AcceptSourceChange].
type Accepted struct {
	Outcome
	Source         contract.SourceID `json:"source"`
	PreviousDigest canon.Digest      `json:"previousDigest"`
	AcceptedDigest canon.Digest      `json:"acceptedDigest"`
	AffectedItems  []contract.ItemID `json:"affectedItems"`
}

// AcceptSourceChange stores a source's new digest and takes approval from what
// rests on it. The digest and the items must be those of the review.
func (g Session) AcceptSourceChange(id contract.SourceID, digest canon.Digest, affected []contract.ItemID) (*Accepted, error) {
	result := &Accepted{Source: id, AcceptedDigest: digest, AffectedItems: canon.Set(affected)}
	result.describe("accept-source-change", "The change to %s is accepted. Items that now wait for approve --pending: %d.", id, len(result.AffectedItems))
	return result, g.update(&result.Outcome, func(s *store.Store) error {
		review, err := ReviewSource(s, id)
		switch {
		case err != nil:
			return err
		case review.Status == sourceDeprecated:
			return sourceRetired(id)
		case review.Status == unchanged:
			return fault.Invalid("source-not-changed", "%s has not changed, so there is nothing to accept", id)
		case review.Status != sourceChanged:
			return fault.Invalid("source-change-not-acceptable", "%s is %s; restore %s, or revise the items that cite it", id, review.Status, review.Source.Path)
		case *review.CurrentDigest != digest:
			return fault.Refused("source-accept-digest-mismatch", "%s does not have that digest now; run review-source --id %[1]s again", id)
		case !slices.Equal(result.AffectedItems, affectedIDs(review.Impact.Items)):
			return fault.Refused("source-impact-changed", "--affected-items must be exactly those that review-source --id %s lists", id)
		}
		result.PreviousDigest, review.Source.Digest = review.Source.Digest.Get(), shape.Some(digest)
		s.SourcesLock.Set(id, digest)
		for _, item := range canon.Map(result.AffectedItems, s.Item) {
			item.Status, item.Approval = contract.Proposed, nil
		}
		return nil
	})
}
