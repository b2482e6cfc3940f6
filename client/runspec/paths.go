package runspec

import (
	"context"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/repopath"
	"github.com/ace-authority/ace/protocol"
)

// protectKey identifies the inputs of resolveProtect, apart from the line that gave the value.
type protectKey struct {
	base           protocol.Commit
	value, workdir string
	source         source
}

func (r *Resolver) readTree(ctx context.Context, base protocol.Commit) (repopath.Tree, error) {
	return r.trees.Get(base, func() (repopath.Tree, error) { return r.getLocation(ctx).ReadTree(ctx, base) })
}

// getStartDirectory returns where a relative value starts. Only one on the command line starts at the current directory.
func (r *Resolver) getStartDirectory(ctx context.Context, from origin) string {
	if from.is(sourceCommandLine) {
		return r.getLocation(ctx).Subdirectory
	}
	return ""
}

// resolvePaths sets spec.Workdir and spec.Protect to the values of merged, as they read from the top of the repository.
func (r *Resolver) resolvePaths(ctx context.Context, merged *layer, spec *protocol.RunSpec) error {
	if workdir := merged.workdir; workdir.isSet() && !workdir.is(sourceSpec) {
		tree, err := r.readTree(ctx, spec.Base)
		if err != nil {
			return err
		}
		if spec.Workdir, err = tree.ResolveWorkdir(workdir.value, r.getStartDirectory(ctx, workdir.origin)); err != nil {
			return workdir.locateError(err)
		}
	}
	spec.Protect = nil
	return r.addProtect(ctx, merged.protect, spec)
}

func (r *Resolver) addProtect(ctx context.Context, values list, spec *protocol.RunSpec) error {
	for _, item := range values.items {
		globs, err := r.protectGlobs.Get(protectKey{spec.Base, item.value, spec.Workdir, item.source}, func() ([]string, error) { return r.resolveProtect(ctx, item, spec) })
		if err != nil {
			return err
		}
		for _, glob := range globs {
			if !slices.Contains(spec.Protect, glob) {
				spec.Protect = append(spec.Protect, glob)
			}
		}
	}
	return nil
}

// resolveProtect returns the globs that enforce one value of --protect.
func (r *Resolver) resolveProtect(ctx context.Context, item scalar[string], spec *protocol.RunSpec) ([]string, error) {
	if item.is(sourceSpec) {
		return []string{item.value}, nil
	}
	tree, err := r.readTree(ctx, spec.Base)
	if err != nil {
		return nil, err
	}
	startDirectories := []string{r.getStartDirectory(ctx, item.origin), spec.Workdir}
	if item.is(sourceRecipe) {
		startDirectories = nil
	}
	globs, isMatched, err := tree.ResolveProtect(item.value, startDirectories...)
	switch {
	case err != nil && item.is(sourceRecipe):
		// A stored value cannot be corrected any more, and its assignment must still be able to run again.
		r.report("warning: the earlier attempt's %s", protocol.AsError(err, "").Message)
		globs = []string{item.value}
	case err != nil && item.is(sourceDefaults):
		refusal := protocol.AsError(err, "")
		return nil, protocol.Invalid("%s: %s", defaultsFile, refusal.Message).WithNext("%s; then commit %s", refusal.Next, defaultsFile)
	case err != nil:
		return nil, item.locateError(err)
	case !isMatched && !item.is(sourceRecipe):
		r.report("warning: --protect %q matches no file of the base commit, so it only forbids adding one", item.value)
	}
	targets, err := tree.ListLinkTargets(ctx, globs)
	return append(globs, targets...), err
}

// KeepProtect adds to task the globs that its assignment's latest task or attempt had, and reports those that are new.
func (r *Resolver) KeepProtect(ctx context.Context, task *Task, globs []string) error {
	globs = slices.DeleteFunc(slices.Clone(globs), func(glob string) bool { return slices.Contains(task.Spec.Protect, glob) })
	if len(globs) == 0 {
		return nil
	}
	if err := r.addProtect(ctx, newList(globs, origin{source: sourceRecipe}), &task.Spec); err != nil {
		return err
	}
	r.report("keeping the assignment's --protect %s; --reset-protect drops that", strings.Join(globs, ", "))
	return nil
}

// reportWorkdir says where the commands run, unless both that and the current directory are the top.
func (r *Resolver) reportWorkdir(ctx context.Context, workdir string) {
	switch subdirectory := r.getLocation(ctx).Subdirectory; {
	case workdir != "" && workdir != ".":
		r.report("the worker, --setup and --review run in %s of their checkouts", workdir)
	case subdirectory == "" || workdir == ".":
	case r.isProtected():
		r.report("the installed worker and review run at the top of their checkouts, not in %s", subdirectory)
	default:
		r.report("the worker, --setup and --review run at the top of their checkouts, not in %s; add --workdir . to run them there", subdirectory)
	}
}
