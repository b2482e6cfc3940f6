// Package compiled_test follows a context from its contract, through the gate, to a worker.
package compiled_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/client/projectcontext/contexttest"
	"github.com/ace-authority/ace/client/projectcontext/handoff"
	"github.com/ace-authority/ace/integration/internal/puppet"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

// world is a repository with a committed contract.
type world struct {
	*sandbox.Sandbox
	contexttest.Project
}

func newWorld(t *testing.T, items int) world {
	t.Parallel()
	s := sandbox.New(t)
	project, err := contexttest.Write(s.Repo, items)
	s.Check(err, os.WriteFile(filepath.Join(s.Repo, "task.md"), []byte(project.Task), 0o644))
	s.Shell("git add --all && git commit --quiet --message contract")
	return world{s, project}
}

func (w world) pathFlags(more ...string) []string {
	for _, path := range w.Paths {
		more = append(more, "--path", path)
	}
	return more
}

// compile asks the compiler itself what the worker ought to get.
func (w world) compile(more ...string) *handoff.Output {
	result := w.Run(append([]string{"project-context", "context-query", "--handoff", "--task-file", "task.md"}, w.pathFlags(more...)...)...)
	output, err := handoff.Parse([]byte(result.Stdout), []byte(result.Stderr))
	w.Check(err)
	return output
}

// take acknowledges every remaining piece, and returns those whose path has the prefix.
func (w world) take(worker *sandbox.Puppet, prefix string) (contents []string) {
	for {
		line := worker.Output("ace-assign", "piece", "next", "--json")
		var piece protocol.Piece
		w.Check(json.Unmarshal([]byte(line), &piece))
		if piece.Nonce == "" {
			worker.Output("ace-assign", "begin")
			return contents
		}
		if len(line) > protocol.MaxPieceEnvelopeBytes {
			w.T.Errorf("%s arrived as %d bytes", piece.Path, len(line))
		}
		if strings.HasPrefix(piece.Path, prefix) {
			contents = append(contents, piece.Content)
		}
		worker.Output("ace-assign", "piece", "ack", piece.Nonce)
	}
}

func (w world) refused(result puppet.Result, code int, cause string) {
	w.T.Helper()
	if result.Code != code || !strings.Contains(result.Stderr, cause) {
		w.T.Fatalf("got exit code %d and %q, want %d and %q", result.Code, result.Stderr, code, cause)
	}
}

var succeed = []string{"ace-assign", "submit", "--verdict", "succeeded", "--check", "t=passed", "--artifact", "task.md"}

func TestPiecesAreTheWholePromptCutAtItemBoundaries(t *testing.T) {
	w := newWorld(t, 8000)
	everything := []string{"--complete-below", "4000000", "--max-bytes", "4000000"}
	want := w.compile(everything...)
	job, worker := w.Launch(w.pathFlags(append(everything, "--review", "true", "--allow-empty")...)...)
	pieces := w.take(worker, "compiled-context/context-")
	if len(pieces) < 2 || strings.Join(pieces, "") != want.Prompt() {
		t.Fatalf("%d pieces of %d bytes in all, want several that make the prompt of %d bytes", len(pieces), len(strings.Join(pieces, "")), len(want.Prompt()))
	}
	boundaries, offset := map[int]bool{}, 0
	for _, section := range want.Sections {
		offset += len(section.Text)
		boundaries[offset] = true
	}
	offset = 0
	for i, piece := range pieces {
		if offset += len(piece); !boundaries[offset] {
			t.Errorf("piece %d ends within an item", i+1)
		}
	}
	worker.Output(succeed...)
	worker.Exit(0)
	w.Succeeded(job.Wait(), nil)

	record := w.Output("git", "-C", w.Authority().JournalRepository, "show", "ace/execution:1/1.json")
	for name, digest := range map[string]string{"task": want.TaskDigest, "contract": want.ContractDigest, "content": want.ContentDigest} {
		if field := fmt.Sprintf(`"%s_digest":%q`, name, strings.TrimPrefix(digest, "sha256:")); !strings.Contains(record, field) {
			t.Errorf("the registration lacks %s: %s", field, record)
		}
	}
}

func TestOnlyTheBaseCommitDecidesWhatIsDelivered(t *testing.T) {
	w := newWorld(t, 100)
	run := append([]string{"ace-assign", "run", "--task", "task.md", "--review", "true", "--allow-empty", "--assignment", "fares"}, w.pathFlags()...)
	run = append(run, "--", "./worker.sh")

	w.Shell("echo changed >>" + w.Source)
	w.Output(run...)

	w.Shell("git commit --quiet --all --message 'change a source'")
	before := w.JournalRefs()
	w.refused(w.Run(run...), 3, "withholds this context")
	w.refused(w.Run(run...), 3, w.compile().Reasons[0].Code)
	w.refused(w.Run("ace-assign", "run", "--assignment", "fares", "--", "./worker.sh"), 5, "was compiled at")
	w.Authority()
	if w.JournalRefs() != before {
		t.Error("a refused launch changed the journal")
	}

	w.Shell("git rm --quiet -r .project-context && git commit --quiet --message 'drop the contract'")
	w.refused(w.Run(run...), 2, "--path needs a contract")
	w.refused(w.Run("ace-assign", "prepare", "--task", "task.md", "--path", "../elsewhere"), 2, "outside the repository")
}

func TestTheOneExpansionGoesThroughTheGate(t *testing.T) {
	w := newWorld(t, 100)
	job, worker := w.Launch(w.pathFlags("--review", "true", "--allow-empty")...)
	expand := func(item string) puppet.Result {
		return worker.Do(puppet.Order{Command: []string{"ace-assign", "piece", "expand", item}})
	}
	w.refused(expand(w.Deferred), 5, "gate is closed")
	first := w.take(worker, "compiled-context/")
	if heading := "### " + w.Deferred + " "; strings.Contains(strings.Join(first, ""), heading) || !strings.Contains(first[len(first)-1], w.Deferred) {
		t.Fatalf("%s should be listed as left out, and not delivered", w.Deferred)
	}

	w.refused(expand("no-such-item"), 5, "declined")
	w.Succeeded(expand(w.Deferred), nil)
	w.refused(worker.Do(puppet.Order{Command: succeed}), 5, "gate is closed")
	added := strings.Join(w.take(worker, "compiled-context/expansion-"), "")
	if !strings.Contains(added, "### "+w.Deferred+" ") || strings.Contains(added, w.Statement) {
		t.Fatalf("the expansion should have %s and nothing that was delivered before:\n%s", w.Deferred, added)
	}
	w.refused(expand(w.Deferred), 5, "one expansion")
	worker.Output(succeed...)
	worker.Exit(0)
	w.Succeeded(job.Wait(), nil)
}

func TestAResultFromBeforeTheExpansionCannotSucceed(t *testing.T) {
	w := newWorld(t, 100)
	w.Output(append([]string{"ace-assign", "prepare", "--task", "task.md", "--out", "../saved"}, w.pathFlags()...)...)
	job := w.Start(w.Command("ace-assign", "run", "--prepared", "../saved", "--review", "true", "--allow-empty", "--writable", w.Shared, "--", "puppet"))
	worker := w.Meet()
	w.take(worker, "")
	worker.Output(succeed...)
	worker.Output("ace-assign", "piece", "expand", w.Deferred)
	worker.Exit(0)
	w.refused(job.Wait(), 1, "older than its last pieces")
}

func TestAContextOfPlainFilesHasNoExpansion(t *testing.T) {
	w := newWorld(t, contexttest.MinItems)
	job, worker := w.Launch()
	w.take(worker, "")
	w.refused(worker.Do(puppet.Order{Command: []string{"ace-assign", "piece", "expand", w.Deferred}}), 5, "not compiled from a contract")
	worker.Exit(0)
	job.Wait()
}
