package runspec

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/ace-authority/ace/protocol"
)

// enterRepository commits files to a new repository, makes it the current directory, and returns its path.
func enterRepository(t *testing.T, files map[string]string) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(top)
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	for name, content := range files {
		writeFile(t, name, content)
	}
	runShell(t, "git init -q && git add -A && git -c user.name=T -c user.email=t@example.invalid commit -q --allow-empty -m Start")
	return top
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func runShell(t *testing.T, script string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), "sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func parseFlags(t *testing.T, bind func(*pflag.FlagSet) *Flags, arguments ...string) *Flags {
	t.Helper()
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags := bind(set)
	if err := set.Parse(arguments); err != nil {
		t.Fatal(err)
	}
	flags.Worker = set.Args()
	return flags
}

// newResolver returns a Resolver that takes namespaces to be available. The probe needs ace-slot beside the program.
func newResolver() *Resolver {
	resolver := new(Resolver)
	_, _ = resolver.probes.Get(protocol.IsolationNamespaces, func() (probeErr, err error) { return nil, nil })
	return resolver
}

// newRecordingResolver returns a Resolver that adds each line of progress to output.
func newRecordingResolver() (resolver *Resolver, output *strings.Builder) {
	resolver, output = newResolver(), new(strings.Builder)
	resolver.OnProgress = func(line string) { output.WriteString(line + "\n") }
	return resolver, output
}

// formatLayer returns NAME=VALUE for each value of l, in the order of options and separated by |.
func formatLayer(l layer) string {
	var settings []string
	for _, option := range options {
		if field := option.getField(&l); field.getOrigin().isSet() {
			for _, value := range formatField(field) {
				settings = append(settings, option.name+"="+value)
			}
		}
	}
	return strings.Join(settings, "|")
}

func formatField(f field) []string {
	switch f := f.(type) {
	case *list:
		return f.listValues()
	case *scalar[string]:
		return []string{f.value}
	case *scalar[bool]:
		return []string{fmt.Sprint(f.value)}
	case *scalar[int]:
		return []string{fmt.Sprint(f.value)}
	}
	return []string{f.(*scalar[time.Duration]).value.String()}
}

func checkErrorContains(t *testing.T, description string, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("%q: error is %v, expected %q", description, err, expected)
	}
}
