package store

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// Rules are the requirements on a commit, in addition to descending from its base.
type Rules struct {
	protocol.Terms
	// RequireReferences refuses a commit that references LFS objects or submodule commits which only the worker's checkout has.
	RequireReferences bool
	// RequireResolved refuses a commit that has conflict markers of RebaseWork.
	RequireResolved bool
	Secrets         secret.Policy
}

// maxDetails limits the number of entries in the details of an error.
const maxDetails = 100

func refuseViolations(violations []string, cause, next string) error {
	if len(violations) == 0 {
		return nil
	}
	return protocol.Invalid("%s", cause).WithDetails(formatDetails(violations)).WithNext("%s", next)
}

// formatDetails returns the first maxDetails distinct entries in sorted order, each as one line of valid UTF-8.
func formatDetails(entries []string) []string {
	details := slices.Compact(slices.Sorted(slices.Values(entries)))
	details = details[:min(len(details), maxDetails)]
	for i, detail := range details {
		details[i] = strings.ReplaceAll(strings.ToValidUTF8(detail, "?"), "\n", " ")
	}
	return details
}

func splitNames(output []byte) []string {
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 })
}

// listChangedPaths returns the paths that differ between base and head and, if there are globs, match one of them.
// options are further ones of git diff-tree.
func listChangedPaths(ctx context.Context, repo subprocess.Repository, base, head protocol.Commit, globs []string, options ...string) ([]string, error) {
	args := slices.Concat([]string{"diff-tree", "-r", "-z", "--name-only", "--no-renames"}, options, []string{string(base), string(head), "--"}, FormatPathspecs(globs))
	output, err := repo.Run(ctx, nil, args...)
	return splitNames(output), err
}

// checkRules applies rules to the commits between base and head. newObjects is the output of rev-list --objects for them.
func (s *Store) checkRules(ctx context.Context, q *quarantine, base, head protocol.Commit, newObjects string, rules Rules) error {
	if len(rules.Private) > 0 {
		// Every commit counts, since a file that a later one deletes is still in the bundle.
		output, err := q.Run(ctx, nil, "log", "--format=", "--name-only", "-z", "-m", "--root", "--no-renames", "--diff-filter=d", string(head), "--not", string(base))
		if err != nil {
			return err
		}
		violations := slices.DeleteFunc(splitNames(output), func(path string) bool { return !protocol.IsWithin(path, rules.Private) })
		if err := refuseViolations(violations, "the commits hold ignored files that were copied into the checkout", "rewrite the commits without them"); err != nil {
			return err
		}
	}
	if len(rules.Protect) > 0 {
		violations, err := listChangedPaths(ctx, q.Repository, base, head, rules.Protect)
		if err != nil {
			return err
		}
		if err := refuseViolations(violations, "the candidate changes protected files", "make them as the base has them, commit, and submit again"); err != nil {
			return err
		}
	}
	if rules.RequireResolved {
		if err := q.checkConflictsResolved(ctx, base, head); err != nil {
			return err
		}
	}
	isNew := map[string]bool{}
	for line := range strings.Lines(newObjects) {
		isNew[line[:min(len(line), len(head))]] = true
	}
	if err := q.checkFilters(ctx, base, head, isNew, rules.Checkout); err != nil || !rules.RequireReferences {
		return err
	}
	missing, err := s.listMissingReferences(ctx, q, base, head, isNew)
	if err != nil {
		return err
	}
	return refuseViolations(missing, "the candidate depends on LFS objects or submodule commits that the authority does not hold",
		"leave those changes out, or commit the content as ordinary files")
}

// FormatPathspecs converts globs with .gitignore semantics: one without a slash matches at any depth, and a directory
// matches everything below it.
func FormatPathspecs(globs []string) (specs []string) {
	for _, glob := range globs {
		pathPattern, descendantPattern := protocol.ExpandGlob(glob)
		specs = append(specs, ":(top,glob)"+pathPattern, ":(top,glob)"+descendantPattern)
	}
	return specs
}

// maxPointerBytes is the size below which git-lfs looks for a pointer.
const maxPointerBytes = 1024

var lfsPointer = regexp.MustCompile(`\Aversion \S+\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\nsize \d+\n`)

func (s *Store) listMissingReferences(ctx context.Context, q *quarantine, base, head protocol.Commit, isNew map[string]bool) (missing []string, err error) {
	output, err := q.Run(ctx, nil, "diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none", string(base), string(head))
	if err != nil {
		return nil, err
	}
	inBase := map[string]bool{}
	gitlinks, blobs := map[string]string{}, map[string]string{} // by path
	for change := range slices.Chunk(splitNames(output), 2) {
		fields := strings.Fields(change[0]) // :MODE MODE ID ID STATUS
		if inBase[fields[2]] = true; fields[1] == "160000" {
			gitlinks[change[1]] = fields[3]
		} else if isNew[fields[3]] {
			blobs[change[1]] = fields[3]
		}
	}
	for path, commit := range gitlinks {
		if !inBase[commit] && !s.sourceHasSubmoduleCommit(ctx, path, commit) {
			missing = append(missing, fmt.Sprintf("%s: submodule commit %.12s", path, commit))
		}
	}
	pointers, err := s.listMissingLFSObjects(ctx, q, head, blobs)
	return append(missing, pointers...), err
}

// sourceHasSubmoduleCommit looks where git keeps a submodule that has its path as its name, and in the main working tree.
func (s *Store) sourceHasSubmoduleCommit(ctx context.Context, path, commit string) bool {
	if s.source == "" || !fs.ValidPath(path) {
		return false
	}
	return slices.ContainsFunc([]string{filepath.Join(s.source, "modules", path), filepath.Join(s.source, "..", path, ".git")}, func(dir string) bool {
		_, err := subprocess.Repository{GitDir: dir, Settings: s.repo.Settings}.Run(ctx, nil, "cat-file", "-e", commit+"^{commit}")
		return err == nil
	})
}

func (s *Store) listMissingLFSObjects(ctx context.Context, q *quarantine, head protocol.Commit, blobs map[string]string) (missing []string, err error) {
	small, err := q.readPointerSizedBlobs(ctx, blobs)
	if err != nil {
		return nil, err
	}
	var pointerPaths []string
	for path, id := range blobs {
		if match := lfsPointer.FindSubmatch(small[id]); match != nil {
			oid := string(match[1])
			if _, err := os.Stat(filepath.Join(s.source, "lfs", "objects", oid[:2], oid[2:4], oid)); err != nil || s.source == "" {
				pointerPaths = append(pointerPaths, path)
			}
		}
	}
	// Text that only looks like a pointer, such as a test's fixture, has no such attribute.
	pointers, err := q.FindFilters(ctx, q.objectDirectory, pointerPaths, []string{"lfs"}, nil, string(head))
	for path := range pointers {
		missing = append(missing, path+": a new LFS object")
	}
	return missing, err
}

// readPointerSizedBlobs returns the content of those blobs whose size is that of an LFS pointer.
func (q *quarantine) readPointerSizedBlobs(ctx context.Context, blobs map[string]string) (map[string][]byte, error) {
	if len(blobs) == 0 {
		return nil, nil
	}
	var request strings.Builder
	for _, id := range blobs {
		request.WriteString(id + "\n")
	}
	sizes, err := q.Run(ctx, strings.NewReader(request.String()), "cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)")
	var small []string
	for line := range strings.Lines(string(sizes)) {
		var id string
		var size int
		// No pointer is shorter than its digest and the words around it.
		if _, err := fmt.Sscan(line, &id, &size); err == nil && size > 100 && size < maxPointerBytes {
			small = append(small, id)
		}
	}
	if err != nil || len(small) == 0 {
		return nil, err
	}
	return q.readObjects(ctx, small)
}
