package local_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

var subcommandLine = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +[A-Z]`)

// walkCommands visits command and, as its help lists them, all those below it.
func walkCommands(box *sandbox.Sandbox, command []string, visit func(command []string, help string)) {
	help := box.Output(append(slices.Clone(command), "--help")...)
	visit(command, help)
	_, listing, _ := strings.Cut(help, "\nUsage:")
	for _, match := range subcommandLine.FindAllStringSubmatch(listing, -1) {
		if name := match[1]; name != "help" && name != "completion" && name != "ace-assign" {
			walkCommands(box, append(slices.Clone(command), name), visit)
		}
	}
}

func TestEveryCommandHasAnExampleAndSpeaksJSON(t *testing.T) {
	t.Parallel()
	box := sandbox.New(t)
	var seen []string
	walkCommands(box, []string{"ace-assign"}, func(command []string, help string) {
		name := strings.Join(command, " ")
		seen = append(seen, name)
		if _, examples, _ := strings.Cut(help, "\nExamples:\n"); !strings.Contains(strings.Split(examples, "\n\n")[0], name) {
			t.Errorf("%s --help has no example of it:\n%s", name, help)
		}
		if !strings.Contains(help, "--json") {
			t.Errorf("%s --help does not offer --json", name)
		}
		result := box.Run(append(slices.Clone(command), "--json", "--no-such-flag")...)
		var report struct {
			Error protocol.Error `json:"error"`
		}
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != 2 || report.Error.Next != "see "+name+" --help" {
			t.Errorf("%s with an unknown flag: %+v, want exit code 2 and one object that points to its help", name, result)
		}
	})
	for _, name := range []string{"run", "submit-candidate", "piece ack", "review approve", "evidence get", "candidate fetch"} {
		if !slices.Contains(seen, "ace-assign "+name) {
			t.Errorf("the help does not lead to %s, only to %q", name, seen)
		}
	}
}

func TestSiblingCommandsHaveAnExample(t *testing.T) {
	t.Parallel()
	box := sandbox.New(t)
	for _, name := range []string{"ace-authorityd", "ace-slot"} {
		if result := box.Run(name, "--help"); result.Code != 0 || !strings.Contains(result.Stdout+result.Stderr, "Example") {
			t.Errorf("%s --help: %+v", name, result)
		}
	}
}
