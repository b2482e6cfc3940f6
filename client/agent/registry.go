package agent

import (
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/ace-authority/ace/protocol"
)

// The ways to measure a host.
const (
	// Scripted compares what a scripted model was sent with what the host was given, byte for byte.
	Scripted = "scripted"
	// Live asks a real model for markers that were spread through what the host was given.
	Live = "live"
)

// Row is one measurement in the registry.
type Row struct {
	Host protocol.Conformance `json:"host"`
	// Settings are the preset's at the time, and Model is the one that was asked for, if any.
	Settings map[string]string `json:"settings"`
	Model    string            `json:"requested_model,omitzero"`
	Date     string            `json:"date"`
	Method   string            `json:"method"`
	Evidence []Evidence        `json:"evidence"`
}

// Evidence is the two trials on either side of the limit in one unit.
type Evidence struct {
	Unit   string `json:"unit"`
	Trials int    `json:"trials"`
	Whole  Trial  `json:"positive_control"`
	Cut    Trial  `json:"negative_control"`
}

// Trial is one sample, and how many of its markers reached the model.
type Trial struct {
	Bytes       int             `json:"bytes"`
	SHA256      protocol.Digest `json:"sha256"`
	Markers     int             `json:"markers"`
	MarkersSeen int             `json:"markers_seen"`
}

// FileName is the same for two rows only if the later one should replace the earlier.
func (r *Row) FileName() string {
	name := r.Host.Agent + "-" + r.Host.Versions.From
	if r.Model != "" {
		name += "-" + r.Model
	}
	return url.PathEscape(name) + ".json"
}

// Find returns the row for a version of a preset's host, or nil. model is the one that was asked for, if any.
func (c *Catalog) Find(preset *Preset, version, model string) *Row {
	for _, row := range slices.Backward(c.Rows) {
		// Only a host that names its model has limits that are known to depend on it.
		sameModel := preset.ModelMeta == nil || model == row.Model || model == row.Host.Model
		if row.Host.Agent == preset.Name && row.Host.Versions.Has(version) && maps.Equal(row.Settings, preset.Settings) && sameModel {
			return row
		}
	}
	return nil
}

// MerelyNewer reports whether this version or an earlier one has passed the scripted probe, which is then worth running unasked.
func (c *Catalog) MerelyNewer(preset *Preset, version string) bool {
	return preset.Endpoint != nil && slices.ContainsFunc(c.Rows, func(row *Row) bool {
		return row.Host.Agent == preset.Name && row.Method == Scripted && protocol.CompareVersions(row.Host.Versions.From, version) <= 0
	})
}

// Unregistered is the refusal for a host that Find does not know.
func Unregistered(preset *Preset, version, model string) *protocol.Error {
	command := protocol.ProbeCommand(preset.Name, model)
	if preset.Endpoint == nil {
		command += " --live"
	}
	host := protocol.HostIdentity{Name: preset.Name, Version: version, Model: model}
	return protocol.Errorf(protocol.PolicyUnmet, "%s has not been measured with these settings, so nothing shows that it passes a piece on whole", host).
		WithReason(protocol.UnregisteredHost).WithNext("measure it with: %s", command)
}

// Summary gives the limits in one line.
func (r *Row) Summary() string {
	limit := r.Host.Limit()
	text := fmt.Sprintf("a piece may have %d characters, %d bytes, %d lines and %d bytes serialized", limit.Characters, limit.Bytes, limit.Lines, limit.Serialized)
	if r.Host.TotalBytes > 0 {
		text += fmt.Sprintf(", and all pieces %d serialized", r.Host.TotalBytes)
	}
	return text
}
