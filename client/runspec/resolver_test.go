package runspec

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

var defaultConfinement = protocol.Confinement{Isolation: protocol.IsolationNamespaces, Network: protocol.NetworkProxy}

func resolveOneTask(t *testing.T, resolver *Resolver, arguments ...string) Task {
	t.Helper()
	tasks, err := resolver.ResolveRun(t.Context(), parseFlags(t, BindRunFlags, arguments...))
	if err != nil || len(tasks) != 1 {
		t.Fatalf("%q: got %d tasks and %v, expected 1 task", arguments, len(tasks), err)
	}
	return tasks[0]
}

func checkEqual(t *testing.T, name string, actual, expected any) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("%s is %+v, expected %+v", name, actual, expected)
	}
}

func TestFrontMatterOverridesTheCommandLineAndThatTheDefaults(t *testing.T) {
	const text = "---\nretries: 3\nreview: front\nprotect: c.txt\nafter: x\ncontext: c.txt\n---\nText\n"
	top := enterRepository(t, map[string]string{
		".ace-run": "--retries 1\n--priority 1\n--step 020\n--review project\n--protect a.txt\n--context a.txt\n--\n./run.sh\n",
		"a.txt":    "a", "b.txt": "b", "c.txt": "c", "task.md": text,
	})
	resolver, output := newRecordingResolver()
	task := resolveOneTask(t, resolver, "--task=task.md", "--retries=2", "--priority=2", "--review=typed", "--protect=b.txt", "--context=b.txt", "--after=y")
	checkEqual(t, "the policy", task.Spec.RunPolicy, protocol.RunPolicy{
		Base: task.Input.Base, Step: "020", Retries: 3, Priority: 2, Timeout: protocol.DefaultTimeout, QuestionTimeout: protocol.DefaultQuestionTimeout, IsForeground: true,
		Confinement: defaultConfinement,
	})
	checkEqual(t, "the commands", task.Spec.LocalCommands, protocol.LocalCommands{Worker: []string{top + "/run.sh"}, Reviews: []string{"front"}, Worktree: top})
	checkEqual(t, "Protect", task.Spec.Protect, []string{"c.txt", "b.txt", "a.txt"})
	checkEqual(t, "Context", task.Input.Context, []string{top + "/c.txt", "b.txt", top + "/a.txt"})
	checkEqual(t, "After", task.After, []string{"x", "y"})
	checkEqual(t, "TaskContent", string(task.Input.TaskContent), text)
	if expected := `line 3 of task.md: the front matter's review ["front"] replaces ["typed"] of the command line`; !strings.Contains(output.String(), expected) {
		t.Errorf("the output is %q, expected %q in it", output, expected)
	}
}

func TestFrontMatterPathsStartAtTheTop(t *testing.T) {
	enterRepository(t, map[string]string{"web/x": "x", "pkg/web/x": "x", "front.md": "---\nworkdir: web\n---\nText", "plain.md": "Text"})
	t.Chdir("pkg")
	checkEqual(t, "Workdir", resolveOneTask(t, newResolver(), "--task=../front.md", "true").Spec.Workdir, "web")
	checkEqual(t, "Workdir", resolveOneTask(t, newResolver(), "--task=../plain.md", "--workdir=web", "true").Spec.Workdir, "pkg/web")
}

func TestFrontMatterBaseSelectsItsOwnDefaults(t *testing.T) {
	enterRepository(t, map[string]string{".ace-run": "--retries 1", "task.md": "---\nbase: old\n---\nText"})
	runShell(t, "git tag old && echo '--retries 2' >.ace-run && git -c user.name=T -c user.email=t@example.invalid commit -qam Next")
	task := resolveOneTask(t, newResolver(), "--task=task.md", "true")
	checkEqual(t, "Retries", task.Spec.Retries, 1)
	checkEqual(t, "IsBaseHead", task.IsBaseHead, false)
}

func TestWorkerReplacesAnAgentAndItsModel(t *testing.T) {
	enterRepository(t, map[string]string{"task.md": "---\nworker: [sh, -c, x]\n---\nText"})
	spec := resolveOneTask(t, newResolver(), "--task=task.md", "--agent=unknown", "--model=m").Spec
	checkEqual(t, "the worker", append(spec.Worker, spec.Agent+spec.Model), []string{"sh", "-c", "x", ""})
}

func TestJobsAndTimeoutsHaveTheirDefaults(t *testing.T) {
	enterRepository(t, map[string]string{"task.md": "Text"})
	protected := &Resolver{Installation: new(config.Installation)}
	checkEqual(t, "Jobs in the foreground", resolveOneTask(t, newResolver(), "--task=task.md", "true").Spec.Jobs, 0)
	checkEqual(t, "Jobs with --detach", resolveOneTask(t, newResolver(), "--task=task.md", "--detach", "true").Spec.Jobs, 2)
	checkEqual(t, "Jobs in protected mode", resolveOneTask(t, protected, "--task=task.md", "--detach").Spec.Jobs, 0)
	spec := resolveOneTask(t, newResolver(), "--task=task.md", "--timeout=0", "--question-timeout=0", "true").Spec
	checkEqual(t, "the timeouts", []protocol.Duration{spec.Timeout, spec.QuestionTimeout}, []protocol.Duration{protocol.NoTimeout, protocol.NoTimeout})
}

func TestRefusalNamesTheValueAndItsLine(t *testing.T) {
	enterRepository(t, nil)
	for line, expected := range map[string]string{
		"idle_timeout: -1s": "--idle-timeout must not be negative, got -1s", "retries: -1": "--retries must not be negative, got -1",
		"priority: 2000000": "--priority must be from", "review: '# later'": "--review is empty", "base: nowhere": "nowhere names no commit",
		"workdir: nowhere": `--workdir "nowhere" is not a directory`, "protect: 'a, b'": `--protect "a, b" matches no file`,
		"context: nowhere": "cannot read the context", "model: m": "--model needs --agent", "item: x": "a flag for the context compiler", "step: a b": "", "deliver: mail": "", "assignment: a b": "",
	} {
		writeFile(t, "task.md", "---\ntitle: x\n"+line+"\nworker: [sh]\n---\nText")
		_, err := newResolver().ResolveRun(t.Context(), parseFlags(t, BindRunFlags, "--task=task.md"))
		checkErrorContains(t, line, err, "line 3 of task.md: "+expected)
	}
}

func TestProtectedModeIgnoresInstalledDefaultsAndRefusesThemInFrontMatter(t *testing.T) {
	enterRepository(t, map[string]string{".ace-run": "--review make test\n--protect a\n--workdir web\n--notify say\n-- agent", "a": "a", "task.md": "Text"})
	resolver, output := newRecordingResolver()
	resolver.Installation = &config.Installation{ProjectID: "web"}
	task := resolveOneTask(t, resolver, "--task=task.md")
	checkEqual(t, "Validate", task.Spec.Validate(protocol.Protected), nil)
	checkEqual(t, "Protect", task.Spec.Protect, []string{"a"})
	if expected := `ignores these in .ace-run: --review "make test", --workdir "web", --notify "say", the worker`; !strings.Contains(output.String(), expected) {
		t.Errorf("the output is %q, expected %q in it", output, expected)
	}
	for _, line := range []string{"worker: [sh]", "review: x", "setup: x", "workdir: .", "agent: claude", "model: m", "notify: x"} {
		writeFile(t, "task.md", "---\n"+line+"\n---\nText")
		_, err := resolver.ResolveRun(t.Context(), parseFlags(t, BindRunFlags, "--task=task.md"))
		checkErrorContains(t, line, err, "line 2 of task.md: ")
		checkErrorContains(t, line, err, "protected mode")
	}
}

func TestDirectoryGivesItsTasksAndOneWarningForEachKey(t *testing.T) {
	const text = "---\ntitle: x\n---\nText"
	enterRepository(t, map[string]string{
		"tasks/b.md": text, "tasks/a.md": text, "tasks/readme-links.md": text,
		"tasks/README": "", "tasks/readme.txt": "", "tasks/README.de.md": "", "tasks/.hidden": "", "tasks/a.md~": "", "tasks/#a.md#": "", "tasks/done/c.md": "", "tasks/.old/d.md": "",
	})
	resolver, output := newRecordingResolver()
	tasks, err := resolver.ResolveRun(t.Context(), parseFlags(t, BindRunFlags, "--task=tasks", "--detach", "true"))
	var names []string
	for _, task := range tasks {
		names = append(names, task.Input.Task)
	}
	checkEqual(t, "the error", err, nil)
	checkEqual(t, "the task files", names, []string{"tasks/a.md", "tasks/b.md", "tasks/readme-links.md"})
	checkEqual(t, "the output", output.String(), "warning: a subdirectory is queued only if it has its own --task; skipping tasks/done\n"+
		"warning: line 2 of tasks/a.md, and 2 more: the front matter's key \"title\" is not a flag of run, so it is ignored\nsandbox: namespaces; any outside host through the proxy\n")
}

func TestUnusableTaskFilesAreRefusedByName(t *testing.T) {
	enterRepository(t, map[string]string{"twice/d.md": "Text", "twice/d.txt": "Text", "empty/README": "", "wide.md": "\xff\xfea\x00"})
	for name, expected := range map[string]string{
		"twice": "twice/d.md and twice/d.txt would both be the task d", "empty": "there is no task file in empty", "wide.md": "the task wide.md is UTF-16",
	} {
		_, err := newResolver().ResolveRun(t.Context(), parseFlags(t, BindRunFlags, "--task="+name, "--detach", "true"))
		checkErrorContains(t, name, err, expected)
	}
}

func TestTaskRetryKeepsTheStoredSpecUnderItsFlags(t *testing.T) {
	top := enterRepository(t, map[string]string{"web/x": "x", "a.txt": "a", "task.md": "Text"})
	stored := resolveOneTask(t, newResolver(), "--task=task.md", "--detach", "--jobs=5", "--timeout=0", "--idle-timeout=1m", "--retries=2", "--priority=3", "--step=020",
		"--deliver=manual", "--notify=say", "--review=old", "--setup=make", "--workdir=web", "--protect=web/x", "./../run.sh", "-v").Spec
	stored.Compilation = []byte("{}")
	actual, err := newResolver().ResolveTaskRetry(t.Context(), parseFlags(t, BindRetryFlags, "--review=new", "--protect=a.txt"), &stored)
	expected := stored
	expected.Jobs, expected.IsForeground, expected.Reviews = 0, true, []string{"new"}
	expected.Worker, expected.Protect = []string{top + "/run.sh", "-v"}, slices.Concat([]string{"a.txt"}, stored.Protect)
	checkEqual(t, "the error", err, nil)
	checkEqual(t, "the RunSpec", actual, expected)
}

func TestRetryInACopyDoesNotUseTheOriginal(t *testing.T) {
	original := enterRepository(t, map[string]string{"task.md": "Text"})
	stored := resolveOneTask(t, newResolver(), "--task=task.md", original+"/run.sh").Spec
	copied := filepath.Join(filepath.Dir(original), "copy")
	if err := os.CopyFS(copied, os.DirFS(original)); err != nil {
		t.Fatal(err)
	}
	t.Chdir(copied)
	expected := protocol.LocalCommands{Worker: []string{copied + "/run.sh"}, Worktree: copied}
	spec, err := newResolver().ResolveTaskRetry(t.Context(), parseFlags(t, BindRetryFlags), &stored)
	checkEqual(t, "the error", err, nil)
	checkEqual(t, "the task's commands", spec.LocalCommands, expected)

	status := &protocol.Status{Summary: protocol.Summary{Step: "010"}, BaseHead: stored.Base}
	spec, err = newResolver().ResolveAttemptRetry(t.Context(), parseFlags(t, BindRetryFlags), status, &protocol.Terms{Recipe: protocol.Recipe{Dir: original, Worker: []string{"./run.sh"}}})
	checkEqual(t, "the error", err, nil)
	checkEqual(t, "the attempt's commands", spec.LocalCommands, expected)
}

func TestAttemptRetryUsesTheRecipeAndTheTerms(t *testing.T) {
	top := enterRepository(t, map[string]string{"a.txt": "a", "task.md": "Text"})
	status := &protocol.Status{Summary: protocol.Summary{Step: "020"}, BaseHead: resolveOneTask(t, newResolver(), "--task=task.md", "true").Spec.Base}
	terms := &protocol.Terms{Protect: []string{"a.txt", "b, c"}, Recipe: protocol.Recipe{
		Dir: top + "/removed", Flags: []string{"--timeout=1h30m0s", "--review=", "--setup=a=b", "--retries=1"}, Worker: []string{"../run.sh"},
	}}
	resolver, output := newRecordingResolver()
	spec, err := resolver.ResolveAttemptRetry(t.Context(), parseFlags(t, BindRetryFlags, "--retries=0"), status, terms)
	checkEqual(t, "the error", err, nil)
	checkEqual(t, "the RunSpec", spec, protocol.RunSpec{
		RunPolicy:     protocol.RunPolicy{Base: status.BaseHead, Step: "020", Timeout: protocol.Duration(90 * time.Minute), IsForeground: true, Confinement: defaultConfinement}.WithDefaults(),
		LocalCommands: protocol.LocalCommands{Worker: []string{top + "/run.sh"}, Setups: []string{"a=b"}, Worktree: top}, Protect: terms.Protect,
	})
	if !strings.Contains(output.String(), "warning: the earlier attempt's --protect") {
		t.Errorf("the output is %q, expected a warning about the faulty glob", output)
	}
}
