package govern

import (
	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// SourceRetired is the result of [Session.DeprecateSource].
type SourceRetired struct {
	Outcome
	CurrentSource       contract.Source  `json:"currentSource"`
	CurrentSourceDigest canon.Digest     `json:"currentSourceDigest"`
	DeprecatedSource    *contract.Source `json:"deprecatedSource,omitzero"`
	BlockingItems       []AffectedItem   `json:"blockingItems"`
}

func (r *SourceRetired) String() string {
	if r.Written || len(r.BlockingItems) > 0 {
		return r.summary
	}
	return r.Outcome.String() + " It needs --expected-source-digest " + string(r.CurrentSourceDigest)
}

func sourceRetired(id contract.SourceID) error {
	return fault.Invalid("source-already-deprecated", "%s is deprecated for good; register a new source", id)
}

// DeprecateSource retires a source that only deprecated items use.
func (g Session) DeprecateSource(id contract.SourceID, expected canon.Digest, signer Signer) (*SourceRetired, error) {
	result := new(SourceRetired)
	return result, g.update(&result.Outcome, func(s *store.Store) error {
		source, err := findSource(s, id)
		if err != nil {
			return err
		}
		if source.Status == contract.Deprecated {
			return sourceRetired(id)
		}
		result.CurrentSource, result.CurrentSourceDigest = *source, canon.Sum(source)
		if err := g.confirm("source", expected, result.CurrentSourceDigest); err != nil {
			return err
		}
		if result.BlockingItems = describeUsers(users(s, id), id, nil); len(result.BlockingItems) > 0 {
			result.describe("deprecate-source", "%s is still used by %s; revise or deprecate those first", id, canon.Brief(affectedIDs(result.BlockingItems)))
			if g.Write {
				return fault.Invalid("source-still-referenced", "%s", result.summary)
			}
			return nil
		}
		if s.Contract.SchemaVersion == 1 {
			s.Contract.SchemaVersion = 2
			for _, other := range s.Contract.Sources {
				other.Status = contract.Active
			}
		}
		source.Status, source.Deprecation, result.DeprecatedSource = contract.Deprecated, signer.sign(), source
		s.SourcesLock.Drop(id)
		result.describe("deprecate-source", "%s is deprecated.", id)
		return nil
	})
}
