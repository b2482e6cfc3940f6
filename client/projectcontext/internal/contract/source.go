package contract

import (
	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
)

// SourceKind says what a source's digest covers.
type SourceKind string

// The kinds of source that live in the project. The others are never read.
const (
	FileSource    SourceKind = "file"
	PathSource    SourceKind = "path"
	PointerSource SourceKind = "json-pointer"
)

// Shape states the rule for decoding.
func (SourceKind) Shape() string {
	return "enum=file|path|json-pointer|human-decision|external-reference"
}

// Active is the status of a source in use, in a version 2 contract.
const Active Status = "active"

// Source is evidence that items cite.
type Source struct {
	ID   SourceID   `json:"id" shape:"key"`
	Kind SourceKind `json:"kind"`
	Locator
	Digest      shape.Nullable[canon.Digest] `json:"digest,omitzero"`
	Status      Status                       `json:"status,omitzero" shape:"enum=active|deprecated"`
	Deprecation *Signature                   `json:"deprecation,omitzero"`
}

// Locator says where a source is.
type Locator struct {
	Path      string  `json:"path,omitzero" shape:"text"`
	Pointer   *string `json:"pointer,omitzero"`
	Reference string  `json:"reference,omitzero" shape:"text"`
}

// Local reports whether the source is a file or directory of the project.
func (s *Source) Local() bool {
	return s.Kind == FileSource || s.Kind == PathSource || s.Kind == PointerSource
}

// SamePlace reports whether both sources name the same evidence.
func (s *Source) SamePlace(other *Source) bool {
	return s.Kind == other.Kind && s.Path == other.Path && s.Reference == other.Reference &&
		(s.Pointer == nil || *s.Pointer == *other.Pointer)
}

// Snapshots are the digests of the three files of a store.
type Snapshots struct {
	Contract        canon.Digest `json:"contract"`
	SourcesLock     canon.Digest `json:"sourcesLock"`
	ProjectionsLock canon.Digest `json:"projectionsLock"`
}
