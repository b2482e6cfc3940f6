package record

import "github.com/ace-authority/ace/protocol"

// ScopeReserved is the intent to run a command on the commit Head, in a new scope: the worker's, or one of a review.
// The launch continues with ParentBound, ServiceAdmitted, NativeBound, ChildRecorded, ChildBound and ChildReleased.
type ScopeReserved struct {
	Scope protocol.ScopeID `json:"scope"`
	Head  protocol.Commit  `json:"head"`
	Command
}

// ParentBound records that the scope's container exists.
type ParentBound struct {
	Scope protocol.ScopeID `json:"scope"`
	Parent
}

// ServiceAdmitted permits one start of the scope's slot host.
type ServiceAdmitted protocol.ScopeRef

// NativeBound identifies the slot host that was started for the scope.
type NativeBound struct {
	Scope  protocol.ScopeID `json:"scope"`
	Native protocol.Native  `json:"native"`
}

// ChildRecorded identifies the scope's first process, which waits for ChildReleased before it executes the command.
type ChildRecorded struct {
	Scope  protocol.ScopeID `json:"scope"`
	TabID  string           `json:"tab_id"`
	PaneID string           `json:"pane_id"`
	Child  protocol.Process `json:"child"`
}

// ChildBound makes the attempt running. The scope's first process still may not execute the command.
type ChildBound protocol.ScopeRef

// ChildReleased permits the scope's first process to execute the command. The scope's timeout starts here.
type ChildReleased protocol.ScopeRef

// LaunchInterrupted records that a scope's launcher, or the daemon that was starting it, died before ChildReleased.
type LaunchInterrupted protocol.ScopeRef

// SetupFailed records the exit status of a failed set-up command. The scope's own command never started.
type SetupFailed ExitReported

// ConnectionDenied records that a scope's proxy refused a destination. That is the worker's text, so it is in the payload Denial.
type ConnectionDenied struct {
	Scope  protocol.ScopeID `json:"scope"`
	Denial Blob             `json:"denial"`
	// Last is set if the scope has reached protocol.MaxDenials, so that later denials are not recorded.
	Last bool `json:"last,omitzero"`
}

// ConnectionOpened records that a local scope's proxy connected to a destination. That is the worker's text, so it is in the payload Destination.
type ConnectionOpened struct {
	Scope       protocol.ScopeID `json:"scope"`
	Destination Blob             `json:"destination"`
	// Last is set if the scope has reached protocol.MaxContactedHosts, so that later destinations are not recorded.
	Last bool `json:"last,omitzero"`
}

// OutsideChangesReported records what the worker tried to change outside its checkout. Changes is a protocol.OutsideChanges as JSON.
type OutsideChangesReported struct {
	Changes Blob `json:"changes"`
	// ChangeCount includes the changes that Changes omits.
	ChangeCount int `json:"change_count"`
}

// ExitReported is the exit status of a scope's first process. The slot host reports it, and the authority cannot verify it.
type ExitReported struct {
	Scope protocol.ScopeID `json:"scope"`
	Exit  protocol.Exit    `json:"worker_reported_exit"`
}

// ScopeSealed is the intent to stop a scope. Its worker can make no further mutation.
type ScopeSealed protocol.ScopeRef

// SnapshotSaved stores work that the worker did not submit. A snapshot is not a candidate, so it can never succeed.
type SnapshotSaved struct {
	Head   protocol.Commit `json:"head"`
	Bundle Blob            `json:"bundle"`
}

// ScopeProvedEmpty records that no process runs in a sealed scope. Log is the scope's output.
type ScopeProvedEmpty struct {
	Scope protocol.ScopeID `json:"scope"`
	Closure
	Log Blob `json:"worker_reported_log"`
}

// ScopeLost records that a scope cannot be proved empty before a reboot. Log is the scope's output.
type ScopeLost struct {
	Scope protocol.ScopeID `json:"scope"`
	Log   Blob             `json:"worker_reported_log"`
}

// ReservationReleased records that the scope's slot host and files have been removed, and that its cell is free.
type ReservationReleased protocol.ScopeRef

// Command specifies what runs in a scope, and where.
type Command struct {
	// Plan is a protocol.Plan as JSON, and Wrapper the script that it executes.
	Plan    Blob `json:"plan"`
	Wrapper Blob `json:"wrapper"`
	Cell    Cell `json:"cell,omitzero"`
	// Confinement is that of the plan.
	protocol.Confinement
}

// Cell is the name of the systemd service that contains a scope in protected mode, one at a time. It is empty in local mode.
type Cell string

// Parent identifies the container of a scope. Only BootID is set in local mode.
type Parent struct {
	BootID           string          `json:"boot_id"`
	HostNetwork      uint64          `json:"host_network_namespace,omitzero"`
	CgroupInode      uint64          `json:"cgroup_inode,omitzero"`
	UnitManifest     protocol.Digest `json:"unit_manifest_sha256,omitzero"`
	BoundaryManifest protocol.Digest `json:"boundary_manifest_sha256,omitzero"`
}

// Closure is the proof that a scope is empty, with the state of its service at that time.
type Closure struct {
	Proof protocol.Proof `json:"proof"`
	// ServiceFailed is set if systemd reported a nonzero exit status for the slot host.
	ServiceFailed bool `json:"service_failed,omitzero"`
}
