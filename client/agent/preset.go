// Package agent has what is known of coding agents' hosts: presets, which say how
// to start one, and the registry, which says how much of a tool result each passes on.
package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/protocol"
)

// Preset says how to start one host. The values of Args, Env and files are Go templates.
type Preset struct {
	Name    string `json:"name"`
	Program string `json:"program"`
	// Install is the command that installs Program.
	Install string `json:"install,omitzero"`
	// Permissions tells the user what the host may do unasked.
	Permissions string `json:"permissions"`
	// Settings are those of the host's that its limits depend on. A measurement holds only for the same values.
	Settings map[string]string `json:"settings,omitzero"`
	// Args that come out empty are left out.
	Args []string          `json:"args"`
	Env  map[string]string `json:"env,omitzero"`
	// CheckoutFiles are JSON settings for a host that takes none as arguments. They are merged into the checkout's own, out of git's sight.
	CheckoutFiles map[string]string `json:"checkout_files,omitzero"`
	// Credentials are the variables that the local sandbox passes, and that a protected slot takes from its secrets of the same names.
	Credentials []string `json:"credentials,omitzero"`
	Sandbox     Sandbox  `json:"sandbox,omitzero"`
	// ModelMeta and WindowMeta are paths into a tool call's _meta: to the model's name, and to a value that changes at each compaction.
	ModelMeta  []string `json:"model_meta,omitzero"`
	WindowMeta []string `json:"window_meta,omitzero"`
	// Endpoint is nil for a host that cannot be pointed at a scripted model.
	Endpoint *Endpoint `json:"endpoint,omitzero"`
	// Review is nil for an agent that cannot be a reviewer.
	Review *Review `json:"review,omitzero"`
}

// Endpoint points a host that has an empty HOME at a scripted model.
type Endpoint struct {
	// API is "messages", "responses" or "generate-content".
	API       string            `json:"api"`
	Env       map[string]string `json:"env"`
	HomeFiles map[string]string `json:"home_files,omitzero"`
}

// ParsePreset decodes and checks a preset. what names it in an error.
func ParsePreset(what string, data []byte) (*Preset, error) {
	var p Preset
	if err := protocol.DecodeJSON(what, data, &p); err != nil {
		return nil, err
	}
	var fault string
	switch {
	case protocol.CheckID("name", p.Name) != nil:
		fault = fmt.Sprintf(`"name" is %.80q, and must be letters, digits, '_', '.' or '-'`, p.Name)
	case p.Program == "":
		fault = `"program" is missing or empty`
	case p.Permissions == "":
		fault = `"permissions" is missing or empty`
	default:
		fault = cmp.Or(p.Review.findFault(), p.Sandbox.findFault())
	}
	if fault != "" {
		return nil, protocol.Invalid("the %s is not valid: %s", what, fault).WithNext("correct it, or start from the output of ace-mcp agents --preset claude")
	}
	return &p, nil
}

// Encode returns the preset as JSON, the same each time.
func (p *Preset) Encode(options ...jsontext.Options) []byte {
	data, _ := json.Marshal(p, append(options, json.Deterministic(true))...) // It was parsed from JSON.
	return data
}

// Command is the worker that starts the host. It holds the whole preset, so the attempt's record does too.
func (p *Preset) Command(aceMCP, model string) []string {
	return []string{aceMCP, "start", "--model=" + model, "--preset=" + string(p.Encode())}
}

// Preset returns the preset with the given name.
func (c *Catalog) Preset(name string) (*Preset, error) {
	if preset := c.Presets[name]; preset != nil {
		return preset, nil
	}
	return nil, protocol.Invalid("there is no agent %q", name).
		WithNext("use %s, or add a preset to %s", strings.Join(slices.Sorted(maps.Keys(c.Presets)), ", "), cmp.Or(c.UserDir, SystemDir))
}
