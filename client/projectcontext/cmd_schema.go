package projectcontext

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/projectcontext/handoff"
	"github.com/ace-authority/ace/client/projectcontext/internal/compile"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/evaluate"
	"github.com/ace-authority/ace/client/projectcontext/internal/govern"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
	"github.com/ace-authority/ace/client/projectcontext/internal/truth"
)

// schemas generates each published schema. The schemas folder holds a copy of
// each, which `go test -run TestPublishedSchemas -update` rewrites.
var schemas = map[string]func(title string) *shape.Schema{
	"contract":                           shape.SchemaOf[contract.Contract],
	"sources-lock":                       shape.SchemaOf[store.SourcesLock],
	"projections-lock":                   shape.SchemaOf[store.ProjectionsLock],
	"proposal":                           shape.SchemaOf[govern.Proposal],
	"context-query":                      shape.SchemaOf[compile.Query],
	"adaptive-context-bundle":            shape.SchemaOf[compile.Bundle],
	"routing-index":                      shape.SchemaOf[compile.RoutingIndex],
	"context-handoff":                    shape.SchemaOf[handoff.Output],
	"truth-reconciliation-input":         shape.SchemaOf[truth.Input],
	"truth-reconciliation-review-bundle": shape.SchemaOf[truth.Review],
	"evaluation-plan":                    shape.SchemaOf[evaluate.PlanInput],
	"evaluation-runs":                    shape.SchemaOf[[]evaluate.Run],
}

func (c *cli) schemaCommand() *cobra.Command {
	names := slices.Sorted(maps.Keys(schemas))
	return &cobra.Command{
		Use:       "schema NAME",
		Short:     "Print a document's JSON Schema",
		Long:      "Print a document's JSON Schema. The names are:\n  " + strings.Join(names, "\n  "),
		Example:   "  project-context schema context-query",
		ValidArgs: names,
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		Run:       func(_ *cobra.Command, args []string) { c.printJSON(schemas[args[0]](args[0])) },
	}
}
