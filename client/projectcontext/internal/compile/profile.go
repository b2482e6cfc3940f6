package compile

import (
	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// rule is what the retrieval profile says about one item.
type rule struct {
	ItemID   contract.ItemID   `json:"itemId"`
	Requires []contract.ItemID `json:"requires" shape:"unique"`
	Aliases  []string          `json:"aliases" shape:"unique,text"`
}

type profile map[contract.ItemID]rule

// readPolicy decodes the value of the one approved policy on a subject, or
// returns nil if there is none. Its errors start with name.
func readPolicy[T any](s *store.Store, subject contract.Subject, name string) (*T, error) {
	policies := s.Policies(subject)
	if len(policies) > 1 {
		return nil, fault.Invalid(name+"-conflict", "%s all have the subject %s; deprecate all but one", canon.Brief(contract.IDs(policies)), subject)
	}
	if len(policies) == 0 {
		return nil, nil
	}
	value, _, err := shape.Decode[T]("the value of "+string(policies[0].ID), policies[0].Value)
	return value, fault.Recode(name+"-invalid", err)
}

func readProfile(s *store.Store) (profile, error) {
	value, err := readPolicy[struct {
		Rules []rule `json:"rules"`
	}](s, "project.context-retrieval", "retrieval-profile")
	if value == nil {
		return nil, err
	}
	invalid := func(problem string, ids ...contract.ItemID) error {
		return fault.Invalid("retrieval-profile-invalid", "the retrieval profile %s: %s; revise the profile or those items", problem, canon.Brief(ids))
	}
	rules, required := profile{}, map[contract.ItemID]bool{}
	var owners []contract.ItemID
	for _, r := range value.Rules {
		rules[r.ItemID], owners = r, append(owners, r.ItemID)
		for _, id := range r.Requires {
			if required[id] = true; s.Item(id) == nil {
				return nil, invalid("requires an unknown item", id)
			}
		}
	}
	for _, id := range owners {
		// A required item that is not approved blocks only the tasks that need it.
		if s.Approved(id) == nil && !required[id] {
			return nil, invalid("has a rule for an item that is not approved", id)
		}
	}
	if loop := contract.Cycle(owners, func(id contract.ItemID) []contract.ItemID { return rules[id].Requires }); loop != nil {
		return nil, invalid("has a loop of requirements", loop...)
	}
	return rules, nil
}
