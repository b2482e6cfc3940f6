package compile

import (
	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

const indexFile = store.Dir + "/derived/routing-index.json"

// RoutingIndex lists each approved item's terms. A copy on disk is only
// compared with it, and never decides a selection.
type RoutingIndex struct {
	IndexContent
	IndexDigest canon.Digest `json:"indexDigest"`
}

// IndexContent is what an index's digest covers.
type IndexContent struct {
	SchemaVersion   int                `json:"schemaVersion" shape:"enum=2"`
	Kind            string             `json:"kind" shape:"enum=routing-index"`
	SelectorVersion int                `json:"selectorVersion" shape:"enum=2"`
	ProjectID       string             `json:"projectId" shape:"id"`
	Snapshots       contract.Snapshots `json:"snapshots"`
	Items           []IndexedItem      `json:"items" shape:"sorted"`
	Sources         []IndexedSource    `json:"sources" shape:"sorted"`
}

// IndexedItem is an approved item and its terms.
type IndexedItem struct {
	ItemHeader
	Terms []string `json:"terms" shape:"unique"`
}

// IndexedSource is an active source and the approved items that cite it.
type IndexedSource struct {
	SourceHeader
	ItemIDs []contract.ItemID `json:"itemIds" shape:"sorted"`
}

// Routing says how the index on disk compares with the live one.
type Routing struct {
	IndexDigest    canon.Digest `json:"indexDigest"`
	RejectedDigest canon.Digest `json:"rejectedDigest,omitzero"`
	IndexState     string       `json:"indexState" shape:"enum=current|missing-rebuilt-in-memory|stale-rebuilt-in-memory|invalid-rebuilt-in-memory"`
}

const indexCurrent = "current"

func (s *selection) index() *IndexContent {
	index := &IndexContent{SchemaVersion: 2, Kind: "routing-index", SelectorVersion: 2, ProjectID: s.store.Project().ID, Snapshots: s.store.Snapshots}
	citers := map[contract.SourceID][]contract.ItemID{}
	for _, item := range s.store.Items {
		if item.Status != contract.Approved {
			continue
		}
		var terms []string
		itemTerms(item, s.rules[item.ID].Aliases, func(term string) { terms = append(terms, term) })
		index.Items = append(index.Items, IndexedItem{headerOf(item), canon.Set(terms)})
		for _, id := range item.Evidence() {
			citers[id] = append(citers[id], item.ID)
		}
	}
	for _, id := range canon.Set(canon.Map(s.store.Contract.Sources, func(s *contract.Source) contract.SourceID { return s.ID })) {
		if source := s.store.Source(id); source.Status != contract.Deprecated {
			index.Sources = append(index.Sources, IndexedSource{sourceHeaderOf(source), citers[id]})
		}
	}
	return index
}

func (s *selection) routing() Routing {
	routing := Routing{IndexDigest: canon.Sum(s.index()), IndexState: "missing-rebuilt-in-memory"}
	if _, err := s.store.Root.Resolve(indexFile); store.Absent(err) {
		return routing
	}
	var cached *RoutingIndex
	data, err := s.store.Root.Read(indexFile)
	if err == nil {
		cached, err = shape.DecodeSealed(indexFile, data, "indexDigest", func(i *RoutingIndex) canon.Digest { return i.IndexDigest })
	}
	switch {
	case err == nil && cached.IndexDigest == routing.IndexDigest:
		routing.IndexState = indexCurrent
	case err == nil:
		routing.IndexState, routing.RejectedDigest = "stale-rebuilt-in-memory", cached.IndexDigest
	case fault.From(err).Code == "schema-version-unsupported":
		routing.IndexState = "stale-rebuilt-in-memory"
	default:
		routing.IndexState = "invalid-rebuilt-in-memory"
	}
	return routing
}
