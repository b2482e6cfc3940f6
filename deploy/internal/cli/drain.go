package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/deploy/internal/install"
	"github.com/ace-authority/ace/protocol"
)

func (a *app) say(line string) { fmt.Fprintln(a.stderr, "ace-deploy:", line) }

func (a *app) drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "drain --project NAME", Short: "Refuse a project's new attempts, and wait until its slots are idle", Args: cobra.NoArgs,
		Long: `Refuse a project's new attempts, and wait until its running workers and their
reviews have ended. Tasks are still accepted, and stay queued. It stays drained
until the next apply, --cancel, or a reboot.`,
		Example: "  sudo ace-deploy drain --project web\n  sudo ace-deploy drain --project web --cancel",
	}
	project := cmd.Flags().String("project", "", "the project's `name`")
	cancel := cmd.Flags().Bool("cancel", false, "take attempts again")
	_ = cmd.MarkFlagRequired("project")
	cmd.RunE = a.run(func(cmd *cobra.Command) error {
		if err := protocol.CheckID("project", *project); err != nil {
			return badInput{err.Error()}
		}
		err := install.RequireRoot()
		if err == nil {
			_, err = install.CellUnits([]string{*project})
		}
		text := "Drained. It takes no attempts until the next apply, or drain --cancel."
		if err == nil && *cancel {
			err, text = install.Undrain([]string{*project}), "It takes attempts again."
		} else if err == nil {
			err = install.Drain(cmd.Context(), []string{*project}, a.say)
		}
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(struct {
				Drained bool `json:"drained"`
			}{!*cancel})
		}
		_, err = fmt.Fprintln(a.stdout, text)
		return err
	})
	return cmd
}
