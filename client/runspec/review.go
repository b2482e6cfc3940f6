package runspec

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/protocol"
)

// reviewArchive is the packed directory of --review-files.
type reviewArchive struct {
	content []byte
	digest  protocol.Digest
	// linkTargets are the files outside the directory that its links lead to.
	linkTargets []string
}

// resolveReview sets the options of spec that decide its verdict and need a look-up.
func (r *Resolver) resolveReview(ctx context.Context, merged *layer, spec *protocol.RunSpec) (err error) {
	if spec.ReviewAgent, err = r.selectReviewAgent(ctx, merged); err != nil {
		return err
	}
	for _, item := range merged.allowChange.items {
		globs, err := r.resolveAllowChange(ctx, item, spec)
		if err != nil {
			return err
		}
		spec.AllowChange = append(spec.AllowChange, globs...)
	}
	spec.AllowChange = slices.Compact(slices.Sorted(slices.Values(spec.AllowChange)))
	if merged.reviewFiles.value == "" {
		return nil
	}
	directory, err := resolveDirectory(merged.reviewFiles.value)
	if err == nil {
		err = r.checkHeldOut(ctx, directory, merged.context.listValues(), spec.Base)
	}
	if err != nil {
		return merged.reviewFiles.locateError(err)
	}
	archive, err := r.archives.Get(directory, func() (reviewArchive, error) { return packDirectory(directory) })
	if _, statErr := os.Stat(filepath.Join(directory, spec.Workdir)); err == nil && statErr != nil {
		r.report("warning: the files of --review-files go to the top of the checkout, and none is in --workdir %s; to have them there, put them in %s", spec.Workdir, filepath.Join(directory, spec.Workdir))
	}
	if spec.ReviewArchive, spec.ReviewFiles = archive.content, archive.digest; !r.isProtected() {
		spec.HeldOutPaths = append([]string{directory}, archive.linkTargets...)
	}
	return merged.reviewFiles.locateError(err)
}

// resolveAllowChange reads a value as one of --protect.
func (r *Resolver) resolveAllowChange(ctx context.Context, item scalar[string], spec *protocol.RunSpec) ([]string, error) {
	if item.is(sourceSpec) {
		return []string{item.value}, nil
	}
	tree, err := r.readTree(ctx, spec.Base)
	if err != nil {
		return nil, err
	}
	globs, isMatched, err := tree.ResolveProtect(item.value, r.getStartDirectory(ctx, item.origin), spec.Workdir)
	if err != nil {
		refusal, rename := protocol.AsError(err, ""), strings.NewReplacer("--protect", "--allow-change", "cannot be protected", "is not a glob for --allow-change")
		return nil, item.locateError(protocol.Invalid("%s", rename.Replace(refusal.Message)).WithNext("%s", rename.Replace(refusal.Next)))
	}
	if !isMatched {
		r.report("warning: --allow-change %q matches no file of the base commit, so it only allows adding one", item.value)
	}
	return globs, nil
}

// resolveDirectory returns the absolute path of name, with every link resolved.
func resolveDirectory(name string) (string, error) {
	directory, err := input.Locate(name)
	if err == nil {
		directory, err = filepath.EvalSymlinks(directory)
	}
	if err != nil {
		return "", input.Unreadable("--review-files directory", name, err)
	}
	if info, err := os.Stat(directory); err != nil || !info.IsDir() {
		return "", protocol.Invalid("--review-files %s is not a directory", name).WithNext("name one whose files have the paths that they get in the checkout")
	}
	return directory, nil
}

// checkHeldOut refuses a directory that the worker would get: from the base commit, or as context.
func (r *Resolver) checkHeldOut(ctx context.Context, directory string, contextPaths []string, base protocol.Commit) error {
	const next = "move it out of the repository, or ignore it and do not commit it"
	top := r.getLocation(ctx).Top
	isIgnored := false
	if relative, isInside := prepare.Within(top, directory); isInside {
		tree, err := r.readTree(ctx, base)
		if err != nil {
			return err
		}
		if relative == "." || slices.ContainsFunc(tree.Paths, func(path string) bool { return protocol.IsWithin(path, []string{relative}) }) {
			return protocol.Invalid("--review-files %s has files in the base commit, so the worker can read them", directory).WithNext(next)
		}
		_, err = git.In(top).Text(ctx, "check-ignore", "--quiet", "--", "./"+relative)
		isIgnored = err == nil
	}
	for _, name := range contextPaths {
		contextPath, _ := input.Locate(name)
		contextPath, _ = filepath.EvalSymlinks(contextPath) // Package prepare refuses a path that cannot be read.
		_, isHeldOut := prepare.Within(directory, contextPath)
		if _, isInContext := prepare.Within(contextPath, directory); isHeldOut || isInContext && !isIgnored {
			return protocol.Invalid("--review-files %s overlaps --context %s, so the worker would receive them", directory, name).WithNext(next)
		}
	}
	return nil
}

// packDirectory returns a tar archive of the files below directory, without any .git. It follows a link to a file.
func packDirectory(directory string) (none reviewArchive, err error) {
	var content bytes.Buffer
	var linkTargets []string
	archive := tar.NewWriter(&content)
	err = filepath.WalkDir(directory, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return input.Unreadable("held-out file", name, err)
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git" || entry.IsDir():
			return nil
		}
		info, err := os.Stat(name)
		switch {
		case err != nil:
			return input.Unreadable("held-out file", name, err)
		case !info.Mode().IsRegular():
			return protocol.Invalid("the held-out file %s is neither a regular file nor a link to one", name).WithNext("remove it, or replace it with a copy")
		case int64(content.Len())+info.Size() > protocol.MaxReviewFilesBytes:
			return protocol.Invalid("--review-files %s has more than %d MiB", directory, protocol.MaxReviewFilesBytes>>20).WithNext("remove some of its files")
		}
		data, err := input.Read("held-out file", name, protocol.MaxReviewFilesBytes)
		if err != nil {
			return err
		}
		if entry.Type() == fs.ModeSymlink {
			target, _ := filepath.EvalSymlinks(name) // It has just been read.
			if _, isInside := prepare.Within(directory, target); !isInside && target != "" {
				linkTargets = append(linkTargets, target)
			}
		}
		relative, _ := prepare.Within(directory, name)
		if err = archive.WriteHeader(&tar.Header{Name: relative, Size: int64(len(data)), Mode: int64(0o644 | info.Mode()&0o111), Format: tar.FormatGNU}); err == nil {
			_, err = archive.Write(data)
		}
		return err
	})
	if err == nil && content.Len() == 0 {
		err = protocol.Invalid("--review-files %s has no files", directory).WithNext("put the held-out tests there, with the paths that they get in the checkout")
	}
	if err = cmp.Or(err, archive.Close()); err != nil {
		return none, err
	}
	return reviewArchive{content.Bytes(), protocol.Sum(content.Bytes()), linkTargets}, nil
}
