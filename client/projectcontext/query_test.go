package projectcontext

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/compile"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// adaptive makes even a small contract too large to send whole.
var adaptive = []string{"--complete-below", "1", "--json"}

const quote = "src/fares/quote.txt"

func TestAuditSizeNeverDecidesTheMode(t *testing.T) {
	p := copyProject(t, "ferry")
	whole := p.query("Tidy wording", quote, "--json").exits(0).bundle()
	size := whole.Delivery.Bytes
	if whole.Budget.Audit.Used <= size {
		t.Fatalf("the bundle (%d) must be larger than the prompt (%d) for this test", whole.Budget.Audit.Used, size)
	}
	for threshold, want := range map[int]compile.Mode{size: compile.ModeComplete, size - 1: compile.ModeAdaptive} {
		b := p.query("Tidy wording", quote, "--json", "--complete-below", strconv.Itoa(threshold)).exits(0).bundle()
		equal(t, fmt.Sprint("mode at ", threshold), b.Delivery.Mode, want)
		equal(t, "audit size", b.Budget.Audit.Used, len(canon.Marshal(b)))
	}
}

func TestDeliveryIsWithheldOnlyWhenNeitherModeFits(t *testing.T) {
	p := copyProject(t, "ferry")
	fits := p.query("Tidy wording", quote, adaptive...).exits(0).bundle().Delivery.Bytes
	p.query("Tidy wording", quote, "--max-bytes", strconv.Itoa(fits), "--prompt").exits(0)
	p.query("Tidy wording", quote, "--max-bytes", strconv.Itoa(fits-1), "--json").blockedBy("delivery-budget-insufficient")
	p.query("Tidy wording", quote, "--max-read-targets", "2", "--json").blockedBy("read-target-budget-insufficient")
}

func TestSmallContractGivesTheBaselinePromptByteForByte(t *testing.T) {
	p := copyProject(t, "ferry")
	equal(t, "prompt", string(p.query("Tidy", quote, "--prompt").exits(0).stdout), string(p.query("Tidy", quote, "--prompt", "--complete").exits(0).stdout))
}

func TestEachTargetGetsItsOwnAnswerAndSharedItemsAppearOnce(t *testing.T) {
	prompt := copyProject(t, "ferry").query("Show dollars", "src/boarding/gate.txt "+quote, "--prompt", "--complete-below", "1").exits(0).stdout
	groups := strings.Split(string(prompt), "## Applies to ")[1:]
	for id, want := range map[string][]bool{
		"error-codes": {true, false, false}, "rounding-default": {false, true, false}, "rounding-fares": {false, false, true},
	} {
		equal(t, id, canon.Map(groups, func(group string) bool { return strings.Contains(group, "### "+id+" ") }), want)
	}
}

func TestLocatorsAreInTheAuditButNotInThePrompt(t *testing.T) {
	p := copyProject(t, "ferry")
	for flag, want := range map[string]bool{"--json": true, "--prompt": false} {
		out := p.query("Tall lorries", quote, flag).exits(0).stdout
		equal(t, flag, []bool{bytes.Contains(out, []byte("deck-plan")), bytes.Contains(out, []byte("restricted/walrus"))}, []bool{true, want})
	}
}

func TestRequiredItemThatIsNotApprovedBlocksOnlyTheTasksThatNeedIt(t *testing.T) {
	for _, status := range []contract.Status{contract.Proposed, contract.Deprecated} {
		p := copyProject(t, "ferry")
		p.edit(func(s *store.Store) { s.Item("leg-direction").Status, s.Item("leg-direction").Approval = status, nil })
		p.query("Tall lorries", quote, adaptive...).blockedBy("declared-dependency-missing")
		p.query("Tidy wording", "admin/panel.txt", "--prompt").exits(0)
	}
}

func TestItemsAddedByCompleteModeHaveTheirDependenciesChecked(t *testing.T) {
	p := copyProject(t, "ferry")
	p.edit(func(s *store.Store) { s.Item("pier-codes").Status = contract.Deprecated })
	p.query("Tall lorries", "src/fares/table.txt", adaptive...).exits(0)
	p.query("Tall lorries", "src/fares/table.txt", "--json").blockedBy("declared-dependency-missing")
}

func TestRequirementWithTwoOverridesIsMissing(t *testing.T) {
	p := copyProject(t, "ferry")
	p.edit(func(s *store.Store) {
		twin := *s.Item("rounding-fares")
		twin.ID = "rounding-twin"
		s.Contract.Items = append(s.Contract.Items, &twin)
	})
	p.query("Show dollars", quote, adaptive...).blockedBy("declared-dependency-missing")
}

func TestBadRetrievalProfileIsAnError(t *testing.T) {
	for _, rules := range []string{
		`{"itemId":"currency","requires":["currency"],"aliases":[]}`,
		`{"itemId":"currency","requires":["concession"],"aliases":[]},{"itemId":"concession","requires":["currency"],"aliases":[]}`,
		`{"itemId":"currency","requires":["nothing"],"aliases":[]}`,
		`{"itemId":"nothing","requires":[],"aliases":[]}`,
		`{"itemId":"currency","requires":[],"aliases":["a","a"]}`,
		`{"itemId":"currency"}`,
	} {
		p := copyProject(t, "ferry")
		p.edit(func(s *store.Store) { s.Item("retrieval").Value = []byte(`{"rules":[` + rules + `]}`) })
		p.query("Tidy", quote).fails(2, "retrieval-profile-invalid")
	}
}

func TestBadOverrideCannotHideAMandatoryItem(t *testing.T) {
	p := copyProject(t, "ferry")
	p.edit(func(s *store.Store) { s.Item("concession").Overrides = []contract.ItemID{"error-codes"} })
	p.query("Tidy wording", quote, adaptive...).blockedBy("scope-override-invalid")
	p.edit(func(s *store.Store) { s.Item("error-codes").Overrides = []contract.ItemID{"concession"} })
	p.query("Tidy wording", quote).fails(2, "scope-override-cycle")
}

func TestPendingPolicyBlocksItsScopeAndStrictQueriesEverywhere(t *testing.T) {
	p := copyProject(t, "kiosk")
	p.query("Count", "stock/a", "--json").blockedBy("item-approval-pending")
	p.query("Count", "till/a", "--json").exits(0)
	p.query("Count", "till/a", "--json", "--strict").blockedBy("item-approval-pending", "contract-conflict")
}

func TestCompleteLevelAuditsTheWholeProjectAndTakesNoPrevious(t *testing.T) {
	p := copyProject(t, "ferry")
	first := p.query("Tidy", quote, "--json", "--complete").exits(0)
	query := first.bundle().Expand(compile.Expansion{})
	query.Level, query.Expansion = compile.Complete, nil
	p.write("query.json", canon.Pretty(query))
	p.write("first.json", first.stdout)
	p.run("context-query", "--input", "query.json", "--previous", "first.json").fails(2, "context-query-previous-not-allowed")
	p.write("docs/timetable.md", []byte("changed"))
	p.run("context-query", "--input", "query.json", "--json").blockedBy("source-drift")
}

func TestQueryMadeForAnEarlierStoreIsWithheld(t *testing.T) {
	p, args, _ := readCase(t, "project-root-target.json").prepare(t)
	p.run("register", "--id", "gate", "--kind", "file", "--path", "src/boarding/gate.txt", "--write").exits(0)
	b := p.run(append(args, "--json")...).blockedBy("contract-baseline-stale", "sources-lock-baseline-stale")
	equal(t, "global health", b.GlobalHealth, "snapshot-stale")
}

func TestRegistrationCoverageAsksAboutUnregisteredPaths(t *testing.T) {
	p := copyProject(t, "tide")
	p.edit(func(s *store.Store) {
		policy := s.Item("height-unit")
		policy.Subject, policy.Value = "project.registration-coverage", []byte(`{"roots":["."],"excludedPaths":["vendor"]}`)
	})
	p.write("vendor/AGENTS.md", nil)
	b := p.query("Tidy", ".", "--strict", "--json", "--changed-path", "rules.md").exits(0).bundle()
	equal(t, "coverage", b.Guarantees.RegistrationCoverage, "closed-for-declared-scope")
	p.query("Tidy", ".", "--strict", "--json", "--changed-path", "new.md").blockedBy("registration-coverage-review-required")
	p.write("package.json", []byte("{}"))
	p.query("Tidy", ".", "--strict", "--json").blockedBy("registration-coverage-review-required")
}

func TestRoutingIndexIsStableAndACachedCopyNeverSelects(t *testing.T) {
	const cache = store.Dir + "/derived/routing-index.json"
	p := copyProject(t, "tide")
	// As frontend-project-context 1.8.0 wrote it for this project.
	written, err := os.ReadFile("testdata/tide-routing-index.json")
	p.must(err)
	conforms(t, "routing-index", written)
	for content, want := range map[string]string{
		string(written): "current",
		strings.Replace(string(written), `"metres"`, `"fathoms"`, 1): "invalid-rebuilt-in-memory",
		`{"schemaVersion":1,"kind":"routing-index","items":[]}`:      "stale-rebuilt-in-memory",
	} {
		p.write(cache, []byte(content))
		b := p.query("Local", "src/times/a", adaptive...).exits(0).bundle()
		equal(t, "index", []any{b.Routing.IndexState, b.Routing.IndexDigest}, []any{want, decode[compile.RoutingIndex](t, written).IndexDigest})
		equal(t, "items", b.Delivery.ItemIDs, []string{"time-zone"})
	}
}

func TestTargetBelowAFileIsProspective(t *testing.T) {
	b := copyProject(t, "tide").query("Tidy", "rules.md/new.txt", "--json").exits(0).bundle()
	equal(t, "state", b.TargetStates[0].State, "prospective-or-deleted")
}

func TestSourceThatLeadsOutOfTheProjectIsNotRead(t *testing.T) {
	p, elsewhere := copyProject(t, "tide"), copyProject(t, "tide")
	p.must(os.Remove(filepath.Join(p.dir, "rules.md")))
	p.must(os.Symlink(filepath.Join(elsewhere.dir, "rules.md"), filepath.Join(p.dir, "rules.md")))
	equal(t, "freshness", p.query("Tidy", "src/times/a", "--json").blockedBy("source-drift").Sources[0].Freshness, "unreadable")
	p.run("context-query", "--input", "rules.md").fails(2, "path-outside-project")
	p.run("context-query", "--input", "../query.json").fails(2, "invalid-path")
}

func TestFilesSavedByOtherEditorsGiveTheSameBundle(t *testing.T) {
	p := copyProject(t, "ferry")
	want := p.query("Tidy\nwording", "src/fares", "--json").exits(0).stdout
	onWindows := func(text []byte) []byte {
		return slices.Concat([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
	}
	for _, name := range store.Files {
		p.write(name, onWindows(p.read(name)))
	}
	task := p.write("tâche 1.txt", onWindows([]byte("Tidy\nwording\n")))
	equal(t, "bundle", string(p.run("context-query", "--task-file", task, "--path", `.\src\fares\`, "--json").exits(0).stdout), string(want))
	p.write("tâche 1.txt", []byte("\xff\xfeT\x00"))
	p.run("context-query", "--task-file", task, "--path", ".").fails(2, "save it as UTF-8")
}

func TestUsersTextCannotLeaveItsFenceOrDriveATerminal(t *testing.T) {
	p := copyProject(t, "tide")
	p.edit(func(s *store.Store) {
		s.Item("time-zone").Statement, s.Item("time-zone").Value = "[zh-CN] 本地\x1b[2J\n[en] Local", canon.Marshal("\u009b```")
	})
	for _, flag := range []string{"--prompt", "--json", "--handoff", "--explain"} {
		if out := p.query("a ```` b\x1b", "src/times/\x1b", flag).exits(0).stdout; bytes.ContainsAny(out, "\x1b\u009b") {
			t.Errorf("%s printed a control character: %q", flag, out)
		}
	}
	prompt := string(p.query("a ```` b", "src/times/a", "--prompt").stdout)
	for _, want := range []string{"`````\na ```` b\n`````\n", "````json\n\"\\u009b```\"\n````\n", "\n本地\\u001b[2J\n\n"} {
		if !strings.Contains(prompt, want) {
			t.Errorf("the prompt lacks %q:\n%s", want, prompt)
		}
	}
}

func TestQueryFileThatBreaksARuleIsRefused(t *testing.T) {
	p, args, _ := readCase(t, "project-root-target.json").prepare(t)
	valid := p.read("case-input.json")
	for name, damage := range map[string]func(*compile.Query){
		"unsorted paths":   func(q *compile.Query) { q.Task.Paths = []string{"README", "api"} },
		"repeated path":    func(q *compile.Query) { q.Task.Paths = []string{"a", "a"} },
		"unclean path":     func(q *compile.Query) { q.Task.Paths = []string{"./a"} },
		"path above root":  func(q *compile.Query) { q.Task.ChangedPaths = []string{"../a"} },
		"blank text":       func(q *compile.Query) { q.Task.Text = " " },
		"soft above hard":  func(q *compile.Query) { q.Budget.ReadTargets = compile.ReadBudget{Target: 2, Max: 1} },
		"zero budget":      func(q *compile.Query) { q.Budget.Audit.Target = 0 },
		"earlier version":  func(q *compile.Query) { q.SchemaVersion = 1 },
		"absent expansion": func(q *compile.Query) { q.Level = compile.Expanded },
	} {
		t.Run(name, func(t *testing.T) {
			query := decode[compile.Query](t, valid)
			damage(&query)
			p := project{t, p.dir}
			p.write("case-input.json", canon.Pretty(query))
			p.run(args...).fails(2, "context-query-schema-invalid")
		})
	}
}
