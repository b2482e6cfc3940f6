package config

import (
	"slices"

	"github.com/ace-authority/ace/protocol"
)

// readSlot joins a mapping with its manifests. The result counts only if v has no faults.
func (t tree) readSlot(v *validator, id string, m Mapping) Slot {
	var (
		scope    = m.ExecutionScope
		units    UnitManifest
		boundary BoundaryManifest
		context  TaskContextManifest
	)
	at := t.readManifest(v, UnitManifestPath(scope.SlotID), scope.UnitManifestSHA256, &units)
	v.equal(at+".schema", units.Schema, UnitManifestSchema)
	v.equal(at+".bootstrap.path", units.Bootstrap.Path, m.Bootstrap)
	v.equal(at+".bootstrap.sha256", units.Bootstrap.SHA256.String(), m.BootstrapSHA256.String())
	v.equal(at+".host.path", units.Host.Path, m.Native.Executable)
	v.equal(at+".host.sha256", units.Host.SHA256.String(), m.Native.ExecutableSHA256.String())
	v.equal(at+".worker.slice.name", units.Worker.Slice.Name, scope.SliceUnit)
	v.equal(at+".worker.service.name", units.Worker.Service.Name, scope.ServiceUnit)
	v.proxy(at+".worker.proxy", units.Worker.Proxy)
	if units.Review != nil {
		v.review(at+".review", units.Review)
	}
	checks := v.resolveChecks(at+".checks", &units)

	at = t.readManifest(v, BoundaryManifestPath(scope.SlotID), scope.BoundaryManifestSHA256, &boundary)
	v.equal(at+".schema", boundary.Schema, BoundaryManifestSchema)
	v.equal(at+".root_directory", boundary.RootDirectory, scope.RootDirectory)
	v.equal(at+".network_namespace_path", boundary.NetworkNamespacePath, scope.NetworkNamespacePath)

	at = t.readManifest(v, m.TaskContextEntry.Manifest.Path, m.TaskContextEntry.Manifest.SHA256, &context)
	v.equal(at+".schema", context.Schema, TaskContextManifestSchema)
	v.check(at+".adapter", context.Adapter.Validate(context.Host))

	slot := Slot{
		Mapping: id, Launcher: m.Launcher(), WorkerActor: m.WorkerActor, Adapter: context.Adapter, AgentHost: context.Host,
		UnitManifest: scope.UnitManifestSHA256, BoundaryManifest: scope.BoundaryManifestSHA256, Checks: checks,
		Worker: Cell{
			Account: m.Worker(), Slice: units.Worker.Slice, Service: units.Worker.Service,
			Entry: m.WorkerEntry, Cwd: m.WorkerCwd, Env: m.WorkerEnv,
			Bootstrap: units.Bootstrap, Host: units.Host, NativeSocket: m.Native.SocketPath,
			Files:         slices.Concat(units.Worker.Files, []protocol.FileRef{m.TaskContextEntry.Manifest, m.TaskContextEntry.Wrapper}),
			RootDirectory: scope.RootDirectory, Writable: boundary.WorkerWritable, NetworkNamespacePath: scope.NetworkNamespacePath,
			Proxy: units.Worker.Proxy,
		},
	}
	if r := units.Review; r != nil {
		slot.Review = &Cell{
			Account: r.Account, Slice: r.Slice, Service: r.Service, Entry: r.Entry, Cwd: r.Cwd, Env: r.Env,
			Bootstrap: units.Bootstrap, Host: units.Host, NativeSocket: r.NativeSocket, Files: r.Files,
			RootDirectory: scope.RootDirectory, Writable: boundary.ReviewWritable, NetworkNamespacePath: boundary.ReviewNetworkNamespacePath,
			Proxy: r.Proxy,
		}
	}
	return slot
}

// readManifest decodes a pinned file, and returns the path under which its faults are reported.
func (t tree) readManifest(v *validator, path string, pin protocol.Digest, manifest any) (at string) {
	at = path + " " + rootPath
	data, err := t.read(path)
	switch {
	case err != nil:
		v.addUndecoded(at, "%v", err)
	case protocol.Sum(data) != pin:
		v.addUndecoded(at, "has changed: its SHA-256 is not the one that the configuration pins")
	default:
		v.decodeDocument(at, data, manifest)
	}
	return at
}

func (v *validator) review(at string, r *ReviewUnits) {
	v.account(at+".account.", r.Account)
	v.role(at+".account.uid", r.Account.UID, "a review command's")
	v.unique(at+".account.uid", "slot uid", r.Account.UID)
	v.units(at+".slice.name", r.Slice.Name, at+".service.name", r.Service.Name)
	v.entry(at+".entry", r.Entry)
	v.path(at+".cwd", r.Cwd)
	v.environment(at+".env", r.Env)
	v.endpoint(at+".native_socket", r.NativeSocket)
	v.proxy(at+".proxy", r.Proxy)
}

func (v *validator) proxy(at string, p *Proxy) {
	if p == nil {
		return
	}
	v.account(at+".account.", p.Account)
	v.role(at+".account.uid", p.Account.UID, "a proxy's")
	v.unit(at+".socket.name", p.Socket.Name, ".socket")
	v.unique(at+".socket.name", "unit", p.Socket.Name)
	v.unit(at+".service.name", p.Service.Name, ".service")
	v.unique(at+".service.name", "unit", p.Service.Name)
}
