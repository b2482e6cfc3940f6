package govern

import (
	"cmp"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// ItemChanged is the result of revising or deprecating an item.
type ItemChanged struct {
	Outcome
	CurrentItem       contract.Item      `json:"currentItem"`
	CurrentItemDigest canon.Digest       `json:"currentItemDigest"`
	ProposedItem      *contract.Item     `json:"proposedItem,omitzero"`
	DeprecatedItem    *contract.Item     `json:"deprecatedItem,omitzero"`
	PreflightFindings []contract.Finding `json:"preflightFindings"`
}

func (c *ItemChanged) String() string {
	if c.Written {
		return c.summary
	}
	text := c.Outcome.String() + " It needs --expected-item-digest " + string(c.CurrentItemDigest)
	if len(c.PreflightFindings) > 0 {
		text += "\nBut first:\n" + Checked{c.PreflightFindings}.String()
	}
	return text
}

func findItem(s *store.Store, id contract.ItemID) (*contract.Item, error) {
	if item := s.Item(id); item != nil {
		return item, nil
	}
	return nil, fault.Invalid("item-not-found", "the contract has no item %s; the ids are in %s", id, store.ContractFile)
}

func (g Session) changeItem(id contract.ItemID, expected canon.Digest, edit func(*store.Store, *contract.Item, *ItemChanged) error) (*ItemChanged, error) {
	result := new(ItemChanged)
	return result, g.update(&result.Outcome, func(s *store.Store) error {
		item, err := findItem(s, id)
		if err != nil {
			return err
		}
		if item.Status == contract.Deprecated {
			return fault.Invalid("item-already-deprecated", "%s is deprecated for good; propose a new item", id)
		}
		result.CurrentItem, result.CurrentItemDigest = *item, item.Digest()
		return cmp.Or(edit(s, item, result), g.confirm("item", expected, result.CurrentItemDigest))
	})
}

// Revise replaces an item, which then needs approval again.
func (g Session) Revise(draft *contract.Item, expected canon.Digest) (*ItemChanged, error) {
	return g.changeItem(draft.ID, expected, func(s *store.Store, item *contract.Item, result *ItemChanged) error {
		if err := checkDraft(s, draft); err != nil {
			return err
		}
		if draft.Kind != item.Kind || draft.Subject != item.Subject {
			return fault.Invalid("item-identity-change", "%s stays a %s on %s; to change either, deprecate it and propose a new item", item.ID, item.Kind, item.Subject)
		}
		*item, result.ProposedItem = *draft, draft
		result.describe("revise", "%s is revised, and waits for approve --pending.", item.ID)
		return nil
	})
}

// Deprecate retires an item, unless the rest would then be inconsistent.
func (g Session) Deprecate(id contract.ItemID, expected canon.Digest, signer Signer) (*ItemChanged, error) {
	return g.changeItem(id, expected, func(s *store.Store, item *contract.Item, result *ItemChanged) error {
		item.Status, item.Approval = contract.Deprecated, signer.sign()
		result.DeprecatedItem, result.PreflightFindings = item, inconsistencies(s)
		result.describe("deprecate", "%s is deprecated.", id)
		if g.Write && len(result.PreflightFindings) > 0 {
			return preflightFailure("maintenance-preflight-failed", result.PreflightFindings)
		}
		return nil
	})
}
