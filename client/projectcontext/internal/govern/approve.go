package govern

import (
	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// Approved is the result of [Session.Approve].
type Approved struct {
	Outcome
	Mode        string            `json:"mode"`
	ApprovedIDs []contract.ItemID `json:"approvedIds"`
}

// Approve approves items of the proposal file or, without one, proposed items
// that are already in the contract.
func (g Session) Approve(proposalFile string, ids []contract.ItemID, signer Signer) (*Approved, error) {
	result := &Approved{Mode: "pending", ApprovedIDs: canon.Set(ids)}
	result.describe("approve", "Approved: %s.", canon.Brief(result.ApprovedIDs))
	return result, g.update(&result.Outcome, func(s *store.Store) (err error) {
		var items []*contract.Item
		if proposalFile == "" {
			items, err = pendingItems(s, result.ApprovedIDs)
		} else {
			result.Mode = "proposal"
			items, err = adoptProposal(s, proposalFile, result.ApprovedIDs)
		}
		if err != nil {
			return err
		}
		signature := signer.sign()
		for _, item := range items {
			item.Status, item.Approval = contract.Approved, signature
		}
		if findings := inconsistencies(s); len(findings) > 0 {
			return preflightFailure("approval-preflight-failed", findings)
		}
		return nil
	})
}

func pendingItems(s *store.Store, ids []contract.ItemID) ([]*contract.Item, error) {
	var items []*contract.Item
	for _, id := range ids {
		item, err := findItem(s, id)
		if err != nil {
			return nil, err
		}
		if item.Status != contract.Proposed {
			return nil, fault.Invalid("item-not-pending", "%s is %s; only a proposed item can be approved", id, item.Status)
		}
		items = append(items, item)
	}
	for _, id := range contract.EvidenceOf(items) {
		if source := s.Source(id); source.Local() && !s.Current(source) {
			return nil, fault.Refused("pending-source-changed", "the source %s is not as it was accepted; run review-source --id %[1]s", id)
		}
	}
	return items, nil
}

// adoptProposal adds the named items, and the sources they need, to the contract.
func adoptProposal(s *store.Store, path string, ids []contract.ItemID) ([]*contract.Item, error) {
	proposal, err := readProposal(s, path)
	if err != nil {
		return nil, err
	}
	offered := contract.NewIndex(&contract.Contract{Sources: proposal.Sources, Items: proposal.Items})
	type place struct {
		subject contract.Subject
		scope   contract.Scope
	}
	owners := map[place]contract.ItemID{}
	for _, item := range s.Items {
		if item.Status == contract.Approved {
			owners[place{item.Subject, item.Scope.Key()}] = item.ID
		}
	}
	items := canon.Map(ids, offered.Item)
	for i, item := range items {
		if item == nil {
			return nil, fault.Invalid("proposal-id-missing", "%s has no item %s; it has %s", path, ids[i], canon.Brief(contract.IDs(offered.Items)))
		}
		if s.Item(item.ID) != nil {
			return nil, idTaken(item.ID)
		}
		at := place{item.Subject, item.Scope.Key()}
		if owner := owners[at]; owner != "" {
			return nil, fault.Invalid("subject-scope-conflict", "%s already answers %s for the scope %s; revise it instead", owner, item.Subject, item.Scope)
		}
		owners[at] = item.ID
	}
	for _, id := range contract.EvidenceOf(items) {
		if err := adoptSource(s, offered.Source(id)); err != nil {
			return nil, err
		}
	}
	s.Contract.Items = append(s.Contract.Items, items...)
	return items, nil
}

func adoptSource(s *store.Store, source *contract.Source) error {
	if source.Local() {
		actual, err := s.Disk.Digest(source)
		if err != nil {
			return store.Unreadable(source, err)
		}
		if actual != source.Digest.Get() {
			return fault.Refused("proposal-source-changed", "%s has changed since the proposal; run review-source --id %s, then propose again", source.Path, source.ID)
		}
	}
	_, err := addSource(s, source)
	return err
}
