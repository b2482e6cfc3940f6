package agent

import (
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// Sandbox is the section of a preset that says what its agent needs of the local sandbox. Its paths start at HOME.
type Sandbox struct {
	// State has the files and directories that the agent changes whenever it runs. It gets its own copy of them.
	// Of an entry here and one of Settings that contain a path, the longer applies.
	State []string `json:"state,omitzero"`
	// TemporaryState has globs of the names that it reuses directly in a temporary directory. Changes below those are not listed.
	TemporaryState []string `json:"temporary_state,omitzero"`
	// Settings are those of its files that configure it. They are never written through, and a change to one is listed.
	Settings []string `json:"settings,omitzero"`
	// Logins are the files that are written through, so that a refreshed token is not lost. They must not be able to run code.
	Logins []string `json:"logins,omitzero"`
	// Relocations maps a variable to the directory that its value takes the place of.
	Relocations map[string]string `json:"relocations,omitzero"`
	// Hosts are allowed beside those of --allow-host.
	Hosts []string `json:"hosts,omitzero"`
	// BaseURLs are the variables that point the agent at another endpoint.
	BaseURLs []string `json:"base_urls,omitzero"`
	// Providers maps a variable that selects a cloud provider to what the agent then needs. The sandbox grants none of it unasked.
	Providers map[string]Provider `json:"providers,omitzero"`
}

// Provider is what an agent needs to reach its model at a cloud provider.
type Provider struct {
	// Variables and Paths may hold the credentials.
	Variables []string `json:"variables,omitzero"`
	Paths     []string `json:"paths,omitzero"`
	// Hosts may name variables, as $NAME.
	Hosts []string `json:"hosts,omitzero"`
}

// IsZero reports whether the preset has no such section.
func (s Sandbox) IsZero() bool {
	return len(s.State)+len(s.TemporaryState)+len(s.Settings)+len(s.Logins)+len(s.Relocations)+len(s.Hosts)+len(s.BaseURLs)+len(s.Providers) == 0
}

// findFault describes the first invalid value of s, or returns "".
func (s Sandbox) findFault() string {
	paths := slices.Concat(s.State, s.Settings, s.Logins, slices.Collect(maps.Values(s.Relocations)))
	for _, provider := range s.Providers {
		paths = append(paths, provider.Paths...)
	}
	for _, path := range paths {
		if !filepath.IsLocal(path) || strings.HasPrefix(path, "~") {
			return fmt.Sprintf(`"sandbox" has %.80q, which must be a path that starts at HOME, such as .agent/auth.json`, path)
		}
	}
	for _, pattern := range s.TemporaryState {
		if _, err := filepath.Match(pattern, ""); err != nil || strings.Contains(pattern, "/") {
			return fmt.Sprintf(`"sandbox.temporary_state" has %.80q, which must be a glob with no slash`, pattern)
		}
	}
	for _, host := range s.Hosts {
		address, _ := netip.ParseAddrPort(host) // It is zero for a name.
		isLoopback := protocol.GetForwardedPort(host) != 0 || address.Addr().IsLoopback() || address.Addr().IsUnspecified()
		if canonical, err := protocol.CanonicalizeDestination(host); err != nil || canonical != host || isLoopback {
			return fmt.Sprintf(`"sandbox.hosts" has %.80q, which must be an outside HOST:PORT in lower case`, host)
		}
	}
	return ""
}

// ParseCommand returns the preset in argv if Preset.Command or Preset.ReviewCommand made that, and otherwise nil.
// A preset with no Sandbox gets that of the shipped preset for the same program.
func ParseCommand(argv []string) *Preset {
	if len(argv) < 3 || filepath.Base(argv[0]) != "ace-mcp" || argv[1] != "start" {
		return nil
	}
	preset, err := ParsePreset("preset", []byte(strings.TrimPrefix(argv[len(argv)-1], "--preset=")))
	if err != nil || !preset.Sandbox.IsZero() {
		return preset
	}
	if catalog, err := LoadShipped(); err == nil {
		for _, shipped := range catalog.Presets {
			if shipped.Program == filepath.Base(preset.Program) {
				preset.Sandbox = shipped.Sandbox
			}
		}
	}
	return preset
}
