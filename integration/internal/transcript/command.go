package transcript

import (
	"io"
	"regexp"

	"github.com/ace-authority/ace/integration/internal/puppet"
)

func here(verb string) func(*script, []string) {
	return func(s *script, args []string) {
		s.expect(append([]string{verb}, args...), func(command []string) puppet.Result {
			cmd := s.sandbox.Command(command...)
			cmd.Dir = s.MkAbs(".")
			return puppet.Run(cmd)
		})
	}
}

func (s *script) in(args []string) {
	p := named(s, s.puppets, args[0])
	s.expect(args[1:], func(command []string) puppet.Result { return p.Do(puppet.Order{Command: command}) })
}

func (s *script) expect(args []string, run func(command []string) puppet.Result) {
	switch args[0] {
	case "exits":
		s.show(run(args[2:]), args[1])
	case "refuses":
		before := s.sandbox.JournalRefs()
		result := run(args[3:])
		s.show(result, args[1])
		if !regexp.MustCompile("(?m)" + args[2]).MatchString(result.Stderr) {
			s.Fatalf("the refusal does not match %#q", args[2])
		}
		if after := s.sandbox.JournalRefs(); after != before {
			s.Fatalf("the refusal changed the journal from\n%sto\n%s", before, after)
		}
	default:
		s.show(run(args), "0")
	}
}

// show makes result the output that later lines examine, and checks its exit code.
func (s *script) show(result puppet.Result, code string) {
	_, _ = io.WriteString(s.Stdout(), result.Stdout)
	_, _ = io.WriteString(s.Stderr(), result.Stderr)
	if result.Code != s.number(code) {
		s.Fatalf("exit code %d, want %s", result.Code, code)
	}
}
