package transcript

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
)

func (s *script) json(args []string) {
	for _, arg := range args {
		path, want, _ := strings.Cut(arg, "=")
		if got := s.lookUp(path); got != want {
			s.Fatalf("%s is %q, want %q", path, got, want)
		}
	}
}

func (s *script) save(args []string) {
	value := strings.TrimSpace(s.ReadFile("stdout"))
	if len(args) > 1 {
		value = s.lookUp(args[1])
	}
	if value == "" {
		s.Fatalf("there is nothing to save as %s", args[0])
	}
	s.Setenv(args[0], value)
}

// lookUp follows a dotted path of names and indexes, where "length" counts an array.
func (s *script) lookUp(path string) string {
	var object map[string]any
	s.Check(json.Unmarshal([]byte(s.ReadFile("stdout")), &object))
	var value any = object
	for step := range strings.SplitSeq(path, ".") {
		found := false
		switch container := value.(type) {
		case map[string]any:
			value, found = container[step]
		case []any:
			if step == "length" {
				value, found = len(container), true
			} else if found = s.number(step) < len(container); found {
				value = container[s.number(step)]
			}
		}
		if !found {
			s.Fatalf("the output has no %s", path)
		}
	}
	if value == nil {
		return "null"
	}
	return fmt.Sprint(value)
}
