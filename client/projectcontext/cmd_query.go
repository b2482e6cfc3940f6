package projectcontext

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/compile"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
	"github.com/ace-authority/ace/client/projectcontext/internal/truth"
)

// queryFlags holds the three ways to give a query: a file, a task, or an expansion.
type queryFlags struct {
	set *pflag.FlagSet

	input, taskFile, previous, review string
	task                              compile.Task
	wanted                            compile.Expansion
	complete, strict                  bool
	budget                            compile.Budget

	prompt, explain, handoff bool
}

func (c *cli) queryCommand() *cobra.Command {
	f := new(queryFlags)
	cmd := c.command("context-query", "Compile a task's context, or say why it is withheld",
		`--task "Round fares up" --path src/fares --prompt
  project-context context-query --task "Round fares up" --path src/fares --json > first.json
  project-context context-query --previous first.json --want currency --prompt
  project-context context-query --input query.json --explain`,
		withStore(func(s *store.Store) (fmt.Stringer, error) {
			request, err := f.request(s, c.json)
			if err != nil {
				return nil, err
			}
			result, err := compile.Compile(s, request)
			if err != nil {
				return nil, err
			}
			return nil, c.printQuery(f, result)
		}))
	f.declare(cmd)
	return cmd
}

func (f *queryFlags) declare(cmd *cobra.Command) {
	f.set = cmd.Flags()
	f.set.SortFlags = false
	textFlag(cmd, &f.task.Text, "task", "the task, in words")
	textFlag(cmd, &f.taskFile, "task-file", "read the task from this `file`, or from standard input with -")
	listFlag(cmd, &f.task.Paths, "path", "the `paths` that the task is about, from the project's root; . for the project itself")
	listFlag(cmd, &f.task.Topics, "topic", "more `words` to match items by")
	listFlag(cmd, &f.task.ItemIDs, "item", "item `ids` to include")
	listFlag(cmd, &f.task.ChangedPaths, "changed-path", "`paths` that have changed already")
	f.set.BoolVar(&f.complete, "complete", false, "send every applicable item, and check the whole project")
	f.set.BoolVar(&f.strict, "strict", false, "withhold for trouble anywhere in the project")

	textFlag(cmd, &f.previous, "previous", "expand the --json or --handoff output in this `file`")
	listFlag(cmd, &f.wanted.ItemIDs, "want", "deferred item `ids` to add to it")
	listFlag(cmd, &f.wanted.Subjects, "want-subject", "add its deferred items on these `subjects`")
	listFlag(cmd, &f.wanted.SourceIDs, "want-source", "add its deferred items that cite these source `ids`")

	defaults := compile.DefaultBudget
	f.set.IntVar(&f.budget.Delivery.CompleteBelow, "complete-below", defaults.Delivery.CompleteBelow, "send every applicable item if they fit in these `bytes`")
	f.set.IntVar(&f.budget.Delivery.Max, "max-bytes", defaults.Delivery.Max, "withhold a prompt of more `bytes`")
	f.set.IntVar(&f.budget.ReadTargets.Max, "max-read-targets", defaults.ReadTargets.Max, "withhold a task that points at more `paths`")

	textFlag(cmd, &f.input, "input", "read the whole query from this `file`; all files are then named from the project's root")
	textFlag(cmd, &f.review, "truth-review", "withhold while the review in this `file` has open findings on the task")
	f.set.BoolVar(&f.prompt, "prompt", false, "print the context as Markdown, or nothing if it is withheld")
	f.set.BoolVar(&f.explain, "explain", false, "say why each item is in or out")
	f.set.BoolVar(&f.handoff, "handoff", false, "print the context in sections, as JSON for a launcher")
}

// The flags of each way to give a query.
var (
	taskFlags   = []string{"task", "task-file", "path", "topic", "item", "changed-path", "complete", "strict"}
	wantFlags   = []string{"want", "want-subject", "want-source"}
	budgetFlags = []string{"complete-below", "max-bytes", "max-read-targets"}
)

func (f *queryFlags) given(names ...string) []string { return canon.Filter(names, f.set.Changed) }

func (f *queryFlags) check(json bool) error {
	conflict := func(a, b string) error {
		return fault.Invalid("argument-conflict", "--%s and --%s do not go together; see context-query --help", a, b)
	}
	outputs := f.given("prompt", "explain", "handoff")
	if json {
		outputs = append(outputs, "json")
	}
	built, tasks := f.given(slices.Concat(taskFlags, wantFlags, budgetFlags)...), f.given("task", "task-file")
	switch {
	case len(outputs) > 1:
		return conflict(outputs[0], outputs[1])
	case len(tasks) > 1:
		return conflict(tasks[0], tasks[1])
	case f.input != "" && len(built) > 0:
		return conflict("input", built[0])
	case f.input != "":
	case f.previous != "" && len(f.given(taskFlags...)) > 0:
		return conflict("previous", built[0])
	case (f.previous != "") != (len(f.given(wantFlags...)) > 0):
		return fault.Invalid("argument-missing", "an expansion needs both --previous and --want, --want-subject or --want-source")
	case f.previous == "" && (len(tasks) == 0 || len(f.task.Paths) == 0):
		return fault.Invalid("argument-missing", "give --task and --path (. for the project itself), or a query file with --input")
	}
	return nil
}

func (f *queryFlags) request(s *store.Store, json bool) (request compile.Request, err error) {
	if err := f.check(json); err != nil {
		return request, err
	}
	read := store.ReadAnywhere
	if f.input != "" {
		read = s.Root.Read
		if request.Query, err = parseFile(read, f.input, compile.ParseQuery); err != nil {
			return request, err
		}
	}
	if request.Previous, err = parseFile(read, f.previous, compile.ParseBundle); err != nil {
		return request, err
	}
	if request.Review, err = parseFile(read, f.review, truth.ParseReview); err != nil || request.Query != nil {
		return request, err
	}
	if request.Previous != nil {
		request.Query = request.Previous.Expand(f.wanted)
	} else if request.Query, err = f.initialQuery(s); err != nil {
		return request, err
	}
	f.applyBudget(&request.Query.Budget)
	request.Query, err = request.Query.Checked()
	return request, err
}

func (f *queryFlags) initialQuery(s *store.Store) (*compile.Query, error) {
	if f.taskFile != "" {
		data, err := store.ReadAnywhere(f.taskFile)
		if err != nil {
			return nil, err
		}
		if f.task.Text = string(data); !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
			return nil, fault.Invalid("file-read-failed", "%s is not UTF-8 text; save it as UTF-8", f.taskFile)
		}
	}
	q, err := compile.NewQuery(s, f.task)
	if err == nil && f.complete {
		q.Level = compile.Complete
	}
	if err == nil && f.strict {
		q.Freshness = compile.StrictCurrent
	}
	return q, err
}

// applyBudget sets the budgets that were given, and moves their partners to stay in order.
func (f *queryFlags) applyBudget(b *compile.Budget) {
	if soft := f.budget.Delivery.CompleteBelow; f.set.Changed("complete-below") {
		b.Delivery = compile.DeliveryBudget{CompleteBelow: soft, Max: max(soft, b.Delivery.Max)}
	}
	if hard := f.budget.Delivery.Max; f.set.Changed("max-bytes") {
		b.Delivery = compile.DeliveryBudget{CompleteBelow: min(hard, b.Delivery.CompleteBelow), Max: hard}
	}
	if hard := f.budget.ReadTargets.Max; f.set.Changed("max-read-targets") {
		b.ReadTargets = compile.ReadBudget{Target: min(hard, b.ReadTargets.Target), Max: hard}
	}
}

func (c *cli) printQuery(f *queryFlags, result *compile.Result) error {
	c.exit = result.ExitCode()
	switch {
	case f.prompt:
		prompt, err := result.Prompt()
		c.output = string(prompt)
		return err
	case f.explain:
		c.output = canon.Plain(result.Explain()) + "\n"
	case f.handoff:
		c.printJSON(result.Handoff())
	case c.json:
		bundle, err := result.Bundle()
		c.printJSON(bundle)
		return err
	default:
		c.print(result)
	}
	return nil
}
