package protocol

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

// Adapter names the way pieces reach a worker.
type Adapter string

// The adapters.
const (
	// Direct is for programs that read the pieces themselves.
	Direct Adapter = "direct"
	// MCP is for a model, behind a host that may cut what it is sent.
	MCP Adapter = "mcp"
)

// Validate refuses an adapter with no known limit. host is nil for Direct.
func (a Adapter) Validate(host *Conformance) error {
	switch {
	case a == Direct && host == nil:
		return nil
	case a == MCP && host != nil:
		return host.Validate()
	}
	return Errorf(PolicyUnmet, "adapter %.40q is not registered in this form", a).WithNext("use %s alone, or %s with a host's measurement", Direct, MCP)
}

// HostIdentity is what an agent host says of itself.
type HostIdentity struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Model is empty for a host that does not say.
	Model string `json:"model,omitzero"`
}

// hostWord keeps free text out of events, and needs no quoting in the commands that errors suggest.
var hostWord = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9_.:/@+-]{0,127}$`)

// CheckHostWord refuses what cannot be an agent's, a version's or a model's name.
func CheckHostWord(what, word string) error {
	if !hostWord().MatchString(word) {
		return Invalid("the %s %.140q must be up to 128 letters, digits and _.:/@+-, starting with a letter or digit", what, word)
	}
	return nil
}

// Validate checks each name.
func (h HostIdentity) Validate() error {
	return cmp.Or(CheckHostWord("host", h.Name), CheckHostWord("version", h.Version), CheckHostWord("model", cmp.Or(h.Model, "none")))
}

func (h HostIdentity) String() string {
	if h.Model == "" {
		return h.Name + " " + h.Version
	}
	return fmt.Sprintf("%s %s with %s", h.Name, h.Version, h.Model)
}

// Conformance is what a probe saw of one host. An attempt under the MCP adapter is held to it.
type Conformance struct {
	// Agent names the preset that starts the host.
	Agent string `json:"agent"`
	// Name and Model are as in HostIdentity.
	Name     string       `json:"name"`
	Versions VersionRange `json:"versions"`
	Model    string       `json:"model,omitzero"`
	// Whole is the positive control, the largest result seen whole. Cut is the negative one, the smallest seen cut.
	Whole Size `json:"largest_whole"`
	Cut   Size `json:"smallest_cut"`
	// TotalBytes is how much the host kept of earlier results, serialized, or zero if it was seen to drop none.
	TotalBytes int `json:"total_bytes,omitzero"`
}

// Validate requires both controls, in every unit.
func (c *Conformance) Validate() error {
	if err := cmp.Or(CheckID("agent", c.Agent), HostIdentity{c.Name, c.Versions.From, c.Model}.Validate(), CheckHostWord("version", c.Versions.Through)); err != nil {
		return err
	}
	for _, unit := range Units {
		if whole := *unit.In(&c.Whole); whole < 1 || *unit.In(&c.Cut) <= whole || c.TotalBytes < 0 {
			return Errorf(PolicyUnmet, "the measurement of %s lacks a passed positive and negative control in %s", c.Agent, unit.Name).
				WithNext("measure it with: %s", ProbeCommand(c.Agent, ""))
		}
	}
	return nil
}

// Covers reports whether host is the one that was measured.
func (c *Conformance) Covers(host HostIdentity) bool {
	return host.Name == c.Name && host.Model == c.Model && c.Versions.Has(host.Version)
}

// ProbeCommand is the command that measures an agent's host. model may be empty.
func ProbeCommand(agent, model string) string {
	if model == "" {
		return "ace-mcp probe --agent " + agent
	}
	return fmt.Sprintf("ace-mcp probe --agent %s --model %s", agent, model)
}

// VersionRange includes both its ends.
type VersionRange struct {
	From    string `json:"from"`
	Through string `json:"through"`
}

// Has reports whether version is an end of the range, or a plain release between them.
func (r VersionRange) Has(version string) bool {
	return version == r.From || version == r.Through ||
		strings.Trim(version, "0123456789.") == "" && CompareVersions(r.From, version) < 0 && CompareVersions(version, r.Through) < 0
}

func (r VersionRange) String() string {
	if r.From == r.Through {
		return r.From
	}
	return r.From + " to " + r.Through
}

var digits = lazy.Regexp(`[0-9]+`)

// CompareVersions orders versions by the numbers in them.
func CompareVersions(a, b string) int {
	return slices.CompareFunc(digits().FindAllString(a, -1), digits().FindAllString(b, -1), func(x, y string) int {
		m, _ := strconv.Atoi(x) // Too many digits give the largest int.
		n, _ := strconv.Atoi(y)
		return cmp.Compare(m, n)
	})
}
