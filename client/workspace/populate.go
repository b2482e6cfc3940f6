package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// Populate gives checkout what its commit alone does not: clean-only filters, submodules, LFS files and the included
// files. All come from this machine. onNote receives a line for each thing that the user's repository lacks.
//
// It runs outside any sandbox, on files that a worker may have chosen. So git gets none of the user's settings there, since
// a hook or a filter with a relative path would be the worker's program, and the filters are configured last.
func (s *Source) Populate(ctx context.Context, checkout string, base protocol.Commit, onNote func(string)) error {
	p := populator{Source: s, checkout: checkout, onNote: onNote}
	err := p.populateRepository(ctx, checkout, sourceRepository{top: s.Top, gitDir: s.GitDir})
	if err == nil {
		err = s.copyIncluded(checkout)
	}
	if err == nil && s.includesRepository() {
		// The user's own commits in an included repository are not the worker's work.
		err = RecordBaseline(ctx, checkout, Options{Start: base, Env: s.repo.Env})
	}
	if err != nil {
		return err
	}
	var config string
	for _, filter := range s.filters {
		if filter.isCleanOnly() {
			filter.smudge = cmp.Or(filter.smudge, "cat")
			config += filter.formatConfig()
		}
	}
	return appendFile(joinGitPath(checkout, "config"), []byte(config))
}

// populator fills one checkout.
type populator struct {
	*Source
	checkout string
	onNote   func(string)
}

// populateRepository completes directory, which is the checkout or a submodule, from its counterpart in the user's
// repository.
func (p populator) populateRepository(ctx context.Context, directory string, source sourceRepository) error {
	if err := p.populateLFS(ctx, directory, source.gitDir); err != nil || !exists(filepath.Join(directory, ".gitmodules")) {
		return err
	}
	repo := openRepository(p.repo.Env, directory, joinGitPath(directory))
	entries, err := repo.Names(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		header, path, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(header); fields[0] == gitlinkMode {
			if err := p.populateSubmodule(ctx, filepath.Join(directory, path), p.locateSubmodule(ctx, source, path), fields[1]); err != nil {
				return err
			}
		}
	}
	// This only writes settings, so that a build which updates its submodules finds them done.
	_, _ = repo.Text(ctx, "submodule", "--quiet", "init")
	return nil
}

func (p populator) getRepositoryName(directory string) string {
	name, _ := filepath.Rel(p.checkout, directory)
	return name
}

// populateLFS gives directory an LFS store of its own, so that what the worker adds does not land in the user's.
func (p populator) populateLFS(ctx context.Context, directory, sourceGitDir string) error {
	if !exists(filepath.Join(sourceGitDir, "lfs", "objects")) {
		return nil
	}
	if _, err := subprocess.LookPath(p.repo.Env, "git-lfs"); err != nil {
		p.onNote("note: git-lfs is not on PATH, so LFS files stay pointers")
		return nil // The user's own checkout would have pointers too.
	}
	repo := openRepository(p.repo.Env, directory, joinGitPath(directory))
	listing, err := repo.Lines(ctx, nil, "lfs", "ls-files", "--long")
	if err != nil || len(listing) == 0 {
		return err
	}
	root, err := os.OpenRoot(joinGitPath(directory))
	if err != nil {
		return err
	}
	defer root.Close()
	var copied []Item
	missingCount := 0
	for _, line := range listing {
		switch oid, _, _ := strings.Cut(line, " "); {
		case len(oid) != 64:
		case copyEntry(root, formatLFSPath(oid), filepath.Join(sourceGitDir, formatLFSPath(oid))) != nil:
			missingCount++
		default:
			copied = append(copied, newLFSItem(p.getRepositoryName(directory), root.Name(), oid))
		}
	}
	if missingCount > 0 {
		p.onNote(fmt.Sprintf("note: you do not have the content of %d of the LFS files, which stay pointers; run git lfs fetch", missingCount))
	}
	if _, err := repo.Text(ctx, "lfs", "install", "--local", "--skip-repo"); err != nil {
		return err
	}
	_, err = repo.Text(ctx, "lfs", "checkout")
	return cmp.Or(err, appendBaseline(p.checkout, copied))
}
