package play

import (
	"testing"

	"github.com/ace-authority/ace/client/agent"
)

// Host is a pinned release of an agent's host on npm.
type Host struct {
	Agent, Package, Version string
	// Program is its path below node_modules. Claude Code's own link to it needs an install script.
	Program    string
	Compaction Signal
}

// Signal is how a host reports that it has compacted.
type Signal int

// The signals.
const (
	Silent Signal = iota
	ByHook
	InMeta
)

// Hosts are the real ones.
var Hosts = []Host{
	{"claude", "@anthropic-ai/claude-code", "2.1.358", "@anthropic-ai/claude-code-linux-*/claude", ByHook},
	{"codex", "@openai/codex", "0.177.4", ".bin/codex", InMeta},
	{"gemini", "@google/gemini-cli", "0.72.0", ".bin/gemini", Silent},
}

// Shipped returns the host's preset, and its row in the registry.
func (host Host) Shipped(t *testing.T) (*agent.Preset, *agent.Row) {
	catalog, err := agent.LoadShipped()
	if err != nil {
		t.Fatal(err)
	}
	preset := catalog.Presets[host.Agent]
	row := catalog.Find(preset, host.Version, "")
	if row == nil {
		t.Fatal(agent.Unregistered(preset, host.Version, ""))
	}
	return preset, row
}
