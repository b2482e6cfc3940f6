package runspec

import (
	"reflect"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

func TestSandboxOptionsAreCanonical(t *testing.T) {
	top := enterRepository(t, map[string]string{"sub/file": "", "é data/file": ""})
	t.Setenv("HOME", top+"/sub")
	t.Chdir("sub")
	defaults, err := parseDefaults("\ufeff--writable é data\r\n--writable ~ # home\r\n--env B\r\n--allow-host 127.0.0.1:5432\r\n--sandbox landlock\r\n", top)
	if err != nil {
		t.Fatal(err)
	}
	flags := parseFlags(t, BindRunFlags, "--sandbox=off", "--writable=file", "--writable=~/", "--env=A", "--env=B",
		"--allow-host=Example.COM.", "--allow-host=[::1]:5432", "--allow-host=2001:db8::1", "--allow-host=mirror.test:8080")
	merged := flags.getLayer().mergeOver(defaults)
	expected := protocol.SandboxOptions{
		Requested: protocol.Confinement{Isolation: protocol.IsolationNone}, Writable: []string{top + "/sub", top + "/sub/file", top + "/é data"}, Env: []string{"A", "B"},
		AllowHosts: []string{"[2001:db8::1]:443", "[2001:db8::1]:80", "example.com:443", "example.com:80", "localhost:5432", "mirror.test:8080"},
	}
	if actual, err := parseSandboxOptions(&merged, top); err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("the options are %+v, %v, expected %+v", actual, err, expected)
	}
	retried := convertSpec(&protocol.RunSpec{LocalCommands: protocol.LocalCommands{Sandbox: expected}})
	if actual, err := parseSandboxOptions(&retried, top); err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("the options of a retry are %+v, %v, expected %+v", actual, err, expected)
	}
}

func TestInvalidSandboxOptionIsRefused(t *testing.T) {
	top := enterRepository(t, nil)
	for arguments, expected := range map[string]string{
		"--sandbox=false":                    "must be namespaces, landlock or off",
		"--network=bridge":                   "must be proxy, none or host",
		"--allow-host=localhost":             "needs a port",
		"--allow-host=localhost:61080":       "port of the sandbox's proxy",
		"--allow-host=*.example.com":         "one whole host name",
		"--allow-host=https://example.com":   "must be HOST:PORT",
		"--allow-host=a.test --network=none": "exclude each other",
		"--writable=missing":                 "missing cannot be used",
		"--writable=":                        "must name a path",
		"--env=TOKEN=made-up":                `name and no value, got one that starts with "TOKEN"`,
	} {
		merged := parseFlags(t, BindRunFlags, strings.Fields(arguments)...).getLayer()
		_, err := parseSandboxOptions(&merged, top)
		if checkErrorContains(t, arguments, err, expected); err != nil && strings.Contains(err.Error(), "made-up") {
			t.Errorf("the error for %s quotes the value: %v", arguments, err)
		}
	}
}

func TestOnlyTheCommandLineReplacesALimitOnHosts(t *testing.T) {
	enterRepository(t, map[string]string{".ace-run": "--allow-host a.test\n", "task.md": "Work.\n", "off.md": "---\nsandbox: off\n---\nWork.\n"})
	if spec := resolveOneTask(t, newResolver(), "--task=task.md", "--sandbox=off", "true").Spec; spec.Isolation != protocol.IsolationNone || spec.Sandbox.AllowHosts != nil {
		t.Errorf("--sandbox off gives %+v with %+v, expected no sandbox and no limit", spec.Confinement, spec.Sandbox)
	}
	for arguments, expected := range map[string]string{
		"--task=off.md":                                     "outside hosts cannot be limited",
		"--task=off.md --sandbox=namespaces":                `line 2 of off.md: sandbox is "off" there, and "namespaces" on the command line`,
		"--task=task.md --network=host --allow-host=b.test": "outside hosts cannot be limited",
		"--task=task.md --hide=.":                           "which the sandbox needs",
	} {
		_, err := newResolver().ResolveRun(t.Context(), parseFlags(t, BindRunFlags, append(strings.Fields(arguments), "true")...))
		checkErrorContains(t, arguments, err, expected)
	}
}
