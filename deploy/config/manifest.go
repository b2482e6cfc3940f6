package config

import (
	"path/filepath"

	"github.com/ace-authority/ace/protocol"
)

// SlotsDir has a directory for each slot, named by its slot_id.
const SlotsDir = "/etc/ace/execution-slots"

// The schemas of a slot's manifests.
const (
	UnitManifestSchema        = "ace.execution.units/v1"
	BoundaryManifestSchema    = "ace.execution.boundary/v1"
	TaskContextManifestSchema = "ace.task-context/v1"
)

// UnitManifestPath is the file that a mapping's unit_manifest_sha256 pins.
func UnitManifestPath(slot string) string { return filepath.Join(SlotsDir, slot, "unit-manifest.json") }

// BoundaryManifestPath is the file that a mapping's boundary_manifest_sha256 pins.
func BoundaryManifestPath(slot string) string {
	return filepath.Join(SlotsDir, slot, "boundary-manifest.json")
}

// UnitManifest pins what runs in a slot.
type UnitManifest struct {
	Schema    string           `json:"schema"`
	Bootstrap protocol.FileRef `json:"bootstrap"`
	Host      protocol.FileRef `json:"host"`
	Worker    CellUnits        `json:"worker"`
	Review    *ReviewUnits     `json:"review,omitzero"`
	// Checks is zero in the manifests of earlier releases, until ace-deploy apply replaces them.
	Checks InstalledChecks `json:"checks,omitzero"`
}

// InstalledChecks is what must pass on each candidate of a slot.
type InstalledChecks struct {
	// Commands run in the review's cell, whose wrapper selects one by protocol.EnvCheckNumber.
	Commands []protocol.ReviewCheck `json:"commands,omitzero"`
	// Setup is the shell command that precedes each of them. The scripts that it executes are check inputs.
	Setup string `json:"setup,omitzero"`
	// Agent has the limits of the reviewing agent. That runs in a worker's cell, whose wrapper starts it if protocol.EnvReviewAgent is set.
	Agent            *protocol.Conformance `json:"agent,omitzero"`
	RequiresApproval bool                  `json:"requires_approval,omitzero"`
}

// HasAny reports whether there is a command or a reviewing agent.
func (c InstalledChecks) HasAny() bool { return len(c.Commands) > 0 || c.Agent != nil }

// CellUnits pins one cell's units, and the files that its command depends on.
type CellUnits struct {
	Slice   Unit               `json:"slice"`
	Service Unit               `json:"service"`
	Files   []protocol.FileRef `json:"files"`
	Proxy   *Proxy             `json:"proxy,omitzero"`
}

// Proxy pins a cell's way out. Its service's unit has the destinations.
type Proxy struct {
	Account Account          `json:"account"`
	Program protocol.FileRef `json:"program"`
	Socket  Unit             `json:"socket"`
	Service Unit             `json:"service"`
}

// ReviewUnits also says what a mapping says about the worker, because a mapping has no fields for a review.
type ReviewUnits struct {
	CellUnits
	Account      Account           `json:"account"`
	Entry        protocol.Entry    `json:"entry"`
	Cwd          string            `json:"cwd"`
	Env          map[string]string `json:"env"`
	NativeSocket string            `json:"native_socket"`
}

// BoundaryManifest pins what a slot can reach.
type BoundaryManifest struct {
	Schema               string   `json:"schema"`
	RootDirectory        string   `json:"root_directory"`
	NetworkNamespacePath string   `json:"network_namespace_path"`
	WorkerWritable       []string `json:"worker_writable"`
	ReviewWritable       []string `json:"review_writable,omitzero"`
	// ReviewNetworkNamespacePath is set for a review that has a proxy. Any other gets a new network at each start.
	ReviewNetworkNamespacePath string `json:"review_network_namespace_path,omitzero"`
}

// TaskContextManifest names the way that pieces reach the slot's worker.
type TaskContextManifest struct {
	Schema  string           `json:"schema"`
	Adapter protocol.Adapter `json:"adapter"`
	// Host is the registry's row that the MCP adapter is held to.
	Host *protocol.Conformance `json:"host,omitzero"`
}
