package govern

import (
	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// Registered is the result of [Session.Register].
type Registered struct {
	Outcome
	Source *contract.Source `json:"source"`
}

// Register adds a source and locks its digest.
func (g Session) Register(source *contract.Source) (*Registered, error) {
	result := &Registered{Source: source}
	if source.Local() {
		source.Digest = shape.Some(canon.SumBytes(nil)) // any digest, so that the rest can be checked before reading
	}
	if err := shape.Check("the source", source); err != nil {
		return nil, err
	}
	if _, err := (&contract.Contract{SchemaVersion: 1, Sources: []*contract.Source{source}}).Normalize(); err != nil {
		if fault.From(err).Code == "schema-invalid" { // the flags do not fit the kind
			err = fault.Recode("argument-conflict", err)
		}
		return nil, err
	}
	return result, g.update(&result.Outcome, func(s *store.Store) error {
		if source.Local() {
			digest, err := s.Disk.Digest(source)
			if err != nil {
				return store.Unreadable(source, err)
			}
			source.Digest = shape.Some(digest)
		}
		added, err := addSource(s, source)
		if added {
			result.describe("create", "%s is a registered source.", source.ID)
		} else {
			result.describe(unchanged, "%s is already registered.", source.ID)
		}
		return err
	})
}

// addSource puts a source into the contract and the lock, unless both have it.
func addSource(s *store.Store, source *contract.Source) (added bool, err error) {
	if s.Contract.SchemaVersion == 2 {
		source.Status = contract.Active
	}
	if known := s.Source(source.ID); known != nil {
		if known.Status != source.Status || !known.SamePlace(source) || known.Digest.Get() != source.Digest.Get() {
			return false, fault.Invalid("source-id-conflict",
				"the source %s exists with another location, content or status; choose another id, or run review-source --id %[1]s", source.ID)
		}
	} else {
		for _, other := range s.Contract.Sources {
			if other.Status != contract.Deprecated && other.SamePlace(source) {
				return false, fault.Invalid("source-location-conflict", "that location is already the source %s; cite that one", other.ID)
			}
		}
		s.Contract.Sources, added = append(s.Contract.Sources, source), true
	}
	if source.Local() && (added || s.Locked[source.ID] == "") {
		s.SourcesLock.Set(source.ID, source.Digest.Get())
		added = true
	}
	return added, nil
}
