package doctor

import (
	"context"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/boot"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/deploy/loaded"
)

// examineInstallation makes the checks that the daemon makes at its start and at each launch.
func (e *examination) examineInstallation(ctx context.Context, installation *config.Installation) {
	e.require(installation.ProjectID+": directories", installation.CheckPlacement(), apply)
	prepare := "run sudo systemctl restart " + spec.Layout{Name: installation.ProjectID}.RuntimeUnit()
	for _, slot := range installation.Slots {
		eachCell := func(name string, check func(*config.Cell) error, fix string) {
			var err error
			for _, cell := range slot.Cells() {
				if err == nil {
					err = check(cell)
				}
			}
			e.require("slot "+slot.Mapping+": "+name, err, fix)
		}
		eachCell("pinned files", (*config.Cell).VerifyFiles, apply)
		eachCell("loaded units", func(cell *config.Cell) error { return loaded.Verify(ctx, e.systemd, cell) }, apply)
		eachCell("socket directories", boot.CheckSocketDir, prepare)

		fix := prepare
		if !config.Within(spec.NetworkDir, slot.Worker.NetworkNamespacePath) {
			fix = "create the workers' namespace at each boot, as with ip netns add, and " + prepare
		}
		eachCell("network namespace", func(cell *config.Cell) error {
			if cell.NetworkNamespacePath == "" {
				return nil
			}
			return boot.CheckNetwork(cell.NetworkNamespacePath, e.baseline.HostNetworkNamespace)
		}, fix)
	}
}
