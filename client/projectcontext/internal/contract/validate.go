package contract

import (
	"cmp"
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// Normalize checks the rules that span fields and cleans every path. It
// reports whether cleaning changed one.
func (c *Contract) Normalize() (changed bool, err error) {
	var n normalizer
	sources := make(map[SourceID]*Source, len(c.Sources))
	for _, source := range c.Sources {
		if err := n.source(source, c.SchemaVersion); err != nil {
			return false, about("source "+string(source.ID), err)
		}
		sources[source.ID] = source
	}
	for _, item := range c.Items {
		if err := cmp.Or(n.scope(&item.Scope), checkItem(item), checkEvidence(item, sources)); err != nil {
			return false, about("item "+string(item.ID), err)
		}
	}
	return n.changed, nil
}

func about(what string, err error) error {
	cause := fault.From(err)
	return fault.Invalid(cause.Code, "%s: %s", what, cause.Message)
}

func malformed(problem string) error { return fault.Invalid("schema-invalid", "%s", problem) }

type normalizer struct{ changed bool }

func (n *normalizer) path(path *string) error {
	if *path == "" {
		return malformed("it needs a path")
	}
	clean, err := CleanPath(*path)
	if err != nil {
		return err
	}
	if clean == Root {
		return fault.Invalid("invalid-path", "the path . is the whole project; name a file or directory")
	}
	n.changed = n.changed || clean != *path
	*path = clean
	return nil
}

func (n *normalizer) scope(s *Scope) error {
	if s.Kind != ProjectScope {
		return n.path(&s.Path)
	}
	if s.Path != "" && s.Path != Root {
		return malformed("a project scope takes no path; use path-prefix or file")
	}
	return nil
}

func (n *normalizer) source(s *Source, version int) error {
	switch {
	case version == 1 && (s.Status != "" || s.Deprecation != nil):
		return fault.Invalid("schema-unknown-field", "status and deprecation need schemaVersion 2")
	case version == 2 && s.Status == "":
		return malformed("it needs a status in schemaVersion 2")
	case (s.Status == Deprecated) != (s.Deprecation != nil && s.Deprecation.Rationale != nil):
		return malformed("a deprecation, with its rationale, belongs on a deprecated source and on no other")
	case (s.Kind == PointerSource) != (s.Pointer != nil):
		return malformed("a pointer belongs on a json-pointer source and on no other")
	case s.Pointer != nil && *s.Pointer != "" && !strings.HasPrefix(*s.Pointer, "/"):
		return malformed("its pointer must be empty or start with /")
	case !s.Local() && (s.Reference == "" || s.Path != "" || s.Digest.Value != nil):
		return malformed("this kind needs a reference, and takes no path or digest")
	case !s.Local():
		return nil
	case s.Reference != "" || s.Digest.Value == nil:
		return malformed("this kind needs a path and a digest, and takes no reference")
	}
	return n.path(&s.Path)
}

func checkItem(item *Item) error {
	verification := item.Verification.Value
	switch {
	case item.Status == Approved && item.Approval == nil:
		return malformed("it is approved but has no approval")
	case item.Status == Proposed && item.Approval != nil:
		return malformed("it is proposed but has an approval")
	case verification == nil:
		return nil
	case verification.Kind == VerifyNothing && (verification.Source != "" || verification.Expected != nil):
		return malformed("a verification of kind none takes no source or expected value")
	case verification.Kind != VerifyNothing && verification.Source == "":
		return malformed("its verification needs a source")
	case verification.Kind == VerifyJSONValue && verification.Expected == nil:
		return malformed("a json-value verification needs an expected value")
	}
	return nil
}

func checkEvidence(item *Item, sources map[SourceID]*Source) error {
	for _, id := range item.Evidence() {
		switch source := sources[id]; {
		case source == nil:
			return fault.Invalid("source-reference-missing", "the source %s is unknown; register it first", id)
		case source.Status == Deprecated && item.Status != Deprecated:
			return fault.Invalid("source-reference-deprecated", "the source %s is deprecated; cite an active one", id)
		}
	}
	return nil
}
