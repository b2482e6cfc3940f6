package projectcontext

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/projectcontext/internal/evaluate"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
	"github.com/ace-authority/ace/client/projectcontext/internal/truth"
)

func (c *cli) reconcileCommand() *cobra.Command {
	var inputFiles []string
	var previousFile string
	cmd := c.command("reconcile-truth", "Find where branches disagree about the contract, and judge the decisions on that",
		`--input branches.json --json > review.json
  project-context reconcile-truth --input decided.json --previous-review review.json --json`,
		withStore(func(s *store.Store) (fmt.Stringer, error) {
			var inputs []*truth.Input
			for _, name := range inputFiles {
				data, err := s.Root.Read(name)
				if err != nil {
					return nil, err
				}
				input, err := truth.ParseInput(name, data)
				if err != nil {
					return nil, err
				}
				inputs = append(inputs, input)
			}
			previous, err := parseFile(s.Root.Read, previousFile, truth.ParseReview)
			if err != nil {
				return nil, err
			}
			return truth.Reconcile(s, inputs, previous)
		}))
	listFlag(cmd, &inputFiles, "input", "the input `files`, from the project's root (required)")
	textFlag(cmd, &previousFile, "previous-review", "the review `file` that the input's decisions answer")
	require(cmd, "input")
	return cmd
}

func (c *cli) evaluateCommand() *cobra.Command {
	// An oracle is best kept where the arms cannot see it, so these files may be anywhere.
	var file string
	plan := c.command("plan", "Check that a plan's runs could show something", "",
		withStore(func(s *store.Store) (fmt.Stringer, error) {
			return parseFile(store.ReadAnywhere, file, func(name string, data []byte) (*evaluate.Preflight, error) {
				return evaluate.CheckPlan(s.Index, name, data)
			})
		}))
	runs := c.command("runs", "Give the verdict on the finished runs", "",
		func(store.Root) (fmt.Stringer, error) { return parseFile(store.ReadAnywhere, file, evaluate.Judge) })
	for _, cmd := range []*cobra.Command{plan, runs} {
		requiredFlag(cmd, &file, "input", "the "+cmd.Name()+" `file`, or - for standard input")
		cmd.Example = fmt.Sprintf("  project-context evaluate %s --input %[1]s.json", cmd.Name())
	}
	cmd := group("evaluate", "Judge a paired comparison of complete and adaptive delivery", plan.Example+"\n"+runs.Example)
	cmd.AddCommand(plan, runs)
	return cmd
}
