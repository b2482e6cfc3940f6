// Package transcript runs testscript files, each in a sandbox's repository.
// Files of a script that are below repo/ are in that repository's first commit.
// A task needs --writable $SHARED to start a puppet, or to leave a file there for the script.
//
// Beside testscript's own commands, a script has these:
//
//	[in PUPPET] [exits CODE] COMMAND...          run it, by default here and expecting 0
//	[in PUPPET] refuses CODE PATTERN COMMAND...  the same; it says why, and the journal stays as it was
//	json PATH=VALUE...                           the output is one JSON object, with these values
//	save VARIABLE [PATH]                         keep the output, or a value in it
//	start JOB COMMAND...                         run it in the background
//	says JOB PATTERN                             wait for it to print that
//	signal JOB INT|TERM|KILL                     signal its process group
//	ends JOB CODE                                wait for it; -1 is death by a signal
//	meet PUPPET                                  wait for a puppet; sets $PUPPET to its attempt, $PUPPET_PID and $PUPPET_DIR
//	daemonize PUPPET CHILD                       have it start a detached puppet that ignores SIGTERM
//	leave PUPPET CODE                            have it exit
//	waits ATTEMPT WHAT                           wait until the attempt waits for that
//	crash daemon | crash host ATTEMPT SCOPE      kill -9
//	crash daemon-and-runner                      the same; no daemon runs until the next command
//	[!] running PID                              the process has not exited
//	gone PID                                     wait for it to exit
package transcript

import (
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ace-authority/ace/integration/internal/sandbox"
)

// script is one transcript in progress.
type script struct {
	*testscript.TestScript
	sandbox *sandbox.Sandbox
	jobs    map[string]*sandbox.Job
	puppets map[string]*sandbox.Puppet
}

type scriptKey struct{}

// Run runs every script in dir as a parallel subtest.
func Run(t *testing.T, dir string) {
	commands := map[string]func(*testscript.TestScript, bool, []string){"running": running}
	for name, command := range map[string]func(*script, []string){
		"in": (*script).in, "exits": here("exits"), "refuses": here("refuses"), "json": (*script).json, "save": (*script).save,
		"start": (*script).start, "says": (*script).says, "signal": (*script).signal, "ends": (*script).ends,
		"meet": (*script).meet, "daemonize": (*script).daemonize, "leave": (*script).leave,
		"waits": (*script).waits, "gone": (*script).gone, "crash": (*script).crash,
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated || len(args) == 0 {
				ts.Fatalf("%s needs arguments, and cannot be negated", name)
			}
			s := ts.Value(scriptKey{}).(*script)
			s.TestScript = ts
			command(s, args)
		}
	}
	testscript.Run(t, testscript.Params{Dir: dir, Cmds: commands, RequireUniqueNames: true, Setup: setUp})
}

func setUp(env *testscript.Env) error {
	box := sandbox.At(env.T().(testing.TB), env.WorkDir)
	env.Defer(box.Close)
	for _, entry := range box.Env {
		name, value, _ := strings.Cut(entry, "=")
		env.Setenv(name, value)
	}
	env.Setenv("BIN", sandbox.Bin)
	env.Setenv("MODULE", sandbox.Module)
	env.Cd = box.Repo
	env.Values[scriptKey{}] = &script{sandbox: box, jobs: map[string]*sandbox.Job{}, puppets: map[string]*sandbox.Puppet{}}
	return nil
}

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	s.Check(err)
	return n
}

func named[T any](s *script, known map[string]*T, name string) *T {
	if known[name] == nil {
		s.Fatalf("nothing is called %s", name)
	}
	return known[name]
}
