package store

import (
	"cmp"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// SourcesLock is sources.lock.json: the accepted digest of each active local source.
type SourcesLock struct {
	SchemaVersion int            `json:"schemaVersion" shape:"enum=1"`
	Sources       []LockedSource `json:"sources" shape:"unique"`
}

// LockedSource is one entry of the sources lock.
type LockedSource struct {
	ID     contract.SourceID `json:"id" shape:"key"`
	Digest canon.Digest      `json:"digest"`
}

// Set records a source's accepted digest.
func (l *SourcesLock) Set(id contract.SourceID, digest canon.Digest) {
	l.Drop(id)
	l.Sources = append(l.Sources, LockedSource{id, digest})
	slices.SortFunc(l.Sources, func(a, b LockedSource) int { return cmp.Compare(a.ID, b.ID) })
}

// Drop removes a source's entry.
func (l *SourcesLock) Drop(id contract.SourceID) {
	l.Sources = slices.DeleteFunc(l.Sources, func(entry LockedSource) bool { return entry.ID == id })
}

// ProjectionsLock is projections.lock.json. It lists instruction files that
// frontend-project-context generated, which are only ever read here.
type ProjectionsLock struct {
	SchemaVersion int          `json:"schemaVersion" shape:"enum=1|2"`
	Projections   []Projection `json:"projections" shape:"unique"`
}

// Projection is a generated file, or a generated region of a file.
type Projection struct {
	Path            string `json:"path" shape:"key,text"`
	Target          string `json:"target" shape:"enum=agents|ruler|ai-entry"`
	Ownership       string `json:"ownership,omitzero" shape:"enum=file|region"`
	RendererVersion int    `json:"rendererVersion" shape:"min=1,max=4"`

	Paths          []string          `json:"paths,omitzero" shape:"unique"`
	ContractDigest canon.Digest      `json:"contractDigest,omitzero"`
	BundleDigest   canon.Digest      `json:"bundleDigest,omitzero"`
	ContentDigest  canon.Digest      `json:"contentDigest,omitzero"`
	ItemIDs        []contract.ItemID `json:"itemIds,omitzero" shape:"unique"`

	RegionID     string       `json:"regionId,omitzero" shape:"enum=project-context-ai-entry"`
	RegionDigest canon.Digest `json:"regionDigest,omitzero"`
	CreatedFile  *bool        `json:"createdFile,omitzero"`
}

func (p *Projection) isRegion() bool { return p.Ownership == "region" }

// wellFormed reports whether the entry has exactly the fields of its ownership.
func (p *Projection) wellFormed(version int) bool {
	ofFile := []bool{p.Paths != nil, p.ContractDigest != "", p.BundleDigest != "", p.ContentDigest != "", p.ItemIDs != nil}
	ofRegion := []bool{p.Target == "ai-entry", p.RegionID != "", p.RegionDigest != "", p.CreatedFile != nil}
	return (p.Ownership != "") == (version == 2) && (p.isRegion() || p.RendererVersion <= 3) &&
		!slices.Contains(ofFile, p.isRegion()) && !slices.Contains(ofRegion, !p.isRegion())
}

func (l *ProjectionsLock) normalize() (err error) {
	for i := range l.Projections {
		p := &l.Projections[i]
		if !p.wellFormed(l.SchemaVersion) {
			return fault.Invalid("schema-invalid", "%s: the fields for %s do not fit its ownership; restore the file", ProjectionsFile, p.Path)
		}
		if p.Path, err = contract.CleanPath(p.Path); err != nil {
			return err
		}
		if err := contract.CleanPaths(p.Paths); err != nil {
			return err
		}
	}
	return nil
}
