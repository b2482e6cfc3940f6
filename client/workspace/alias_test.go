package workspace_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/workspace"
)

func TestDetachedCheckoutOutlivesItsLender(t *testing.T) {
	f := newFixture(t, "")
	f.runShell("git gc -q; echo 2 >a; commit Loose; git clone -q --shared . ../borrower; git clone -q --shared . ../borrower/planted")
	borrower := filepath.Join(f.root, "borrower")
	requireNoError(t, workspace.BorrowBase(borrower, filepath.Join(f.checkout, ".git", "objects")))
	// The second directory is what an interrupted Detach leaves.
	const listFiles = "find ../borrower -type f -exec cksum {} + | sort"
	expectedFiles := f.runShell("mv .git ../moved; mkdir -p ../borrower.objects/.base/pack; " + listFiles)

	if err := workspace.Detach(borrower, func(target string) string { return target }); err == nil {
		t.Error("Detach succeeded with a missing target")
	}
	for range 2 {
		requireNoError(t, workspace.Detach(borrower, func(string) string { return filepath.Join(f.root, "moved", "objects") }))
	}
	if output := f.runShell("rm -rf ../moved; git -C ../borrower fsck --no-progress; git -C ../borrower log --format=%s; ls -A ../borrower.objects"); output != "Loose\nStart\nbase" {
		t.Errorf("the detached repository printed %q", output)
	}
	if files := f.runShell(listFiles); files != expectedFiles {
		t.Errorf("Detach changed the checkout's files to\n%s\nexpected\n%s", files, expectedFiles)
	}
}

func TestSubmodulesNeedOnlyTheirAliases(t *testing.T) {
	for name, test := range map[string]struct {
		script, worktree   string
		expectedAliasCount int
	}{
		"nested":          {"git submodule -q add ../lib lib; git submodule -q update --init --recursive", ".", 2},
		"embedded":        {"git clone -q --recursive ../lib lib; git submodule -q add ../lib lib", ".", 2},
		"shallow":         {"git submodule -q add --depth 1 file://$HOME/lib lib; git submodule -q update --init --recursive", ".", 1},
		"with alternates": {"git submodule -q add --reference ../lib ../lib lib; git -C lib submodule -q update --init", ".", 1},
		"linked worktree": {"git submodule -q add ../lib lib; commit Add; git worktree add -q ../linked; git -C ../linked submodule -q update --init --recursive; echo 2 >a", "../linked", 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, `git init -q ../inner; (cd ../inner; echo inner >i; commit Inner)
				git init -q ../lib; (cd ../lib; echo 1 >l; commit One; git submodule -q add ../inner inner; commit Two); `+test.script)
			f.runShell("git clone -q . ../scope")
			ctx, checkout := t.Context(), filepath.Join(f.root, "scope")
			env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.root, "GIT_CONFIG_NOSYSTEM=1"}
			source, err := workspace.OpenSource(ctx, git.Git{Dir: filepath.Join(f.checkout, test.worktree), Env: env})
			requireNoError(t, err)
			source.FindSubmodules(ctx)
			requireNoError(t, source.CreateAliases(checkout))
			aliases, err := workspace.ListAliases(checkout)
			if err != nil || len(aliases) != test.expectedAliasCount {
				t.Fatalf("ListAliases returned %q, %v, expected %d aliases", aliases, err, test.expectedAliasCount)
			}
			requireNoError(t, source.Populate(ctx, checkout, f.start, func(note string) { t.Errorf("unexpected note: %s", note) }))
			if laterAliases, _ := workspace.ListAliases(checkout); !slices.Equal(laterAliases, aliases) {
				t.Errorf("Populate changed the aliases to %q, expected %q", laterAliases, aliases)
			}
			if output := f.runShell("find ../scope/lib -type f -links +1"); output != "" {
				t.Errorf("the submodules have hard links: %s", output)
			}

			requireNoError(t, workspace.Detach(checkout, func(target string) string { return target }))
			if output := f.runShell(`rm -rf .git lib ../lib ../inner ../linked; cd ../scope/lib
				git fsck --no-progress; git log -1 --format=%s; git -C inner fsck --no-progress; git -C inner show HEAD:i`); output != "Two\ninner" {
				t.Errorf("the submodules printed %q", output)
			}
			if inventory, err := workspace.Inspect(ctx, checkout, workspace.Options{Start: f.start, Env: env}); err != nil || len(inventory.Items) > 0 {
				t.Errorf("Inspect returned %q, %v, expected no work", inventory.Items, err)
			}
		})
	}
}
