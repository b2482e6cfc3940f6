package projectcontext

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
)

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Cmds: map[string]func(*testscript.TestScript, bool, []string){
		// pc EXIT ARGS... runs the command in the script's directory.
		"pc": func(ts *testscript.TestScript, _ bool, args []string) {
			if exit := Run(append(args[1:], "--project", ts.MkAbs(".")), ts.Stdout(), ts.Stderr()); strconv.Itoa(exit) != args[0] {
				ts.Fatalf("exit %d, want %s", exit, args[0])
			}
		},
		// digest NAME saves the last digest that was printed.
		"digest": func(ts *testscript.TestScript, _ bool, args []string) {
			printed := ts.ReadFile("stdout")
			ts.Setenv(args[0], printed[strings.LastIndex(printed, "sha256:"):][:71])
		},
		// project NAME copies a project into the script's directory.
		"project": func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Check(os.CopyFS(ts.MkAbs("."), os.DirFS("testdata/projects/"+args[0])))
		},
	}})
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	p := copyProject(t, "")
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		help := p.run(append(strings.Fields(cmd.CommandPath())[1:], "--help")...).exits(0).stdout
		if !strings.Contains(string(help), "Examples:\n  "+cmd.CommandPath()) {
			t.Errorf("%s has no example of itself:\n%s", cmd.CommandPath(), help)
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(new(cli).rootCommand())
}
