package render

import (
	"path/filepath"
	"slices"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// renderSlot adds a slot's files to out, and returns the mapping that pins them.
func (p *project) renderSlot(out *output, slot spec.Slot) config.Mapping {
	worker := cell{project: p, Slot: slot, Cell: slot.Worker}
	argv, files := []string{p.Worker.Path}, []protocol.FileRef{p.Host.Assign, p.Worker}
	context := config.TaskContextManifest{Schema: config.TaskContextManifestSchema, Adapter: protocol.Direct}
	if p.HasAgent() {
		argv, files = p.Agent.Preset.Command(p.Host.MCP.Path, p.Agent.Model), []protocol.FileRef{p.Host.Assign, p.Host.MCP, p.Agent.Program}
		context.Adapter, context.Host = protocol.MCP, p.Agent.Host
	}
	var prologue string
	if reviewer := p.ReviewAgent; p.HasReviewAgent() {
		// The reviewing agent runs in the worker's cell, because only that has the secrets and the model's proxy.
		prologue = formatReviewAgentBranch(reviewer.Preset.ReviewCommand(p.Host.MCP.Path, reviewer.Model))
		for _, file := range []protocol.FileRef{p.Host.MCP, reviewer.Program} {
			if !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	entry := worker.renderEntry(out, prologue, formatExec(argv...))
	units := config.UnitManifest{
		Schema: config.UnitManifestSchema, Bootstrap: p.Host.Slot, Host: p.Host.Slot, Worker: worker.renderUnits(out, files...), Checks: p.GetInstalledChecks(),
	}
	boundary := config.BoundaryManifest{
		Schema: config.BoundaryManifestSchema, RootDirectory: slot.Root, NetworkNamespacePath: slot.Worker.NetworkNamespace, WorkerWritable: worker.writable(),
	}
	if slot.Review != nil {
		review := cell{project: p, Slot: slot, Cell: *slot.Review, IsReview: true}
		units.Review = &config.ReviewUnits{
			CellUnits: review.renderUnits(out), Account: review.Cell.Account.Account, Entry: review.renderEntry(out, "", formatCheckDispatch(p.ListCheckCommands())),
			Cwd: spec.Checkout, Env: review.environment(), NativeSocket: review.Cell.NativeSocket,
		}
		boundary.ReviewWritable, boundary.ReviewNetworkNamespacePath = review.writable(), review.Cell.NetworkNamespace
	}

	account := slot.Worker.Account
	return config.Mapping{
		ProjectID: p.Name, AuthorityID: p.Name,
		LauncherUID: p.Launcher.UID, LauncherGID: p.Launcher.GID, LauncherGroups: p.Launcher.Groups,
		WorkerUID: account.UID, WorkerGID: account.GID, WorkerGroups: account.Groups, WorkerActor: account.Name,
		WorkerCwd: spec.Checkout, WorkerEntry: entry, WorkerEnv: worker.environment(),
		Bootstrap: p.Host.Slot.Path, BootstrapSHA256: p.Host.Slot.SHA256,
		Native: config.Native{
			SocketPath: slot.Worker.NativeSocket, Executable: p.Host.Slot.Path, ExecutableSHA256: p.Host.Slot.SHA256,
			Version: native.Version, Protocol: native.Protocol, WorkspaceID: native.WorkspaceID,
		},
		ExecutionScope: config.ExecutionScope{
			Backend: config.Backend, SlotID: slot.ID, SliceUnit: slot.Worker.Slice, ServiceUnit: slot.Worker.Service,
			UnitManifestSHA256:     out.document(config.UnitManifestPath(slot.ID), units).SHA256,
			BoundaryManifestSHA256: out.document(config.BoundaryManifestPath(slot.ID), boundary).SHA256,
			RootDirectory:          slot.Root, RuntimeDirectory: slot.Worker.RuntimeDir, NetworkNamespacePath: slot.Worker.NetworkNamespace,
		},
		// The worker reads the pieces itself or starts what does, so its wrapper is the adapter's too.
		TaskContextEntry: config.TaskContextEntry{Manifest: out.document(filepath.Join(slot.Dir, "task-context.json"), context), Wrapper: entry.Wrapper},
	}
}
