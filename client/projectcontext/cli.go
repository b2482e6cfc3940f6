// Package projectcontext is the project-context command, which keeps a contract
// of approved project knowledge and compiles a task's context from it.
//
// Programs that only need a compiled context exec the command and read its
// output with package handoff.
package projectcontext

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// cli holds the state of one run.
type cli struct {
	project string
	json    bool
	write   bool

	// What to print and exit with, if the command succeeds.
	output string
	exit   fault.Exit
}

// Run executes the command line args and returns the exit code. Nothing
// reaches stdout unless the command gets to its end.
func Run(args []string, stdout, stderr io.Writer) int {
	c := new(cli)
	root := c.rootCommand()
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetArgs(spreadLists(root, args))
	err := c.execute(root)
	if err == nil {
		_, err = io.WriteString(stdout, c.output)
	}
	if err == nil {
		return int(c.exit)
	}
	failure := fault.From(err)
	if wantsJSON(args) {
		fmt.Fprint(stderr, canon.Plain(string(canon.Pretty(failure))))
	} else {
		fmt.Fprintln(stderr, canon.Plain(failure.Error()))
	}
	return int(failure.Exit)
}

func (c *cli) execute(root *cobra.Command) (err error) {
	// Left alone, a panic would exit 2, which means bad input.
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.From(fmt.Errorf("%v; please report this", cause))
		}
	}()
	command, err := root.ExecuteC()
	if _, coded := errors.AsType[*fault.Error](err); coded || err == nil {
		return err
	}
	return usageError(command, err)
}

func (c *cli) rootCommand() *cobra.Command {
	root := group("project-context", "Keep a contract of approved project knowledge, and compile each task's context from it",
		`  project-context init --id shop --name "Web shop" --write
  project-context context-query --task "Round fares up" --path src/fares --prompt`)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().StringVar(&c.project, "project", ".", "the project's root `directory`")
	root.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON, errors included")
	root.AddCommand(
		c.initCommand(), c.registerCommand(), c.proposeCommand(), c.approveCommand(), c.reviseCommand(), c.deprecateCommand(),
		c.deprecateSourceCommand(), c.reviewSourceCommand(), c.acceptCommand(), c.checkCommand(), c.statusCommand(),
		c.queryCommand(), c.reconcileCommand(), c.evaluateCommand(), c.schemaCommand(),
	)
	return root
}

// group returns a command that only holds others.
func group(name, short, example string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Example: example, Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return fault.Invalid("command-unknown", "there is no command %q; see %s --help", args[0], cmd.CommandPath())
		},
	}
}

// action does a command's work in a project. It returns what to print, unless
// it has set the output itself.
type action func(root store.Root) (fmt.Stringer, error)

// command returns a command that prints the result of run. example is its arguments.
func (c *cli) command(use, short, example string, run action) *cobra.Command {
	name, _, _ := strings.Cut(use, " ")
	return &cobra.Command{
		Use: use, Short: short, Example: strings.TrimRight("  project-context "+name+" "+example, " "), Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkValues(cmd); err != nil {
				return err
			}
			root, err := store.OpenRoot(c.project)
			if err != nil {
				return err
			}
			result, err := run(root)
			if err != nil {
				return fault.From(err)
			}
			if result != nil {
				c.print(result)
			}
			return nil
		},
	}
}

// withStore turns work on a loaded store into an action.
func withStore(run func(*store.Store) (fmt.Stringer, error)) action {
	return func(root store.Root) (fmt.Stringer, error) {
		s, err := store.Load(root)
		if err != nil {
			return nil, err
		}
		return run(s)
	}
}

type exitCoder interface{ ExitCode() fault.Exit }

func (c *cli) print(result fmt.Stringer) {
	if coder, ok := result.(exitCoder); ok {
		c.exit = coder.ExitCode()
	}
	if c.json {
		c.printJSON(result)
	} else {
		c.output = canon.Plain(result.String()) + "\n"
	}
}

func (c *cli) printJSON(v any) { c.output = canon.Plain(string(canon.Pretty(v))) }

// parseFile reads a document, if it was named.
func parseFile[T any](read func(string) ([]byte, error), name string, parse func(string, []byte) (*T, error)) (*T, error) {
	if name == "" {
		return nil, nil
	}
	data, err := read(name)
	if err != nil {
		return nil, err
	}
	return parse(name, data)
}
