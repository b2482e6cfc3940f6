package prepare_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/protocol"
)

// inRepository changes to a new repository that has task.md, and runs script there.
func inRepository(t *testing.T, script string) {
	t.Helper()
	home := t.TempDir()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "GIT_") || name == "XDG_CONFIG_HOME" {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Chdir(home)
	if out, err := exec.Command("sh", "-ec", "git init -q repo; cd repo; echo 'Do it.' >task.md; mkdir docs\n"+script).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Chdir(filepath.Join(home, "repo"))
}

func input(task string, context ...string) prepare.Input {
	return prepare.Input{Assignment: "job", Project: "local", Task: task, Context: context}
}

func mustPrepare(t *testing.T, in prepare.Input, wantPaths ...string) *prepare.Prepared {
	t.Helper()
	prepared, err := prepare.Prepare(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	for _, piece := range prepared.Pieces {
		paths = append(paths, piece.Path)
	}
	if !slices.Equal(paths, wantPaths) {
		t.Fatalf("the pieces are %q, want %q", paths, wantPaths)
	}
	return prepared
}

func requireOffenders(t *testing.T, in prepare.Input, want ...string) {
	t.Helper()
	_, err := prepare.Prepare(t.Context(), in)
	if err == nil {
		t.Fatalf("it was prepared, want the offenders %q", want)
	}
	if got := slices.Sorted(slices.Values(protocol.AsError(err, "").Details)); !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("%v\nwant the offenders %q", err, want)
	}
}

func TestSameFilesGiveTheSameBytesAnywhere(t *testing.T) {
	inRepository(t, `printf 'a\r\n' >docs/a.md; echo b >docs/b.md`)
	first := mustPrepare(t, input("task.md", "docs"), "task.md", "docs/a.md", "docs/b.md")

	inRepository(t, `echo b >docs/b.md; printf 'a\r\n' >docs/a.md; chmod 700 docs/a.md; touch -t 200001010000 docs/b.md
		echo '* text' >.gitattributes; git config --global core.autocrlf input; git config --global pack.compression 9`)
	t.Setenv("TZ", "Asia/Tokyo")
	t.Setenv("GIT_DEFAULT_HASH", "sha256")
	t.Chdir("docs")
	second := mustPrepare(t, input("../task.md", "."), "task.md", "docs/a.md", "docs/b.md")
	if !bytes.Equal(first.Document, second.Document) || !bytes.Equal(first.Bundle, second.Bundle) {
		t.Errorf("the definitions or their bundles differ:\n%s\n%s", first.Document, second.Document)
	}
}

func TestTaskComesFirstAndAFileNamedTwiceIsOnePiece(t *testing.T) {
	inRepository(t, `echo a >docs/a.md; echo z >docs/z.md; : >docs/empty; mkdir ../notes; echo n >../notes/n.md`)
	mustPrepare(t, input("docs/z.md", "./docs/a.md", "docs/", "../notes", "docs"), "docs/z.md", "docs/a.md", "docs/empty", "notes/n.md")
}

// requireAdjustments takes each expected adjustment as "PATH REASON".
func requireAdjustments(t *testing.T, prepared *prepare.Prepared, expected ...string) {
	t.Helper()
	var actual []string
	for _, adjustment := range prepared.Adjustments {
		actual = append(actual, adjustment.Path+" "+string(adjustment.Reason))
		if adjustment.Reason.Describe() == "" {
			t.Errorf("reason %s has no description", adjustment.Reason)
		}
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("adjustments are %q, expected %q", actual, expected)
	}
}

func TestIgnoredFilesAreLeftOutUnlessTheyAreNamed(t *testing.T) {
	inRepository(t, `printf '*.log\nbuild/\n' >.gitignore; mkdir -p docs/build/a/b
		echo x | tee docs/a.md docs/local.log docs/tracked.log docs/build/a/b/out; git add -f docs/tracked.log`)
	prepared := mustPrepare(t, input("task.md", "."), "task.md", ".gitignore", "docs/a.md", "docs/tracked.log")
	requireAdjustments(t, prepared, "docs/build ignored", "docs/local.log ignored")
	mustPrepare(t, input("task.md", "docs/local.log", "docs/build"), "task.md", "docs/local.log", "docs/build/a/b/out")
	mustPrepare(t, input("task.md", "docs/build/a/b"), "task.md", "docs/build/a/b/out")
	prepared = mustPrepare(t, input("task.md", "docs", "docs/local.log"), "task.md", "docs/a.md", "docs/tracked.log", "docs/local.log")
	requireAdjustments(t, prepared, "docs/build ignored")
}

func TestGitFailureDoesNotIncludeIgnoredFiles(t *testing.T) {
	inRepository(t, `echo '*.log' >.gitignore; echo x >docs/local.log; echo corrupt >.git/index`)
	if _, err := prepare.Prepare(t.Context(), input("task.md", "docs")); err == nil || !strings.Contains(err.Error(), "list the ignored files") {
		t.Errorf("error is %v, expected the failure of git ls-files", err)
	}
}

func TestSubmoduleHasItsOwnIgnoreRules(t *testing.T) {
	inRepository(t, `git init -q docs/theme; echo out >docs/theme/.gitignore; echo x >docs/theme/out; mkdir docs/absent
		git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,docs/absent`)
	prepared := mustPrepare(t, input("task.md", "docs"), "task.md", "docs/theme/.gitignore")
	requireAdjustments(t, prepared, "docs/absent empty_submodule", "docs/theme/out ignored")
}

func TestLinkIsFollowedOnlyToAFileInTheWorkingTree(t *testing.T) {
	inRepository(t, `echo shared >shared.md; echo private >../private; cd docs; ln -s ../shared.md link.md
		ln -s ../../private out; ln -s nowhere dangling; ln -s . loop; mkfifo fifo; ln -s ../.git/config git`)
	prepared := mustPrepare(t, input("task.md", "docs"), "task.md", "docs/link.md")
	if piece := prepared.Pieces[1]; !piece.Matches([]byte("shared\n")) {
		t.Errorf("%+v is not the link's target", piece)
	}
	requireAdjustments(t, prepared,
		"docs/dangling not_a_file", "docs/fifo not_a_file", "docs/git unfollowed_link", "docs/loop unfollowed_link", "docs/out unfollowed_link")
	mustPrepare(t, input("task.md", "docs/out"), "task.md", "docs/out")
}

func TestDirectoryDeliversAllTextAndNamesTheRest(t *testing.T) {
	inRepository(t, `cd docs; printf 'caf\351' >latin1; printf '\377\376\351\000' >utf16le; printf '\376\377\000\351' >utf16be
		printf '\211PNG\r\n\032\n\000' >a.png; printf '\377\330\002' >b.jpg; truncate -s 100M video
		seq 12000 >changes.txt; seq 12000 >large.svg; echo '<svg/>' >small.svg; echo x >"$(printf 'Icon\r')"; echo x >"$(printf '\351')"`)
	prepared := mustPrepare(t, input("task.md", "docs"),
		"task.md", "docs/changes.part-001.txt", "docs/changes.part-002.txt", "docs/latin1", "docs/small.svg", "docs/utf16be", "docs/utf16le")
	requireAdjustments(t, prepared, "docs/Icon\r invalid_name", "docs/a.png binary", "docs/b.jpg binary", "docs/changes.txt split",
		"docs/large.svg large_image", "docs/latin1 windows_1252", "docs/utf16be utf_16", "docs/utf16le utf_16", "docs/video binary", "docs/\xe9 invalid_name")
	for index, expected := range map[int]string{3: "café", 5: "é", 6: "é"} {
		if piece := prepared.Pieces[index]; !piece.Matches([]byte(expected)) {
			t.Errorf("%s does not have the content %q", piece.Path, expected)
		}
	}
}

func TestEveryRefusedNamedFileIsListedAtOnce(t *testing.T) {
	inRepository(t, `head -c 1000000 /dev/zero >task.md; head -c 9000 /dev/zero >escaped; printf '\351' >latin1; echo x >"$(printf '\351')"; echo fine >fine`)
	in := input("task.md", "escaped", "latin1", "\xe9", "fine")
	requireOffenders(t, in, `"\xe9": its name is not UTF-8`, "escaped: 9000 bytes, 54", "latin1: 1 bytes, not UTF-8", "task.md: 1000000 bytes, over the limit")
	in.Split = true
	requireOffenders(t, in, `"\xe9": its name is not UTF-8`, "latin1: 1 bytes, not UTF-8")
}

func TestExcludeMatchesFromTheTopOrTheCurrentDirectory(t *testing.T) {
	inRepository(t, `mkdir docs/old; touch docs/old/a.md docs/keep.md`)
	t.Chdir("docs")
	absolutePath, err := filepath.Abs("old")
	if err != nil {
		t.Fatal(err)
	}
	for _, glob := range []string{"old", "old/", "a.*", "{a,b}.md", "docs/old", "/docs/old/", "./old", "old/*.md", "../docs/old", "**/old/**", absolutePath} {
		in := input("../task.md", ".")
		in.Exclude = []string{glob, "/old"}
		if prepared := mustPrepare(t, in, "task.md", "docs/keep.md"); !slices.Equal(prepared.UnmatchedExcludes, []string{"/old"}) {
			t.Errorf("with %q, the unmatched globs are %q, expected only /old", glob, prepared.UnmatchedExcludes)
		}
	}
	for _, glob := range []string{"", "/", "!keep.md", "[a"} {
		in := input("../task.md", ".")
		in.Exclude = []string{glob}
		if _, err := prepare.Prepare(t.Context(), in); err == nil || !strings.Contains(err.Error(), "is not a valid glob") {
			t.Errorf("error for %q is %v, expected a refusal of the glob", glob, err)
		}
	}
}

func TestSecretsAreRefusedUnlessAllowed(t *testing.T) {
	inRepository(t, `echo A=b | tee .env ../vault docs/.env.example docs/prod.tfvars; ln -s ../.env docs/link.md; ln -s ../vault .env.local; ln -s .env.local notes
		printf -- '-----BEGIN %s KEY-----\n' PRIVATE >docs/header.md; { cat docs/header.md; printf '%064d\n' 0; } >docs/key.md`)
	in := input("task.md", "docs", ".env", "notes")
	requireOffenders(t, in, ".env: its name", "docs/key.md: it holds a private key", "docs/link.md: it links to .env", "docs/prod.tfvars: its name", "notes: it links to .env.local")
	requireOffenders(t, input("docs/key.md"), "docs/key.md: it holds a private key")
	in.AllowSecret, in.Exclude = []string{".env", "notes", "docs/key.md"}, []string{"link.md", "*.tfvars"}
	mustPrepare(t, in, "task.md", "docs/.env.example", "docs/header.md", "docs/key.md", ".env", "notes")
}

func TestTwoOutsideFilesOfOneNameAreNotMerged(t *testing.T) {
	inRepository(t, `mkdir ../a ../b; echo a >../a/notes.md; echo b >../b/notes.md`)
	requireOffenders(t, input("task.md", "../a/notes.md", "../b/notes.md"), "notes.md: two pieces have this path")
}

func TestStrayByteInUTF8IsReplacedAndAPDFIsOmitted(t *testing.T) {
	inRepository(t, `printf '日本語の文書\377' >docs/stray; printf '%%PDF-1.4\n%%\342\343\n' >docs/a.pdf`)
	prepared := mustPrepare(t, input("task.md", "docs"), "task.md", "docs/stray")
	requireAdjustments(t, prepared, "docs/a.pdf binary", "docs/stray invalid_bytes")
	if !prepared.Pieces[1].Matches([]byte("日本語の文書\ufffd")) {
		t.Error("docs/stray does not have its valid text")
	}
}

func TestAbsoluteExcludeAppliesOutsideTheRepository(t *testing.T) {
	inRepository(t, `mkdir -p ../notes/private; echo x | tee ../notes/a ../notes/private/b`)
	private, err := filepath.Abs("../notes/private")
	if err != nil {
		t.Fatal(err)
	}
	in := input("task.md", "../notes")
	in.Exclude = []string{private}
	mustPrepare(t, in, "task.md", "notes/a")
}

func TestFreezeAllGivesEachInputItsOwnBytes(t *testing.T) {
	inRepository(t, `echo a >docs/a.md; echo b >docs/b.log; echo '*.log' >.gitignore; echo Other. >other.md`)
	inputs := []prepare.Input{input("task.md", "docs"), input("other.md"), input("other.md", "docs"), input("task.md", "docs")}
	results, _, err := prepare.FreezeAll(t.Context(), inputs)
	if err != nil {
		t.Fatal(err)
	}
	for i, in := range inputs {
		expected, err := prepare.Prepare(t.Context(), in)
		if err != nil || !bytes.Equal(results[i].Document, expected.Document) || !bytes.Equal(results[i].Bundle, expected.Bundle) {
			t.Errorf("input %d: the definition or the bundle differs from that of Prepare, whose error is %v", i, err)
		}
	}
	if _, failedIndex, err := prepare.FreezeAll(t.Context(), append(inputs, input("missing.md"), input("task.md"))); err == nil || failedIndex != len(inputs) {
		t.Errorf("got index %d and %v, expected an error at index %d", failedIndex, err, len(inputs))
	}
}
