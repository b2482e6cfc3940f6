package runspec

import "testing"

func TestDefaultsSeparateValuesFromComments(t *testing.T) {
	for text, expected := range map[string]string{
		"--protect a.txt  # keep":                         "protect=a.txt",
		"--protect='a #1.txt'\t# keep":                    "protect=a #1.txt",
		"--timeout 5m #short\n--timeout 6m":               "timeout=6m0s",
		"--context docs/c#  # notes\n--split # large":     "context=/top/docs/c#|split=true",
		"--exclude ./docs/old\n--exclude *.svg":           "exclude=/docs/old|exclude=*.svg",
		`--review "make test" # slow`:                     "review=make test",
		"--review grep ' #x' f # slow\n--review 'a' 'b'":  "review=grep ' #x' f # slow|review='a' 'b'",
		"--notify say '#1' done\n--priority -2 # low":     "priority=-2|notify=say '#1' done",
		"-- # worker\n./run.sh # script\n'-v' # verbose":  "worker=/top/run.sh|worker=-v",
		"-- sh # shell\n-c\necho 'a # b'\nFix #12\n# end": "worker=sh|worker=-c|worker=echo 'a # b'|worker=Fix #12",
	} {
		defaults, err := parseDefaults(text, "/top")
		if actual := formatLayer(defaults); err != nil || actual != expected {
			t.Errorf("%q: got %q, %v; expected %q", text, actual, err, expected)
		}
	}
}

func TestDefaultsRefuseALineThatWouldBeLost(t *testing.T) {
	for text, expected := range map[string]string{
		"--protect # later": "line 1 of .ace-run: --protect has no value",
		"--context":         "line 1 of .ace-run: --context has no value",
		"--protect a\nb":    `line 2 of .ace-run is "b"`,
		"--after a":         `line 1 of .ace-run is "--after a"`,
		"\n--retries many":  `line 2 of .ace-run: --retries must be a whole number, got "many"`,
	} {
		_, err := parseDefaults(text, "/top")
		checkErrorContains(t, text, err, expected)
	}
}
