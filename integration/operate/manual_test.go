package operate

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

func pages(t *testing.T) []string {
	return strings.Fields(inModule(t, "ls README.md CHANGELOG.md docs/*.md"))
}

// installed runs make install in a clone of the working tree, which it then deletes.
func installed(t *testing.T) (bin string) {
	dir := t.TempDir()
	inModule(t, `export GIT_DIR="$0/origin.git"; git init -q; GIT_WORK_TREE=. git add -A; GIT_WORK_TREE=. git -c user.name=T -c user.email=t@example.invalid commit -qm All; unset GIT_DIR
		cd "$0"; git clone -q "file://$0/origin.git" clone; make -s -C clone install PREFIX="$0/prefix"; rm -rf clone`, dir)
	return filepath.Join(dir, "prefix", "bin")
}

var (
	shellBlock   = regexp.MustCompile("(?s)```sh\n(.*?)```")
	shownCommand = regexp.MustCompile(`(?m)^(?:sudo )?((?:ace-assign|ace-deploy|ace-mcp|project-context) (?:'[^'\n]*'|[^#|&>\n])*)`)
)

func TestTheManualMatchesTheInstalledCommands(t *testing.T) {
	t.Parallel()
	bin, box := installed(t), sandbox.New(t)
	box.Env[0] = "PATH=" + bin + ":" + os.Getenv("PATH")
	if got := inModule(t, `go run ./deploy/package/manual -bin "$0"`, bin); got != read(t, "docs/commands.md") {
		t.Error("docs/commands.md is out of date; run make docs")
	}

	// Every command that a page shows has that subcommand and those flags.
	shown := 0
	for _, page := range pages(t) {
		for _, block := range shellBlock.FindAllStringSubmatch(read(t, page), -1) {
			for _, command := range shownCommand.FindAllStringSubmatch(strings.ReplaceAll(block[1], "\\\n", ""), -1) {
				line, _, _ := strings.Cut(command[1], " -- ")
				line = strings.ReplaceAll(line, "--by alice", "--by root") // The account must exist.
				words := strings.Fields(line)
				result := box.Run("sh", "-c", line+" --help")
				if shown++; result.Code != 0 || !strings.Contains(result.Stdout, "Usage:\n  "+words[0]+" "+words[1]) {
					t.Errorf("%s shows %s: %s", page, line, result.Stderr)
				}
			}
		}
	}
	if shown < 50 {
		t.Errorf("only %d commands were found", shown)
	}

	// The README's local job runs as it is written, with its own worker.
	blocks := shellBlock.FindAllStringSubmatch(read(t, "README.md"), -1)
	block := func(text string) string {
		return blocks[slices.IndexFunc(blocks, func(block []string) bool { return strings.Contains(block[1], text) })][1]
	}
	worker := strings.Replace(block("piece all"), "# ...", "echo done >test.log; git add test.log; git commit -qm Work #", 1)
	box.Check(os.WriteFile(filepath.Join(box.Repo, "worker.sh"), []byte(worker), 0o755))
	box.Shell(`printf 'test:\n\tgrep done test.log\n' >Makefile; git add -A; git commit -qm Makefile`)
	box.Shell(regexp.MustCompile(`.* -- ./worker.sh`).FindString(block("-- ./worker.sh")))
	attempt := regexp.MustCompile(`att-\w+`).FindString(box.Shell("ace-assign status"))
	box.Shell(strings.ReplaceAll(block("candidate fetch"), "ATTEMPT", attempt) + "git show ace/" + attempt + ":test.log")
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	notInAnchor := regexp.MustCompile(`[^a-z0-9 \n#-]`)
	for _, page := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(filepath.Join(sandbox.Module, target)); err != nil {
				t.Errorf("%s links to %s: %v", page, target, err)
				continue
			}
			if link[2] == "" {
				continue
			}
			headings := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(read(t, target)), ""), " ", "-")
			if !strings.Contains(headings, "#-"+link[2]+"\n") {
				t.Errorf("%s links to %s#%s, which has no such heading", page, target, link[2])
			}
		}
	}
}

func TestThePageOfLimitsHasTheNumbersOfTheCode(t *testing.T) {
	t.Parallel()
	page := regexp.MustCompile(`(\d),(\d)`).ReplaceAllString(read(t, "docs/limits.md"), "$1$2")
	f := fmt.Sprintf
	for _, want := range []string{
		f("receives it | %d bytes", protocol.MaxPieceEnvelopeBytes),
		f("their bundle | %d; %d MiB", protocol.MaxPieces, protocol.MaxPreparedBundleBytes>>20),
		f("a check in a receipt | %d bytes", protocol.MaxPathBytes),
		f("authority | %d GiB, cut at no more than %d commits", protocol.MaxBasePackBytes>>30, protocol.MaxShallow),
		f("snapshot's bundle | %d MiB", protocol.MaxCandidateBundleBytes>>20),
		f("| %d MiB in one object, %d GiB in all, %d objects, and %d paths", protocol.MaxObjectBytes>>20, protocol.MaxExpandedBytes>>30, protocol.MaxObjects, protocol.MaxTreeEntries),
		f("of up to %d bytes within %d MiB; %d MiB in its last", protocol.MaxTreePathBytes, protocol.MaxTreeListBytes>>20, protocol.MaxCommitBytes>>20),
		f("its variants | %d; %d MiB as a tar archive; %d", protocol.MaxChecks, protocol.MaxReviewFilesBytes>>20, protocol.MaxVariants),
		f("listed | The first %d with", protocol.MaxListedInputs),
		f("its artifacts | %d MiB; %d, within %d MiB", protocol.MaxReceiptBytes>>20, protocol.MaxArtifacts, protocol.MaxArtifactBytes>>20),
		f("findings | %d KiB", protocol.MaxNoteBytes>>10),
		f("reviews | %d; %d |", protocol.MaxCandidates, protocol.MaxReviews),
		f("The first %d MiB and the last %d MiB", protocol.MaxOutputHeadBytes>>20, protocol.MaxOutputTailBytes>>20),
		f("adds to the journal | %d GiB", protocol.MaxAttemptBytes>>30),
		f("its nesting | %d KiB", protocol.MaxFrameBytes>>10),
		f("others together | %d; %d |", protocol.MaxSlotConnections, protocol.MaxConnections),
		f("| %d a second", protocol.MaxSlotRequestsPerSecond),
		f("Cut off after %.0f seconds", protocol.StallTimeout.Seconds()),
	} {
		if !strings.Contains(page, want) {
			t.Errorf("docs/limits.md lacks %q", want)
		}
	}
}

func TestTheProtocolPageIsEnoughForAClientInPython(t *testing.T) {
	need(t, "python3")
	t.Parallel()
	box := sandbox.New(t)
	python := strings.TrimSpace(inModule(t, `python3 -c 'import sys; print(sys.executable)'`))
	result := box.Run("ace-assign", "run", "--task", "task.md", "--context", "docs", "--", python, filepath.Join(sandbox.Module, "docs/examples/client.py"))
	timeline := box.Output("ace-assign", "show", regexp.MustCompile(`att-\w+`).FindString(result.Stderr))
	if !strings.Contains(result.Stdout, "read docs/style.md") || !strings.Contains(timeline, "work_begun") || !strings.Contains(timeline, "hello from Python") {
		t.Errorf("%+v\n%s", result, timeline)
	}
}

func TestAProgramInAnotherModuleCanImportTheClient(t *testing.T) {
	t.Parallel()
	box := sandbox.New(t)
	const program = `package main

import (
	"context"
	"fmt"

	"github.com/ace-authority/ace/client"
)

func main() {
	scope, _ := client.GetEnclosingScope()
	status, err := new(client.Client).Attempt(scope.Attempt).GetStatus(context.Background())
	fmt.Println(status.WaitingFor, err)
}`
	inModule(t, `module=$PWD; mkdir "$0"; cd "$0"; cp "$module/go.sum" .; printf %s "$1" >main.go; go mod init example.invalid/other
		go mod edit -replace "github.com/ace-authority/ace=$module"; go build -mod=mod -o other .`, filepath.Join(box.Root, "other"), program)
	if result := box.Run("ace-assign", "run", "--task", "task.md", "--", filepath.Join(box.Root, "other", "other")); !strings.Contains(result.Stdout, "delivery <nil>") {
		t.Errorf("%+v", result)
	}
}
