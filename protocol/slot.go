package protocol

// PreflightRequest names a protected slot, or none for any of the launcher's.
type PreflightRequest struct {
	Mapping string `json:"mapping_id,omitzero"`
	// Wait holds the reply for up to PollTimeout while no such slot is free.
	Wait bool `json:"wait,omitzero"`
}

// Preflight says that a slot passed its checks.
type Preflight struct {
	Mapping string `json:"mapping_id"`
	// Free is false while an attempt holds it.
	Free bool `json:"free"`
}

// Readiness is what a slot's hook can see and the authority, which is not root, cannot.
type Readiness struct {
	// Native is the host as it answered the hook's ping.
	Native Native `json:"native"`
	// NetworkNamespace is the inode of the service's.
	NetworkNamespace uint64 `json:"network_namespace"`
}

// Location is the scope that holds a slot.
type Location struct {
	AssignmentID AssignmentID `json:"assignment_id"`
	AttemptID    AttemptID    `json:"attempt_id"`
	Scope        ScopeID      `json:"scope"`
}

// Slot names the attempts that hold a protected slot's two cells.
type Slot struct {
	Mapping string    `json:"mapping_id"`
	Worker  AttemptID `json:"worker,omitzero"`
	Review  AttemptID `json:"review,omitzero"`
}
