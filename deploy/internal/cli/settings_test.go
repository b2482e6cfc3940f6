package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/ace-authority/ace/deploy/internal/render"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/protocol"
)

func edit(t *testing.T, input *spec.Input, args ...string) error {
	t.Helper()
	flags := pflag.NewFlagSet("init", pflag.ContinueOnError)
	settings := newSettings(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	_, err := settings.request(input)
	return err
}

func worker(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "agent.sh")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFlagsLeftOutKeepTheirSavedValues(t *testing.T) {
	input := spec.New()
	if err := edit(t, input, "--project=web", "--worker", worker(t, "true"), "--slots=3", "--review=make", "--env=A=1,2", "--ro-bind=/opt/go/"); err != nil {
		t.Fatal(err)
	}
	want := input.Projects["web"]
	if want.Slots != 3 || want.Env["A"] != "1,2" || want.BindReadOnly[0] != "/opt/go" || want.Worker.Path != "/etc/ace/workers/web/agent.sh" {
		t.Errorf("saved %+v", want)
	}
	want.Memory, want.Env, want.BindReadOnly = "8G", map[string]string{"B": ""}, nil
	if err := edit(t, input, "--project=web", "--memory=8G", "--env=B=", "--ro-bind="); err != nil || !reflect.DeepEqual(input.Projects["web"], want) {
		t.Errorf("got %+v (%v), want %+v", input.Projects["web"], err, want)
	}
}

func TestNotificationCommandIsNotInTheSavedInput(t *testing.T) {
	input := spec.New()
	for _, step := range []struct {
		flag      string
		hasNotify bool
	}{{"--notify=send --token hunter2", true}, {"--slots=2", true}, {"--notify=", false}} {
		err := edit(t, input, "--project=web", "--agent=claude", step.flag)
		saved, _ := render.JSON(input)
		if err != nil || input.Projects["web"].HasNotify != step.hasNotify || bytes.Contains(saved, []byte("hunter2")) {
			t.Errorf("%s: error %v, saved %s", step.flag, err, saved)
		}
	}
}

func TestEachReviewValueIsOneCheck(t *testing.T) {
	input := spec.New()
	twoChecks := []protocol.ReviewCheck{{Name: "make-test", Command: "make test"}, {Name: "lint", Command: "go vet ./..."}}
	for _, step := range []struct {
		args     []string
		expected []protocol.ReviewCheck
	}{
		{[]string{"--review=make test", "--review=lint: go vet ./..."}, twoChecks},
		{[]string{"--slots=2"}, twoChecks},
		{[]string{"--review=_check"}, []protocol.ReviewCheck{{Name: "_check", Command: "_check"}}},
		{[]string{"--review="}, nil},
	} {
		err := edit(t, input, append(step.args, "--project=web", "--agent=claude")...)
		if actual := input.Projects["web"].Checks; err != nil || !slices.Equal(actual, step.expected) {
			t.Fatalf("%q: saved %v, error %v; expected %v", step.args, actual, err, step.expected)
		}
	}
}

func TestReviewAgentIsIndependentOfTheWorker(t *testing.T) {
	input, workerPath := spec.New(), worker(t, "true")
	for _, step := range []struct {
		args     []string
		expected spec.Agent
	}{
		{[]string{"--worker", workerPath, "--review-model=large", "--review-agent=claude"}, spec.Agent{Name: "claude", Model: "large"}},
		{[]string{"--agent=codex", "--model=small"}, spec.Agent{Name: "claude", Model: "large"}},
		{[]string{"--worker", workerPath, "--review-agent=claude", "--review="}, spec.Agent{Name: "claude", Model: "large"}},
		{[]string{"--review-agent=codex"}, spec.Agent{Name: "codex"}},
		{[]string{"--review-model=large"}, spec.Agent{Name: "codex", Model: "large"}},
		{[]string{"--review-agent="}, spec.Agent{}},
	} {
		err := edit(t, input, append(step.args, "--project=web")...)
		if actual := input.Projects["web"].ReviewAgent; err != nil || actual != step.expected {
			t.Fatalf("%q: saved %+v, error %v; expected %+v", step.args, actual, err, step.expected)
		}
	}
}

func TestApprovalSettingsAreKeptUntilSetToFalse(t *testing.T) {
	input := spec.New()
	for _, step := range []struct {
		args     []string
		expected [2]bool
	}{
		{[]string{"--group=agents", "--require-approval", "--forbid-self-approval"}, [2]bool{true, true}},
		{[]string{"--slots=2"}, [2]bool{true, true}},
		{[]string{"--require-approval=false"}, [2]bool{false, true}},
		{[]string{"--group=", "--forbid-self-approval=false"}, [2]bool{false, false}},
	} {
		err := edit(t, input, append(step.args, "--project=web", "--agent=claude")...)
		project := input.Projects["web"]
		if actual := [2]bool{project.GetInstalledChecks().RequiresApproval, project.GetTeam().ForbidsSelfApproval}; err != nil || actual != step.expected {
			t.Fatalf("%q: saved %v, error %v; expected %v", step.args, actual, err, step.expected)
		}
	}
}

func TestAgentAndWorkerReplaceEachOther(t *testing.T) {
	input := spec.New()
	for _, step := range []struct {
		args   []string
		want   spec.Agent
		worker bool
	}{
		{[]string{"--worker", worker(t, "true")}, spec.Agent{}, true},
		{[]string{"--model=large", "--agent=claude"}, spec.Agent{Name: "claude", Model: "large"}, false},
		{[]string{"--agent=claude"}, spec.Agent{Name: "claude", Model: "large"}, false},
		{[]string{"--agent=codex"}, spec.Agent{Name: "codex"}, false},
		{[]string{"--worker", worker(t, "true")}, spec.Agent{}, true},
	} {
		err := edit(t, input, append(step.args, "--project=web")...)
		if got := input.Projects["web"]; err != nil || got.Agent != step.want || (got.Worker.Path != "") != step.worker {
			t.Fatalf("%q: saved %+v (%v)", step.args, got, err)
		}
	}
}

func TestCachesGoBelowHome(t *testing.T) {
	for given, want := range map[string]string{"": ".", ":~": ".", ":/home/ace": ".", ":.npm/": ".npm", ":~/go/pkg": "go/pkg", ":/home/ace/.npm": ".npm"} {
		input := spec.New()
		err := edit(t, input, "--project=web", "--agent=claude", "--cache=/srv/warm"+given)
		if got := input.Projects["web"].Caches; err != nil || got[0] != (spec.Cache{Source: "/srv/warm", Path: want}) {
			t.Errorf("%q: saved %+v (%v)", given, got, err)
		}
	}
}

func TestBadFlagsSayWhy(t *testing.T) {
	for want, args := range map[string][]string{
		"no project is installed":     nil,
		"--slots needs --project":     {"--slots=2"},
		"or --agent is required":      {"--project=web"},
		"exclude each other":          {"--project=web", "--agent=claude", "--worker", worker(t, "true")},
		"--model needs --agent":       {"--project=web", "--model=large", "--worker", worker(t, "true")},
		"must be up to 128":           {"--project=web", "--agent=claude", "--model=a b"},
		"must be HOST:PORT":           {"--project=web", "--allow-host=https://api.example.com"},
		"one whole host name":         {"--project=web", "--allow-host=*.example.com:443"},
		"--network-namespace exclude": {"--project=web", "--allow-host=example.com:443", "--network-namespace=/run/netns/agents"},
		"only a comment":              {"--project=web", "--agent=claude", "--review=make", "--review=# later"},
		"--review: is blank":          {"--project=web", "--agent=claude", "--review=lint: # later"},
		"approve every candidate":     {"--project=web", "--agent=claude", "--review=make", "--review="},
		"is used twice":               {"--project=web", "--agent=claude", "--review=a: make", "--review=a: true"},
		"needs --review-agent":        {"--project=web", "--agent=claude", "--review-model=large"},
		"needs --group":               {"--project=web", "--agent=claude", "--forbid-self-approval"},
		"needs --review":              {"--project=web", "--review-allow-host=example.com:443"},
		"fixed by the slot's proxy":   {"--project=web", "--allow-host=example.com:443", "--env=https_proxy=x"},
		"below HOME":                  {"--project=web", "--cache=/srv/warm:../../etc"},
		"such as .npm":                {"--project=web", "--cache=/srv/warm:/opt/warm"},
		"overlaps /var/lib/ace":       {"--project=web", "--cache=/var/lib/ace/web"},
		"--group \"ALL,":              {"--project=web", "--group=ALL, nobody"},
		"--approver-group \"a b":      {"--project=web", "--approver-group=a b"},
		"--observer-group \"a b":      {"--project=web", "--observer-group=a b"},
		"--notify: is blank":          {"--project=web", "--notify=# hunter2"},
		"no such file":                {"--project=web", "--worker=missing"},
		"must be a regular file":      {"--project=web", "--worker=."},
		"CRLF":                        {"--project=web", "--worker", worker(t, "#!/bin/sh\r\n")},
		"given twice":                 {"--project=web", "--env=A=1", "--env=A=2"},
		"needs a name":                {"--project=web", "--secret=hunter2"},
	} {
		faults, _ := edit(t, spec.New(), args...).(badInput) //nolint:errorlint // The type must be exact.
		if text := strings.Join(faults, "\n"); !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("%q: got %q, want %q", args, text, want)
		}
	}
}

func TestUsageErrorsExitWithTwo(t *testing.T) {
	for _, args := range [][]string{{"frobnicate"}, {"init", "--slots=many"}, {"doctor", "web"}} {
		var stdout, stderr bytes.Buffer
		if code := Main(append(args, "--json"), &stdout, &stderr); code != 2 || !strings.Contains(stdout.String(), `"invalid_input"`) || !strings.Contains(stderr.String(), "--help") {
			t.Errorf("%q: exit %d, %s%s", args, code, &stdout, &stderr)
		}
	}
}
