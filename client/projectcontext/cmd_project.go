package projectcontext

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/govern"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// change returns a command that only previews unless it is given --write.
func (c *cli) change(name, short, example string, run func(govern.Session) (fmt.Stringer, error)) *cobra.Command {
	cmd := c.command(name, short, example, func(root store.Root) (fmt.Stringer, error) {
		return run(govern.Session{Root: root, Write: c.write})
	})
	cmd.Flags().BoolVar(&c.write, "write", false, "make the change instead of previewing it")
	return cmd
}

func (c *cli) initCommand() *cobra.Command {
	var project contract.Project
	cmd := c.change("init", "Start an empty contract", `--id shop --name "Web shop" --write`,
		func(g govern.Session) (fmt.Stringer, error) { return g.Init(project) })
	requiredFlag(cmd, &project.ID, "id", "the project's `id`")
	requiredFlag(cmd, &project.Name, "name", "the project's name for people")
	return cmd
}

func (c *cli) checkCommand() *cobra.Command {
	return c.command("check", "List everything that is wrong with the contract and its sources", "--json",
		func(root store.Root) (fmt.Stringer, error) { return govern.Check(root) })
}

func (c *cli) statusCommand() *cobra.Command {
	return c.command("status", "Show the project's health, snapshots and next steps", "--json",
		func(root store.Root) (fmt.Stringer, error) { return govern.StatusOf(root), nil })
}
