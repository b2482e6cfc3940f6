package config

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/ace-authority/ace/protocol/native"
)

// The only values that two of the fields can have.
const (
	EvidenceGitRef = "refs/ace/execution"
	Backend        = "linux_systemd_cgroup_v2"
)

// Parse decodes a configuration and checks every rule that needs no look at the
// host. Its *Error lists all the faults, each with its JSON path.
func Parse(data []byte) (*Deployment, error) {
	d, v := new(Deployment), newValidator()
	v.decodeDocument(rootPath, data, d)
	v.deployment(d)
	if err := v.err("the configuration is not valid", "correct each fault, or render it again with sudo ace-deploy init --apply"); err != nil {
		return nil, err
	}
	return d, nil
}

// sorted visits a map in the order of its keys, so that the same input gives the same report.
func sorted[K string | uint32, V any](m map[K]V) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

func authorityPath(id string) string { return member("$.authorities", id) }
func projectPath(id string) string   { return member("$.projects", id) }
func mappingPath(id string) string   { return member("$.launch_mappings", id) }

func credentialsPath(project string, uid uint32) string {
	return member(project+".peer_credentials", fmt.Sprint(uid))
}

func (v *validator) deployment(d *Deployment) {
	v.equal("$.schema", d.Schema, Schema)
	if len(d.Authorities) == 0 {
		v.add("$.authorities", "must not be empty")
	}
	if len(d.Projects) == 0 {
		v.add("$.projects", "must not be empty")
	}
	for id, authority := range sorted(d.Authorities) {
		v.name(authorityPath(id), id)
		v.authority(authorityPath(id), authority)
	}
	for id, project := range sorted(d.Projects) {
		v.name(projectPath(id), id)
		v.project(projectPath(id), project)
	}
	for id, mapping := range sorted(d.Mappings) {
		v.name(mappingPath(id), id)
		v.mapping(mappingPath(id), mapping)
		v.references(mappingPath(id), mapping, d)
	}
	v.owners(d)
	v.separation()
}

func (v *validator) authority(at string, a Authority) {
	v.account(at+".", a.Account)
	v.role(at+".uid", a.UID, "an authority")
	v.unique(at+".uid", "authority uid", a.UID)
	v.endpoint(at+".socket_path", a.SocketPath)
	v.private(at+".state_root", a.StateRoot, a.UID)
	if a.Composition != Launch && a.Composition != Services {
		v.add(at+".composition", "must be %q or %q", Launch, Services)
	}
}

func (v *validator) project(at string, p Project) {
	v.equal(at+".evidence_git_ref", p.EvidenceGitRef, EvidenceGitRef)
	for name, path := range sorted(p.roots()) {
		v.private(member(at, name), path, noOwner)
	}
	for _, role := range p.roles() {
		v.ids(member(at, role.field), role.uids)
		for i, uid := range role.uids {
			v.role(element(member(at, role.field), i), uid, role.name)
			if _, found := p.PeerCredentials[uid]; !found && uid != 0 {
				v.add(credentialsPath(at, uid), "is missing, and %s names this uid", role.field)
			}
		}
	}
	for uid, peer := range sorted(p.PeerCredentials) {
		peerAt := credentialsPath(at, uid)
		v.id(peerAt+".gid", peer.GID)
		v.ids(peerAt+".groups", peer.Groups)
		v.private(peerAt+".scratch_root", peer.ScratchRoot, uid)
		v.sameEverywhere(peerAt, p.account(uid))
		if !slices.Contains(p.uids(), uid) && v.decoded(at) {
			v.add(peerAt, "belongs to no role of the project")
		}
	}
	for id, receiver := range sorted(p.ServiceReceivers) {
		receiverAt := member(at+".service_receivers", id)
		v.name(receiverAt, id)
		v.endpoint(receiverAt+".socket_path", receiver.SocketPath)
		v.private(receiverAt+".staging_root", receiver.StagingRoot, noOwner)
		if !slices.Contains(p.ServiceExecutorUIDs, receiver.ExecutorUID) && v.decoded(at+".service_executor_uids") {
			v.add(receiverAt+".executor_uid", "must be one of the project's service_executor_uids")
		}
	}
}

func (v *validator) mapping(at string, m Mapping) {
	v.account(at+".launcher_", m.Launcher())
	v.account(at+".worker_", m.Worker())
	v.unique(at+".worker_uid", "slot uid", m.WorkerUID)
	v.name(at+".worker_actor", m.WorkerActor)
	v.path(at+".worker_cwd", m.WorkerCwd)
	v.entry(at+".worker_entry", m.WorkerEntry)
	v.environment(at+".worker_env", m.WorkerEnv)
	v.path(at+".bootstrap", m.Bootstrap)
	v.file(at+".task_context_entry.manifest", m.TaskContextEntry.Manifest, maxManifestBytes)
	v.file(at+".task_context_entry.wrapper", m.TaskContextEntry.Wrapper, maxWrapperBytes)

	v.endpoint(at+".native.socket_path", m.Native.SocketPath)
	v.path(at+".native.executable", m.Native.Executable)
	v.equal(at+".native.version", m.Native.Version, native.Version)
	v.equal(at+".native.protocol", m.Native.Protocol, native.Protocol)
	v.workspace(at+".native.workspace_id", m.Native.WorkspaceID)

	scope, scopeAt := m.ExecutionScope, at+".execution_scope"
	v.equal(scopeAt+".backend", scope.Backend, Backend)
	v.name(scopeAt+".slot_id", scope.SlotID)
	v.unique(scopeAt+".slot_id", "slot", scope.SlotID)
	v.units(scopeAt+".slice_unit", scope.SliceUnit, scopeAt+".service_unit", scope.ServiceUnit)
	v.path(scopeAt+".root_directory", scope.RootDirectory)
	v.path(scopeAt+".runtime_directory", scope.RuntimeDirectory)
	v.unique(scopeAt+".runtime_directory", "runtime directory", scope.RuntimeDirectory)
	v.path(scopeAt+".network_namespace_path", scope.NetworkNamespacePath)
	if !Within(scope.RuntimeDirectory, m.Native.SocketPath) && v.decoded(scopeAt+".runtime_directory") {
		v.add(at+".native.socket_path", "must be inside execution_scope.runtime_directory")
	}
}
