package mcpcli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/protocol/terminal"
)

func agentsCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use: "agents", Short: "List the presets and what has been measured of each", Args: cobra.NoArgs,
		Example: "  ace-mcp agents\n  ace-mcp agents --preset codex >~/.config/ace/agents/codex.json",
		RunE: func(*cobra.Command, []string) error {
			catalog, err := agent.Load()
			if name != "" {
				// The shell has by now made an empty file among the user's own.
				catalog, err = agent.LoadSystem()
			}
			if err != nil {
				return err
			}
			if name == "" {
				return list(catalog)
			}
			preset, err := catalog.Preset(name)
			if err == nil {
				_, err = fmt.Printf("%s\n", preset.Encode(jsontext.WithIndent("  ")))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&name, "preset", "", "print the shipped or installed preset with this `NAME`")
	return cmd
}

func list(catalog *agent.Catalog) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "AGENT\tVERSION\tMODEL\tMEASURED\tLIMITS")
	for _, name := range slices.Sorted(maps.Keys(catalog.Presets)) {
		rows := slices.DeleteFunc(slices.Clone(catalog.Rows), func(row *agent.Row) bool {
			return row.Host.Agent != name || !maps.Equal(row.Settings, catalog.Presets[name].Settings)
		})
		if len(rows) == 0 {
			fmt.Fprintf(table, "%s\t\t\tnever\n", name)
		}
		for _, row := range rows {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", name, row.Host.Versions, row.Host.Model, terminal.Line(row.Date+", "+row.Method), row.Summary())
		}
	}
	return table.Flush()
}
