package workspace_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/workspace"
)

func TestPopulateRunsNoProgramOfTheCheckout(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil && os.Getenv("ACE_TEST_NO_SKIP") == "" {
		t.Skip("git-lfs is not installed")
	}
	f := newFixture(t, `git lfs install --local --skip-repo; git lfs track '*.bin'; echo content >large.bin; echo 'a filter=strip' >>.gitattributes
		mkdir hooks tools; printf '#!/bin/sh\necho "$0" >>"$HOME/ran"; cat\n' >hooks/post-index-change; chmod +x hooks/*
		cp hooks/post-index-change strip; cp strip tools/git-lfs`)
	f.runShell(`git clone -q . ../scope; touch ../scope/a
		git config --global core.hooksPath hooks; git config --global filter.strip.clean ./strip; git config --global filter.strip.required true`)
	checkout := filepath.Join(f.root, "scope")
	source, err := workspace.OpenSource(t.Context(), git.Git{Dir: f.checkout, Env: []string{"PATH=tools:" + os.Getenv("PATH"), "HOME=" + f.root, "GIT_CONFIG_NOSYSTEM=1"}})
	requireNoError(t, err)
	requireNoError(t, source.Populate(t.Context(), checkout, f.start, func(note string) { t.Errorf("unexpected note: %s", note) }))
	if actual := f.runShell("cat ../scope/large.bin; git config --file ../scope/.git/config filter.strip.clean; cat ../ran 2>/dev/null || true"); actual != "content\n./strip" {
		t.Errorf("the LFS file, the filter and the programs that ran are %q, expected no program", actual)
	}
}
