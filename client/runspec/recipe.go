package runspec

import (
	"context"
	"os"
	"strings"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// ConvertRecipe returns the RunSpec, less its base, for the options that record version 1 stored with a queued task.
// It checks no path against a commit and leaves an agent to ResolveAgent. Worker[0] is a name on PATH or an absolute path.
func (r *Resolver) ConvertRecipe(ctx context.Context, recipe protocol.Recipe) (protocol.RunSpec, error) {
	parsed, err := parseRecipe(recipe)
	if err != nil {
		return protocol.RunSpec{}, err
	}
	worktree := r.locateRecipeWorker(ctx, &parsed, recipe.Dir)
	parsed.anchorWorker(worktree)
	spec := parsed.buildSpec()
	spec.Worktree = worktree
	return spec, nil
}

// parseRecipe parses the --NAME=VALUE settings of recipe.
func parseRecipe(recipe protocol.Recipe) (layer, error) {
	from := origin{source: sourceRecipe}
	parsed := layer{worker: newList(recipe.Worker, from)}
	for _, setting := range recipe.Flags {
		name, value, _ := strings.Cut(strings.TrimPrefix(setting, "--"), "=")
		option, isKnown := findOption(name, sourceRecipe)
		if !isKnown {
			return parsed, protocol.Invalid("the stored recipe has the unknown flag %.80q", setting).WithNext("submit the task again with ace-assign run")
		}
		// An empty review was accepted once, and left the verdict to a person.
		if name == "review" && config.IsBlankCommand(value) {
			continue
		}
		if err := option.getField(&parsed).parse(value, from); err != nil {
			return parsed, protocol.Invalid("the stored recipe's --%s %v", name, err).WithNext("submit the task again with ace-assign run")
		}
	}
	return parsed, nil
}

// locateRecipeWorker makes the worker's path, which was typed in directory, absolute, and returns its working tree.
// If directory has gone with its working tree, a relative path stays as it is.
func (r *Resolver) locateRecipeWorker(ctx context.Context, parsed *layer, directory string) (worktree string) {
	storedTop, _ := r.storedTops.Get(directory, func() (string, error) {
		if _, err := os.Stat(directory); err == nil {
			return git.In(directory).Top(ctx), nil
		}
		return r.getLocation(ctx).Top, nil
	})
	if _, isInside := prepare.Within(storedTop, directory); isInside {
		parsed.anchorWorker(directory)
	}
	worktree = r.findWorktree(ctx, storedTop)
	parsed.moveWorker(storedTop, worktree)
	return worktree
}
