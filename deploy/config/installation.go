package config

import "github.com/ace-authority/ace/protocol"

// Installation is one project with its authority and slots, read from the
// installed configuration and the manifests that it pins.
type Installation struct {
	ProjectID, AuthorityID string
	Authority              Authority
	Project                Project
	// Slots are in the order of their mapping ids.
	Slots      []Slot
	deployment *Deployment
}

// Account returns the ids of one of the project's role uids.
func (i *Installation) Account(uid uint32) Account { return i.Project.account(uid) }

// Slot is one mapping.
type Slot struct {
	Mapping     string
	Launcher    Account
	WorkerActor string
	Adapter     protocol.Adapter
	// AgentHost is nil under the direct adapter.
	AgentHost *protocol.Conformance
	// UnitManifest and BoundaryManifest are the digests that the mapping pins.
	UnitManifest, BoundaryManifest protocol.Digest
	Worker                         Cell
	// Review is nil if the slot has no review command.
	Review *Cell
	// Checks has at least one command if Review is set.
	Checks InstalledChecks
}

// Cells returns the worker's cell and, if there is one, the review's.
func (s *Slot) Cells() []*Cell {
	if s.Review == nil {
		return []*Cell{&s.Worker}
	}
	return []*Cell{&s.Worker, s.Review}
}

// Cell is one account and one service in one slice. It holds one scope at a time.
type Cell struct {
	Account        Account
	Slice, Service Unit
	// Entry, Cwd and Env are what the gate runs. Their paths are the same inside the service's root.
	Entry protocol.Entry
	Cwd   string
	Env   map[string]string
	// Bootstrap is the gate's program, and Host the native server's.
	Bootstrap, Host protocol.FileRef
	// NativeSocket has the same path inside and outside the service's root.
	NativeSocket string
	// Files is everything else that the cell runs or depends on.
	Files []protocol.FileRef
	// RootDirectory is what the service sees as /.
	RootDirectory string
	// Writable lists the only mount points that the service may have writable.
	Writable []string
	// NetworkNamespacePath is empty for a service that gets a new, private network at each start.
	NetworkNamespacePath string
	// Proxy is nil if no host is listed for the cell.
	Proxy *Proxy
}

// Unit pins what systemd must have loaded under a name.
type Unit struct {
	Name     string             `json:"name"`
	Fragment protocol.FileRef   `json:"fragment"`
	DropIns  []protocol.FileRef `json:"drop_ins"`
}

func (u Unit) files() []protocol.FileRef { return append([]protocol.FileRef{u.Fragment}, u.DropIns...) }

// BaselinePath is written by root, once in each boot, before any authority starts.
const BaselinePath = "/run/ace/baseline.json"

// Baseline is what only root can observe about this boot.
type Baseline struct {
	BootID string `json:"boot_id"`
	// HostNetworkNamespace is the inode of pid 1's, which no slot may join.
	HostNetworkNamespace uint64 `json:"host_network_namespace"`
}
