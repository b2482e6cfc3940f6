package projectcontext

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ace-authority/ace/client/projectcontext/contexttest"
	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

func generated(t *testing.T, items int) project {
	p := copyProject(t, "")
	_, err := contexttest.Write(p.dir, items)
	p.must(err)
	return p
}

func TestGeneratedProjectsKeepTheirPromises(t *testing.T) {
	for _, size := range []int{contexttest.MinItems, 100, 1000} {
		p := copyProject(t, "")
		made, err := contexttest.Write(p.dir, size)
		p.must(err)
		equal(t, "items", len(p.load().Items), size)
		p.run("check").exits(0)
		first := p.run(append(made.QueryArgs(), "--handoff")...).exits(0)
		p.expand(first.stdout, "--want", made.Deferred).exits(0)
		out := p.run(append(made.TaskArgs(), "--handoff")...).exits(0).handoff()
		equal(t, "adaptive, with the statement", []bool{out.Mode == "adaptive", strings.Contains(out.Prompt(), made.Statement)}, []bool{size >= 100, true})
		p.write(made.Source, nil)
		p.run(append(made.TaskArgs(), "--json")...).blockedBy("source-drift")
	}
}

func TestWritesAtTheSameTimeLoseNothingAndReadersSeeWholeStores(t *testing.T) {
	const writers = 12
	p := copyProject(t, "tide")
	results := make([]result, 2*writers)
	var running sync.WaitGroup
	for n := range writers {
		name := fmt.Sprintf("note-%d", n)
		p.write(name, []byte(name))
		running.Go(func() { results[n] = p.run("register", "--id", name, "--kind", "file", "--path", name, "--write") })
		running.Go(func() { results[writers+n] = p.run("check") })
	}
	running.Wait()
	for _, r := range results {
		r.exits(0)
	}
	s := p.load()
	equal(t, "sources and lock entries", []int{len(s.Contract.Sources), len(s.Locked)}, []int{writers + 1, writers + 1})
}

func TestWriteIsRefusedWhenAnotherProgramChangedTheStore(t *testing.T) {
	p := copyProject(t, "tide")
	theirs := bytes.Replace(p.read(store.ContractFile), []byte("Tide Tables"), []byte("Theirs"), 1)
	_, err := store.Update(p.load().Root, true, func(s *store.Store) error {
		s.Contract.Project.Name = "Ours"
		p.write(store.ContractFile, theirs)
		return nil
	})
	equal(t, "code and name", []string{fault.From(err).Code, p.load().Project().Name}, []string{"project-state-changed", "Theirs"})
}

func TestCrashBetweenTheTwoFilesWithholdsUntilTheCommandIsRepeated(t *testing.T) {
	p := copyProject(t, "tide")
	before := p.read(store.ContractFile)
	p.write("rules.md", []byte("new"))
	accept := []string{"accept-source-change", "--id", "rules", "--write", "--expected-digest", string(canon.SumBytes([]byte("new"))), "--affected-items", "height-unit", "time-zone"}
	p.run(accept...).exits(0)
	after := p.files()
	p.write(store.ContractFile, before)
	p.query("Tidy", heights, "--json").blockedBy("source-drift", "source-lock-mismatch")
	p.run(accept...).exits(0)
	equal(t, "files", p.files(), after)
}

func TestRewritingAStoreKeepsItsBytes(t *testing.T) {
	for _, name := range []string{"ferry", "kiosk"} {
		p := copyProject(t, name)
		equal(t, name, string(canon.Pretty(p.load().Contract)), string(p.read(store.ContractFile)))
	}
}

func TestSnapshotsCoverCleanPathsAndTellNullFromAbsent(t *testing.T) {
	p := copyProject(t, "tide")
	original, digest := string(p.read(store.ContractFile)), p.load().Snapshots.Contract
	unclean := strings.Replace(original, `"src/times"`, `"./src\\times"`, 1)
	p.write(store.ContractFile, []byte(unclean))
	equal(t, "digest", p.load().Snapshots.Contract, digest)
	p.write(store.ContractFile, []byte(strings.Replace(unclean, `"overrides"`, `"verification": null, "overrides"`, 1)))
	if p.load().Snapshots.Contract == digest {
		t.Error("a null field left the digest as it was")
	}
}

func TestDamagedStoreIsNamedByItsDefect(t *testing.T) {
	for code, swap := range map[string][2]string{
		"json-invalid":               {`"items": [`, `"items": [], "items": [`},
		"schema-invalid":             {`"statement": "Times are local.",`, ``},
		"schema-invalid-id":          {`"time-zone"`, `"Time_Zone"`},
		"schema-invalid-enum":        {`"policy"`, `"wish"`},
		"schema-unknown-field":       {`"overrides"`, `"colour": 1, "overrides"`},
		"schema-duplicate":           {`"overrides": []`, `"overrides": ["a", "a"]`},
		"schema-duplicate-id":        {`"time-zone"`, `"height-unit"`},
		"schema-version-unsupported": {`"schemaVersion": 1`, `"schemaVersion": 3, "a": 1`},
		"source-reference-missing":   {`"id": "rules"`, `"id": "laws"`},
		"invalid-path":               {`"rules.md"`, `"../rules.md"`},
	} {
		p := copyProject(t, "tide")
		p.write(store.ContractFile, bytes.Replace(p.read(store.ContractFile), []byte(swap[0]), []byte(swap[1]), 1))
		before := p.files()
		p.run("register", "--id", "a", "--kind", "human-decision", "--reference", "b", "--write").fails(2, code+":")
		equal(t, "files", p.files(), before)
	}
}

func TestOversizedAndEndlessFilesAreRefusedWithoutReadingThem(t *testing.T) {
	p := copyProject(t, "tide")
	p.must(os.Truncate(p.write("huge.json", nil), store.MaxDocumentBytes+1))
	p.run("context-query", "--input", "huge.json").fails(2, "larger than the limit")
	p.must(syscall.Mkfifo(filepath.Join(p.dir, "pipe"), 0o600))
	p.run("register", "--id", "pipe", "--kind", "file", "--path", "pipe").fails(2, "source-unreadable")
}

func TestCheckReportsRulesThatSpanFields(t *testing.T) {
	verify := func(v contract.Verification) func(*store.Store) {
		return func(s *store.Store) { s.Item("currency").Verification = shape.Some(v) }
	}
	for message, damage := range map[string]func(*store.Store){
		"need schemaVersion 2":       func(s *store.Store) { s.Source("handbook").Status = contract.Active },
		"needs a status":             func(s *store.Store) { s.Contract.SchemaVersion = 2 },
		"a pointer belongs":          func(s *store.Store) { s.Source("currency-setting").Pointer = nil },
		"needs a reference":          func(s *store.Store) { s.Source("board-minute").Path = "docs" },
		"needs a path and a digest":  func(s *store.Store) { s.Source("handbook").Digest = shape.Null[canon.Digest]() },
		"has no approval":            func(s *store.Store) { s.Item("currency").Approval = nil },
		"proposed but has":           func(s *store.Store) { s.Item("currency").Status = contract.Proposed },
		"takes no path":              func(s *store.Store) { s.Item("currency").Scope.Path = "src" },
		"needs an expected value":    verify(contract.Verification{Kind: "json-value", Source: "handbook"}),
		"source-incompatible":        verify(contract.Verification{Kind: "json-value", Source: "handbook", Expected: []byte("1")}),
		"currency expects":           verify(contract.Verification{Kind: "path-digest", Source: "handbook", Expected: canon.Marshal(canon.Sum(1))}),
		"source-lock-missing":        func(s *store.Store) { s.SourcesLock.Drop("handbook") },
		"source-lock-orphan":         func(s *store.Store) { s.SourcesLock.Set("gone", canon.Sum(1)) },
		"has no value at /elsewhere": func(s *store.Store) { s.Source("currency-setting").Pointer = new("/elsewhere") },
		"more than the limit": func(s *store.Store) {
			link := *s.Item("currency")
			for n := range contract.MaxOverridden + 1 {
				link.ID, link.Overrides = contract.ItemID(fmt.Sprint("link-", n)), []contract.ItemID{link.ID}
				s.Contract.Items = append(s.Contract.Items, new(link))
			}
		},
	} {
		p := copyProject(t, "ferry")
		p.edit(damage)
		if out := p.run("check").exits(1).stdout; !strings.Contains(string(out), message) {
			t.Errorf("want %q, got %s", message, out)
		}
	}
}
