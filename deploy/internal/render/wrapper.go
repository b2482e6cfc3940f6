package render

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/protocol"
)

// wrapper is the data of the script that a cell's gate runs.
type wrapper struct {
	Assign string
	// Prologue is shell code that precedes Setup, and Body is shell code that follows it.
	Prologue, Body string
	// Setup has shell commands that must all succeed before Body runs.
	Setup []string
	// RecordsBaseline marks what the set-up made in the checkout as not being the worker's work.
	RecordsBaseline bool
}

// cacheMount is where a cell can read the project's nth cache.
func cacheMount(n int) string { return fmt.Sprint(spec.RuntimeDir, "/caches/", n) }

func (c cell) renderEntry(out *output, prologue, body string) protocol.Entry {
	w := wrapper{Assign: c.Host.Assign.Path, Prologue: prologue, Body: body, RecordsBaseline: c.Setup != "" && !c.IsReview}
	for n, cache := range c.Caches {
		// The cell copies it, with its own account and within its own limits. Nothing is ever copied back.
		into := config.ShellWords(filepath.Join(spec.Home, cache.Path))
		w.Setup = append(w.Setup, fmt.Sprintf("/bin/mkdir -p %[1]s && /bin/cp -RPp %[2]s/. %[1]s", into, cacheMount(n)))
	}
	if c.Setup != "" {
		w.Setup = append(w.Setup, config.ShellWords("/bin/sh", "-c", "--", c.Setup))
	}
	return protocol.Entry{Interpreter: c.Host.Shell, Wrapper: out.template(c.Cell.Wrapper, "wrapper.sh", w)}
}

// formatExec returns shell code that replaces the shell with argv.
func formatExec(argv ...string) string { return "exec " + config.ShellWords(argv...) }

// formatReviewAgentBranch returns shell code that executes argv if protocol.EnvReviewAgent is set. It must precede the set-up,
// which would run the candidate's code in the reviewing agent's scope.
func formatReviewAgentBranch(argv []string) string {
	return fmt.Sprintf(`[ -z "${%s-}" ] || %s`, protocol.EnvReviewAgent, formatExec(argv...))
}

// formatCheckDispatch returns shell code that executes the one of commands that protocol.EnvCheckNumber selects. If that is unset,
// it runs all of them until one fails. Any other value exits with 126, which is no verdict.
func formatCheckDispatch(commands []string) string {
	var script strings.Builder
	fmt.Fprintf(&script, "case ${%s-all} in\n", protocol.EnvCheckNumber)
	for i, command := range commands {
		pattern := fmt.Sprint(i + 1)
		if len(commands) == 1 {
			pattern += " | all"
		}
		fmt.Fprintf(&script, "%s) %s ;;\n", pattern, formatExec("/bin/sh", "-c", "--", command))
	}
	if len(commands) > 1 {
		fmt.Fprintf(&script, "all)\n%s;;\n", config.JoinCommands("--review", commands))
	}
	fmt.Fprintf(&script, `*) printf 'ace: %[1]s must be from 1 to %[2]d, got %%s\n' "$%[1]s" >&2; exit 126 ;;`, protocol.EnvCheckNumber, len(commands))
	return script.String() + "\nesac"
}
