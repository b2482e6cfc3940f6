package config

import "github.com/ace-authority/ace/protocol"

// Schema is the one schema of the installed configuration.
const Schema = "ace.assign.authorities/v2"

// Deployment is the installed configuration.
type Deployment struct {
	Schema      string               `json:"schema"`
	Authorities map[string]Authority `json:"authorities"`
	Projects    map[string]Project   `json:"projects"`
	Mappings    map[string]Mapping   `json:"launch_mappings"`
}

// Account is the ids that a process must have, all of them exactly.
type Account struct {
	UID    uint32   `json:"uid"`
	GID    uint32   `json:"gid"`
	Groups []uint32 `json:"groups"`
}

// Composition says which operations an authority serves.
type Composition string

// The compositions.
const (
	Launch   Composition = "launch"
	Services Composition = "services"
)

// Authority is one daemon.
type Authority struct {
	Account
	SocketPath  string      `json:"socket_path"`
	StateRoot   string      `json:"state_root"`
	Composition Composition `json:"composition"`
}

// Project is one journal and the accounts that may use it.
type Project struct {
	JournalRepository    string `json:"journal_repository"`
	EvidenceGitRef       string `json:"evidence_git_ref"`
	EvidenceCheckoutRoot string `json:"evidence_checkout_root"`
	AssignmentRoot       string `json:"assignment_root"`
	CandidateRoot        string `json:"candidate_root"`
	CampaignRepository   string `json:"campaign_repository"`
	CampaignStoreRoot    string `json:"campaign_store_root"`

	LauncherUIDs        []uint32 `json:"launcher_uids"`
	ReviewerUIDs        []uint32 `json:"reviewer_uids"`
	WorkerUIDs          []uint32 `json:"worker_uids"`
	ServiceExecutorUIDs []uint32 `json:"service_executor_uids"`
	SupervisorUIDs      []uint32 `json:"supervisor_uids"`

	PeerCredentials  map[uint32]PeerCredentials `json:"peer_credentials"`
	ServiceReceivers map[string]ServiceReceiver `json:"service_receivers,omitzero"`
}

// PeerCredentials completes the account of a role's uid.
type PeerCredentials struct {
	GID         uint32   `json:"gid"`
	Groups      []uint32 `json:"groups"`
	ScratchRoot string   `json:"scratch_root"`
}

// ServiceReceiver places one executor.
type ServiceReceiver struct {
	ExecutorUID uint32 `json:"executor_uid"`
	SocketPath  string `json:"socket_path"`
	StagingRoot string `json:"staging_root"`
}

// Mapping is one slot: who launches what in it, as whom.
type Mapping struct {
	ProjectID   string `json:"project_id"`
	AuthorityID string `json:"authority_id"`

	LauncherUID    uint32   `json:"launcher_uid"`
	LauncherGID    uint32   `json:"launcher_gid"`
	LauncherGroups []uint32 `json:"launcher_groups"`

	WorkerUID    uint32            `json:"worker_uid"`
	WorkerGID    uint32            `json:"worker_gid"`
	WorkerGroups []uint32          `json:"worker_groups"`
	WorkerActor  string            `json:"worker_actor"`
	WorkerCwd    string            `json:"worker_cwd"`
	WorkerEntry  protocol.Entry    `json:"worker_entry"`
	WorkerEnv    map[string]string `json:"worker_env"`

	Bootstrap        string           `json:"bootstrap"`
	BootstrapSHA256  protocol.Digest  `json:"bootstrap_sha256"`
	Native           Native           `json:"native"`
	ExecutionScope   ExecutionScope   `json:"execution_scope"`
	TaskContextEntry TaskContextEntry `json:"task_context_entry"`
}

// Native is a slot's host.
type Native struct {
	SocketPath       string          `json:"socket_path"`
	Executable       string          `json:"executable"`
	ExecutableSHA256 protocol.Digest `json:"executable_sha256"`
	Version          string          `json:"version"`
	Protocol         int             `json:"protocol"`
	WorkspaceID      string          `json:"workspace_id"`
}

// ExecutionScope is what contains a slot's worker.
type ExecutionScope struct {
	Backend                string          `json:"backend"`
	SlotID                 string          `json:"slot_id"`
	SliceUnit              string          `json:"slice_unit"`
	ServiceUnit            string          `json:"service_unit"`
	UnitManifestSHA256     protocol.Digest `json:"unit_manifest_sha256"`
	BoundaryManifestSHA256 protocol.Digest `json:"boundary_manifest_sha256"`
	RootDirectory          string          `json:"root_directory"`
	RuntimeDirectory       string          `json:"runtime_directory"`
	NetworkNamespacePath   string          `json:"network_namespace_path"`
}

// TaskContextEntry names the adapter through which pieces reach the worker.
type TaskContextEntry struct {
	Manifest protocol.FileRef `json:"manifest"`
	Wrapper  protocol.FileRef `json:"wrapper"`
}
