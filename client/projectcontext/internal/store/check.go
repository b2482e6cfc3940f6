package store

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// Check reports everything that is wrong with the project.
func (s *Store) Check() []contract.Finding {
	findings := slices.Concat(s.CheckLock(), s.Pending(), s.Inconsistencies(), s.checkProjections())
	for _, source := range s.Contract.Sources {
		findings = append(findings, s.CheckSource(source)...)
	}
	for _, item := range s.Items {
		if item.Status == contract.Approved {
			findings = append(findings, s.Verify(item)...)
		}
	}
	slices.SortStableFunc(findings, func(a, b contract.Finding) int { return cmp.Compare(a.Code, b.Code) })
	return findings
}

// CheckLock compares the sources lock with the contract. It reads no source.
func (s *Store) CheckLock() []contract.Finding {
	var findings []contract.Finding
	report := func(code string, id contract.SourceID, problem string) {
		findings = append(findings, contract.Finding{Code: code, Source: id,
			Message: fmt.Sprintf("the source %s %s; restore %s, or repeat the command that was interrupted", id, problem, SourcesFile)})
	}
	for _, source := range s.Contract.Sources {
		switch locked := s.Locked[source.ID]; {
		case source.Status == contract.Deprecated && locked != "":
			report("source-lock-deprecated", source.ID, "is deprecated but still locked")
		case source.Status == contract.Deprecated || !source.Local():
		case locked == "":
			report("source-lock-missing", source.ID, "is not locked")
		case locked != source.Digest.Get():
			report("source-lock-mismatch", source.ID, "has one digest in the contract and another in the lock")
		}
	}
	for _, entry := range s.SourcesLock.Sources {
		if source := s.Source(entry.ID); source == nil || !source.Local() && source.Status != contract.Deprecated {
			report("source-lock-orphan", entry.ID, "is locked but is not a local source of the contract")
		}
	}
	return findings
}

// Current reports whether the contract, the lock and the disk agree on a local source.
func (s *Store) Current(source *contract.Source) bool {
	actual, err := s.Disk.Digest(source)
	return err == nil && actual == source.Digest.Get() && actual == s.Locked[source.ID]
}

// CheckSource compares a source with the disk, if the contract and the lock agree on it.
func (s *Store) CheckSource(source *contract.Source) []contract.Finding {
	if !source.Local() || source.Status == contract.Deprecated || s.Locked[source.ID] != source.Digest.Get() {
		return nil
	}
	finding := contract.Finding{Source: source.ID, Path: source.Path}
	switch actual, err := s.Disk.Digest(source); {
	case Absent(err):
		finding.Code = "source-missing"
		finding.Message = fmt.Sprintf("the source %s is gone from %s; restore it, or revise the items that cite it", source.ID, source.Path)
	case err != nil && Unreadable(source, err).Code == pointerMissing:
		finding.Code = "source-changed"
		finding.Message = fmt.Sprintf("%s; restore it, or revise the items that cite %s", Unreadable(source, err).Message, source.ID)
	case err != nil:
		finding.Code = "source-unreadable"
		finding.Message = fmt.Sprintf("the source %s is unreadable: %s", source.ID, Unreadable(source, err).Message)
	case actual != source.Digest.Get():
		finding.Code, finding.Expected, finding.Actual = "source-changed", canon.Marshal(source.Digest.Get()), canon.Marshal(actual)
		finding.Message = fmt.Sprintf("%s has changed since it was accepted; run review-source --id %s", source.Path, source.ID)
	default:
		return nil
	}
	return []contract.Finding{finding}
}

// Verify runs an item's verification.
func (s *Store) Verify(item *contract.Item) []contract.Finding {
	verification := item.Verification.Get()
	if verification.Source == "" {
		return nil
	}
	source := s.Source(verification.Source)
	finding := contract.Finding{Code: "verification-failed", Item: item.ID, Source: source.ID}
	if verification.Kind == contract.VerifyJSONValue && source.Kind != contract.PointerSource {
		finding.Code = "verification-source-incompatible"
		finding.Message = fmt.Sprintf("%s cannot verify %s against a %s source; revise the item", verification.Kind, item.ID, source.Kind)
		return []contract.Finding{finding}
	}
	expected, actual, err := s.observe(verification, source)
	switch {
	case err != nil:
		finding.Message = fmt.Sprintf("cannot verify %s: %s", item.ID, Unreadable(source, err).Message)
	case !bytes.Equal(expected, actual):
		finding.Expected, finding.Actual = expected, actual
		finding.Message = fmt.Sprintf("%s expects %.80s in %s, which has %.80s; fix the file or revise the item", item.ID, expected, source.Path, actual)
	default:
		return nil
	}
	return []contract.Finding{finding}
}

func (s *Store) observe(verification contract.Verification, source *contract.Source) (expected, actual jsontext.Value, err error) {
	if !source.Local() {
		return nil, nil, fault.Invalid("verification-failed", "a %s source has no file", source.Kind)
	}
	switch verification.Kind {
	case contract.VerifyJSONValue:
		actual, err = s.Disk.value(source)
		return verification.Expected, actual, err
	case contract.VerifyPathDigest:
		if expected = verification.Expected; expected == nil || expected.Kind() == 'n' {
			expected = canon.Marshal(source.Digest)
		}
		digest, err := s.Disk.content(source.Path)
		return expected, canon.Marshal(digest), err
	}
	_, err = s.Disk.kind(source.Path)
	return nil, nil, err
}
