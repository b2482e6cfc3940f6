package handler

import (
	"slices"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// catalogEntry is a piece with the payload that holds it. Paths are users'
// text, so a catalog is a payload too, and events name only that.
type catalogEntry struct {
	protocol.ManifestPiece
	Blob string `json:"blob"`
}

func (e catalogEntry) toBlob() record.Blob {
	return record.Blob{ID: e.Blob, Part: protocol.Part{Bytes: e.Bytes, SHA256: e.SHA256}}
}

// stagePieces stages a manifest's contents and their catalog.
func (c *call) stagePieces(manifest *protocol.Manifest, contents [][]byte) (record.Revision, error) {
	catalog := make([]catalogEntry, len(manifest.Pieces))
	for i, piece := range manifest.Pieces {
		blob, err := c.stageBytes(contents[i])
		if err != nil {
			return record.Revision{}, err
		}
		catalog[i] = catalogEntry{piece, blob.ID}
	}
	blob, err := c.stageJSON(catalog)
	return record.Revision{Catalog: blob, Pieces: len(catalog)}, err
}

func (h *Handler) getCatalog(revision record.Revision) ([]catalogEntry, error) {
	catalog, isCached := h.catalogs.Get(revision.Catalog.ID)
	if isCached {
		return catalog, nil
	}
	if err := h.decodeBlob(revision.Catalog, &catalog); err != nil {
		return nil, err
	}
	h.catalogs.Add(revision.Catalog.ID, catalog)
	return catalog, nil
}

// listCatalogEntries lists the pieces of revisions in the order of delivery.
func (c *call) listCatalogEntries(revisions []record.Revision) (all []catalogEntry, err error) {
	for _, revision := range revisions {
		catalog, err := c.getCatalog(revision)
		if err != nil {
			return nil, err
		}
		all = append(all, catalog...)
	}
	return all, nil
}

// listStoredEntries is listCatalogEntries without the pieces that were redacted.
func (c *call) listStoredEntries(revisions []record.Revision) ([]catalogEntry, error) {
	entries, err := c.listCatalogEntries(revisions)
	return slices.DeleteFunc(entries, func(entry catalogEntry) bool { return entry.Bytes > 0 && !c.hasPayload(entry.toBlob()) }), err
}
