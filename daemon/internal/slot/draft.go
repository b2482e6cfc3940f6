package slot

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// draft builds a snapshot's commits in an index of its own, so the worker's branch and index stay as they are.
type draft struct {
	*snapshotter
	index      subprocess.Repository
	scratchDir string
	// detector is shared by all files, so that each value is looked up in the base only once.
	detector secret.Detector
	// err is the first failure, after which run does nothing.
	err error
}

func newDraft(s *snapshotter, repo subprocess.Repository, scratchDir string) *draft {
	// A changed LFS file is saved as its content. A pointer would name an object that goes with the checkout.
	const settings = "'filter.lfs.process=' 'filter.lfs.clean=' 'filter.lfs.required=false' 'core.fileMode=true' 'core.sparseCheckout=false' " +
		"'core.splitIndex=false' 'core.hooksPath=/dev/null'"
	return &draft{snapshotter: s, scratchDir: scratchDir, detector: secret.Detector{Policy: s.secrets}, index: repo.With(
		"GIT_INDEX_FILE="+filepath.Join(scratchDir, "index"), "GIT_LITERAL_PATHSPECS=1", "GIT_CONFIG_PARAMETERS="+settings,
		"GIT_AUTHOR_NAME=ACE", "GIT_AUTHOR_EMAIL=ace@ace.invalid", "GIT_COMMITTER_NAME=ACE", "GIT_COMMITTER_EMAIL=ace@ace.invalid")}
}

// run gives git the NUL-terminated entries of input, and returns its output.
func (d *draft) run(ctx context.Context, input []string, args ...string) string {
	if d.err != nil {
		return ""
	}
	var stdin strings.Builder
	for _, entry := range input {
		stdin.WriteString(entry + "\x00")
	}
	var output []byte
	output, d.err = d.index.Run(ctx, strings.NewReader(stdin.String()), args...)
	return strings.TrimSuffix(string(output), "\n")
}

// commitIndex commits the index on parent, or returns parent if that has the same tree.
func (d *draft) commitIndex(ctx context.Context, parent protocol.Commit, message string) protocol.Commit {
	if tree := d.run(ctx, nil, "write-tree"); tree != d.run(ctx, nil, "rev-parse", string(parent)+"^{tree}") {
		return protocol.Commit(d.run(ctx, nil, "commit-tree", "--no-gpg-sign", "-p", string(parent), "-m", message, tree))
	}
	return parent
}

// commitInventory returns the snapshot's commit. With squash, the worker's commits become one.
func (d *draft) commitInventory(ctx context.Context, inventory workspace.Inventory, squash bool) (protocol.Commit, error) {
	var deleted []string
	var hidden []workspace.Item
	changed := map[string]bool{}
	for _, item := range inventory.Items {
		switch {
		case item.IsTooLarge:
			d.omitted = append(d.omitted, fmt.Sprintf("the %s: it has more than %d bytes", item, protocol.MaxObjectBytes))
		// What is left after a submission must not become part of a retry's commits.
		case !item.IsOwnChange() || d.Submitted && !d.IsOnlyWork:
			hidden = append(hidden, item)
		case item.Mode == workspace.AbsentMode:
			deleted = append(deleted, item.Path)
		default:
			changed[item.Path] = true
		}
	}
	parent, paths := inventory.Head, slices.Collect(maps.Keys(changed))
	if squash {
		committed := d.run(ctx, nil, "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=d", string(d.Base), string(inventory.Head))
		parent, paths = d.Base, append(paths, strings.FieldsFunc(committed, func(r rune) bool { return r == 0 })...)
	}
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	d.run(ctx, nil, "read-tree", string(inventory.Head))
	attributesTree := inventory.Head
	// The authority reads the attributes from the snapshot, so those that are not committed count too.
	if files := slices.DeleteFunc(slices.Collect(maps.Keys(changed)), func(path string) bool { return filepath.Base(path) != ".gitattributes" }); len(files) > 0 {
		d.run(ctx, files, "update-index", "--add", "--replace", "-z", "--stdin")
		attributesTree = protocol.Commit(d.run(ctx, nil, "write-tree"))
		d.run(ctx, nil, "read-tree", string(inventory.Head))
	}
	filters := d.findFilters(ctx, paths, attributesTree)
	var added, excluded []string
	for _, path := range paths {
		if cause := d.checkFile(path, filters); cause != "" {
			excluded, d.omitted = append(excluded, path), append(d.omitted, fmt.Sprintf("%q: %s", path, cause))
		} else if changed[path] {
			added = append(added, path)
		}
	}
	if len(deleted) > 0 {
		d.run(ctx, deleted, "update-index", "--force-remove", "-z", "--stdin")
	}
	d.run(ctx, added, "update-index", "--add", "--replace", "-z", "--stdin")
	if squash && len(excluded) > 0 {
		d.run(ctx, excluded, "reset", "--quiet", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul", string(d.Base))
	}
	head := d.commitIndex(ctx, parent, "Unverified snapshot of work that was not submitted")
	if len(hidden) > 0 && d.err == nil {
		head = d.commitRecoveredWork(ctx, head, hidden)
	}
	if d.err != nil {
		return "", fmt.Errorf("commit it: %w", d.err)
	}
	return head, nil
}

// findFilters returns those of paths that have a required filter which the checkout cannot run.
func (d *draft) findFilters(ctx context.Context, paths []string, head protocol.Commit) (filters map[string]string) {
	if settings := d.terms.Checkout; d.err == nil {
		filters, d.err = d.index.FindFilters(ctx, d.scratchDir, paths, settings.UnavailableFilters, settings.Attributes, string(d.Base), string(head))
	}
	return filters
}

// checkFile returns the reason why the working tree's file at path must not be stored, or "".
func (d *draft) checkFile(path string, filters map[string]string) string {
	if cause := d.checkPath(path, filters); cause != "" || d.secrets.Set.IsEmpty() {
		return cause
	}
	content, err := workspace.OpenFile(filepath.Join(d.repo.WorkTree, path))
	if err != nil {
		return "" // The authority checks whatever git stores for it.
	}
	defer content.Close()
	return d.checkContent(io.MultiReader(strings.NewReader(path+"\x00"), content))
}

func (d *draft) checkPath(path string, filters map[string]string) string {
	switch {
	case protocol.IsWithin(path, d.terms.Private):
		return "it was copied into the checkout"
	case filters[path] != "":
		return "its required filter " + filters[path] + " does not run in the checkout"
	}
	return ""
}

func (d *draft) checkContent(content io.Reader) string {
	d.detector.Reset()
	if _, _ = io.Copy(&d.detector, content); d.detector.Err != nil {
		return "it contains " + d.detector.Found.Source
	}
	return ""
}
