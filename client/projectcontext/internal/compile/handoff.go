package compile

import (
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/handoff"
	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
)

// Handoff returns the result as a launcher reads it. The audit budget does not
// apply, as it does not to a prompt.
func (r *Result) Handoff() *handoff.Output {
	b := r.seal()
	out := &handoff.Output{
		SchemaVersion: handoff.SchemaVersion, Kind: handoff.Kind, Ready: r.Ready(), Expanded: b.Level == Expanded,
		TaskDigest: string(b.TaskDigest), ContractDigest: string(b.Snapshots.Contract), Bundle: []byte(canon.Marshal(b)),
		Reasons: canon.Map(r.obstacles(), func(f *Finding) handoff.Reason {
			return handoff.Reason{Code: string(f.Code), Message: canon.Plain(f.Message)}
		}),
		Available: canon.Map(r.deferred(), func(c *candidate) handoff.Candidate {
			return handoff.Candidate{ID: string(c.ID), Kind: string(c.Kind), Subject: string(c.Subject)}
		}),
	}
	if out.Ready {
		out.Mode, out.ContentDigest, out.Sections = string(r.mode), string(*b.Delivery.ContentDigest), r.markedSections()
	}
	return out
}

func (r *Result) markedSections() []handoff.Section {
	known := map[string]bool{}
	if r.delivered != nil {
		for section := range r.delivered.sections(r.delivered.chosen) {
			known[section.Text] = true
		}
	}
	sections, heading := slices.Collect(r.sections(r.chosen)), 0
	for i := range sections {
		section := &sections[i]
		section.New = !known[section.Text]
		if strings.HasPrefix(section.Text, targetHeading) {
			heading = i
		}
		if section.New && section.ItemID != "" {
			sections[heading].New = true
		}
	}
	return sections
}
