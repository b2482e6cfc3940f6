package install

import (
	"fmt"
	"os"

	"github.com/ace-authority/ace/deploy/internal/render"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

// checkNotifyScript requires the installed script, which is the only copy of the command, with its owner, group and mode.
func checkNotifyScript(l spec.Layout) error {
	script := render.NotifyScript(l, "")
	if info, err := os.Lstat(script.Path); err != nil || !hasOwnerAndMode(info, script) {
		return fmt.Errorf("%s is missing, or does not have owner root, group %d and mode %o, so the command must be given again", script.Path, script.GID, script.Mode)
	}
	return nil
}
