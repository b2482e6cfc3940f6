package protocol

import (
	"fmt"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// ResultEnvelopeBytes is the room for the members that MCP puts around a result's one text.
	ResultEnvelopeBytes = 256
	// exchangeBytes is the room in a host's history for the calls that fetch and acknowledge one piece.
	exchangeBytes = 1024
)

// Size is a tool result in each unit that a host may count.
type Size struct {
	Bytes int `json:"bytes"`
	// Characters are UTF-16 units, of which no text has fewer than it has code points.
	Characters int `json:"characters"`
	Lines      int `json:"lines"`
	// Serialized is the bytes of the whole result as JSON.
	Serialized int `json:"serialized_bytes"`
}

// Unit is one field of Size.
type Unit struct {
	Name string
	In   func(*Size) *int
}

// The units.
var (
	InCharacters = Unit{"characters", func(s *Size) *int { return &s.Characters }}
	InBytes      = Unit{"bytes", func(s *Size) *int { return &s.Bytes }}
	InLines      = Unit{"lines", func(s *Size) *int { return &s.Lines }}
	InSerialized = Unit{"serialized bytes", func(s *Size) *int { return &s.Serialized }}
	Units        = []Unit{InCharacters, InBytes, InLines, InSerialized}
)

// Measure returns the size of a result whose one block is text.
func Measure(text string) Size {
	quoted := must(json.Marshal(text, jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true), jsontext.AllowInvalidUTF8(true)))
	size := Size{Bytes: len(text), Lines: strings.Count(text, "\n") + 1, Serialized: len(quoted) + ResultEnvelopeBytes}
	for _, r := range text {
		size.Characters += utf16.RuneLen(r)
	}
	return size
}

// SentSize is the size of UTF-8 content as the MCP adapter sends it.
func SentSize(entry ManifestPiece, content []byte) Size {
	return Measure(NewPiece(entry, content, strings.Repeat("N", partedNonceLength(string(content)))).HostText())
}

// Limit is the most that one piece may be.
func (c *Conformance) Limit() Size {
	limit := c.Whole
	limit.Serialized = min(limit.Serialized, MaxPieceEnvelopeBytes)
	return limit
}

// Admission checks a manifest's pieces, one by one and together.
type Admission struct {
	// Host is nil for the direct adapter.
	Host   *Conformance
	Faults []string
	total  int
}

// Add notes why content cannot be delivered as entry, if it cannot.
func (a *Admission) Add(entry ManifestPiece, content []byte) {
	if fault := PieceFault(entry, content); fault != "" {
		a.Faults = append(a.Faults, fault)
		return
	}
	if a.Host == nil {
		return
	}
	size, limit := SentSize(entry, content), a.Host.Limit()
	a.total += size.Serialized + exchangeBytes
	for _, unit := range Units {
		if sent, most := *unit.In(&size), *unit.In(&limit); sent > most {
			a.Faults = append(a.Faults, fmt.Sprintf("%s: %d %s as delivered, over the limit of %d for %s", entry.Path, sent, unit.Name, most, a.Host.Agent))
			return
		}
	}
}

// GetTotalBytes returns how much of Host.TotalBytes the pieces so far take.
func (a *Admission) GetTotalBytes() int { return a.total }

// Err returns the refusal of what was added, or nil.
func (a *Admission) Err() error {
	if len(a.Faults) == 0 && a.Host != nil && a.Host.TotalBytes > 0 && a.total > a.Host.TotalBytes {
		return Invalid("the pieces come to %d bytes as delivered, and %s drops earlier results past %d", a.total, a.Host.Agent, a.Host.TotalBytes).
			WithNext("omit files with --exclude GLOB, or use another agent")
	}
	return RefusePieces(a.Faults)
}
