// Package contract models a project's approved knowledge: sources, items, and
// where each item holds. It does no I/O.
package contract

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
)

type (
	// ItemID names an item.
	ItemID string
	// SourceID names a source.
	SourceID string
	// Subject names the question that an item answers.
	Subject string
)

// Shape states the rule for decoding.
func (ItemID) Shape() string { return "id" }

// Shape states the rule for decoding.
func (SourceID) Shape() string { return "id" }

// Shape states the rule for decoding.
func (Subject) Shape() string { return "id" }

// Contract is contract.json.
type Contract struct {
	SchemaVersion int `json:"schemaVersion" shape:"enum=1|2"`
	Project       struct {
		Project
		Root string `json:"root" shape:"enum=."`
	} `json:"project"`
	Sources []*Source `json:"sources" shape:"unique"`
	Items   []*Item   `json:"items" shape:"unique"`
}

// Project identifies a project.
type Project struct {
	ID   string `json:"id" shape:"id"`
	Name string `json:"name" shape:"text"`
}

// Kind says whether an item is always delivered, or only when a task needs it.
type Kind string

// The kinds, whose names sort in the order that a prompt lists them.
const (
	Fact       Kind = "fact"
	Policy     Kind = "policy"
	Reference  Kind = "reference"
	Validation Kind = "validation-description"
)

// Shape states the rule for decoding.
func (Kind) Shape() string { return "enum=fact|policy|reference|validation-description" }

// Mandatory reports whether every task in the item's scope gets it.
func (k Kind) Mandatory() bool { return k == Policy || k == Validation }

// Status is how far an item has come. Only approved items are delivered.
type Status string

// The statuses.
const (
	Proposed   Status = "proposed"
	Approved   Status = "approved"
	Deprecated Status = "deprecated"
)

// Item is one statement about the project.
type Item struct {
	ID           ItemID                       `json:"id" shape:"key"`
	Kind         Kind                         `json:"kind"`
	Subject      Subject                      `json:"subject"`
	Value        jsontext.Value               `json:"value"`
	Statement    string                       `json:"statement" shape:"text"`
	Scope        Scope                        `json:"scope"`
	Status       Status                       `json:"status" shape:"enum=proposed|approved|deprecated"`
	Sources      []SourceID                   `json:"sources" shape:"unique,min=1"`
	Overrides    []ItemID                     `json:"overrides" shape:"unique"`
	Approval     *Signature                   `json:"approval,omitzero"`
	Verification shape.Nullable[Verification] `json:"verification,omitzero"`
}

// Signature records who approved or retired something.
type Signature struct {
	By        string  `json:"by" shape:"text"`
	At        string  `json:"at" shape:"time"`
	Rationale *string `json:"rationale,omitzero"`
}

// The kinds of verification.
const (
	VerifyNothing    = "none"
	VerifyFileExists = "file-exists"
	VerifyJSONValue  = "json-value"
	VerifyPathDigest = "path-digest"
)

// Verification is a check of an item against one of the project's files.
type Verification struct {
	Kind     string         `json:"kind" shape:"enum=none|file-exists|json-value|path-digest"`
	Source   SourceID       `json:"source,omitzero"`
	Expected jsontext.Value `json:"expected,omitzero"`
}

// Digest covers the whole item.
func (i *Item) Digest() canon.Digest { return canon.Sum(i) }

// Evidence returns the sources that the item cites or is verified by.
func (i *Item) Evidence() []SourceID {
	if verifier := i.Verification.Get().Source; verifier != "" {
		return canon.Set(i.Sources, []SourceID{verifier})
	}
	return canon.Set(i.Sources)
}

// IDs returns the items' ids in the same order.
func IDs(items []*Item) []ItemID { return canon.Map(items, func(i *Item) ItemID { return i.ID }) }

// EvidenceOf returns the sources that any of the items rests on.
func EvidenceOf(items []*Item) []SourceID { return canon.Set(canon.Map(items, (*Item).Evidence)...) }
