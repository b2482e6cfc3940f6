package runspec

import (
	"context"
	"path/filepath"
	"time"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/protocol"
)

// ResolveTaskRetry returns the RunSpec of a retry command for a task that was submitted with stored.
// As for a Task, Worker[0] is left for package submission to check again.
func (r *Resolver) ResolveTaskRetry(ctx context.Context, flags *Flags, stored *protocol.RunSpec) (protocol.RunSpec, error) {
	previous, worktree := convertSpec(stored), r.findWorktree(ctx, stored.Worktree)
	previous.moveWorker(stored.Worktree, worktree)
	previous.anchorWorker(filepath.Join(worktree, stored.Workdir))
	spec, err := r.resolveRetry(ctx, flags, previous, stored.Base, worktree)
	if spec.Compilation = stored.Compilation; spec.Agent == "" && stored.Agent == "" && len(flags.Worker) == 0 {
		spec.Host = stored.Host // A program may submit an agent's command without a preset.
	}
	keepReviewFiles(&spec, flags, stored)
	keepMergeBranch(ctx, &spec, flags, stored)
	return spec, err
}

// ResolveRerun returns the RunSpec of a review rerun command for a task that was submitted with stored.
// The worker does not run, so it is kept for a later retry, and is not looked up.
func (r *Resolver) ResolveRerun(ctx context.Context, flags *Flags, stored *protocol.RunSpec) (protocol.RunSpec, error) {
	previous := convertSpec(stored)
	previous.agent, previous.model, previous.worker = scalar[string]{}, scalar[string]{}, newList(stored.Worker, origin{source: sourceSpec})
	spec, err := r.resolveRetry(ctx, flags, previous, stored.Base, stored.Worktree)
	spec.Agent, spec.Model, spec.Host, spec.Program, spec.Compilation = stored.Agent, stored.Model, stored.Host, stored.Program, stored.Compilation
	keepReviewFiles(&spec, flags, stored)
	keepMergeBranch(ctx, &spec, flags, stored)
	return spec, err
}

// keepMergeBranch gives spec the branch that stored was to be merged into, unless --base names another.
func keepMergeBranch(ctx context.Context, spec *protocol.RunSpec, flags *Flags, stored *protocol.RunSpec) {
	if spec.Goal == protocol.GoalMerge && stored.MergeTarget != nil && (!flags.HasBase() || !git.Git{}.HasBranch(ctx, flags.commandLine.base.value)) {
		spec.MergeTarget = newMergeTarget(ctx, stored.MergeTarget.Branch)
	}
}

// keepReviewFiles gives spec the held-out files of stored, which the authority has, unless flags name others or none.
func keepReviewFiles(spec *protocol.RunSpec, flags *Flags, stored *protocol.RunSpec) {
	if !flags.commandLine.reviewFiles.isSet() {
		spec.ReviewFiles, spec.HeldOutPaths = stored.ReviewFiles, stored.HeldOutPaths
	}
}

// ResolveAttemptRetry is ResolveTaskRetry for an attempt that belongs to no task. It uses the recipe in terms, if any.
func (r *Resolver) ResolveAttemptRetry(ctx context.Context, flags *Flags, status *protocol.Status, terms *protocol.Terms) (protocol.RunSpec, error) {
	previous, err := parseRecipe(terms.Recipe)
	if err != nil {
		return protocol.RunSpec{}, err
	}
	from := origin{source: sourceRecipe}
	previous.step = scalar[string]{string(status.Step), from}
	// A recipe that could not be stored lacks them.
	previous.protect.inherit(new(newList(terms.Protect, from)))
	worktree := r.locateRecipeWorker(ctx, &previous, terms.Recipe.Dir)
	return r.resolveRetry(ctx, flags, previous, status.BaseHead, worktree)
}

func (r *Resolver) resolveRetry(ctx context.Context, flags *Flags, previous layer, base protocol.Commit, worktree string) (spec protocol.RunSpec, err error) {
	merged := flags.getLayer().mergeOver(previous.without(func(o option) bool { return r.isProtected() && o.traits&installed != 0 }))
	if flags.HasBase() {
		if base, err = (git.Git{}).Commit(ctx, flags.commandLine.base.value); err != nil {
			return spec, err
		}
	}
	spec, err = r.resolveSpec(ctx, &merged, base, flags.IsDetached)
	if !r.isProtected() && len(flags.Worker) == 0 {
		spec.Worktree = worktree
	}
	return spec, err
}

// findWorktree returns storedTop if that is still a working tree of this repository, and otherwise the current one.
// So a retry in a copy of a repository does not use the original's files.
func (r *Resolver) findWorktree(ctx context.Context, storedTop string) string {
	currentTop := r.getLocation(ctx).Top
	if storedTop == "" || storedTop == currentTop {
		return currentTop
	}
	stored := git.In(storedTop)
	storedGitDir, _ := stored.CommonDir(ctx)
	if gitDir, err := (git.Git{}).CommonDir(ctx); err != nil || gitDir != storedGitDir || stored.Top(ctx) != storedTop {
		return currentTop
	}
	return storedTop
}

// moveWorker makes a worker's program that is below oldTop the same file below newTop.
func (l *layer) moveWorker(oldTop, newTop string) {
	if len(l.worker.items) == 0 || newTop == "" {
		return
	}
	if relative, isInside := prepare.Within(oldTop, l.worker.items[0].value); isInside {
		l.worker.items[0].value = filepath.Join(newTop, relative)
	}
}

// convertSpec returns the options that give stored. It leaves out Jobs, which belongs to one command line.
func convertSpec(stored *protocol.RunSpec) layer {
	from := origin{source: sourceSpec}
	text := func(value string) scalar[string] {
		if value == "" {
			return scalar[string]{}
		}
		return scalar[string]{value, from}
	}
	duration := func(value protocol.Duration) scalar[time.Duration] {
		if value == 0 {
			return scalar[time.Duration]{}
		}
		return scalar[time.Duration]{time.Duration(max(value, 0)), from} // protocol.NoTimeout is an explicit 0.
	}
	converted := layer{
		agent: text(stored.Agent), model: text(stored.Model), workdir: text(stored.Workdir), notify: text(stored.Notify),
		deliver: text(string(stored.Goal)), step: text(string(stored.Step)),
		reviews: newList(stored.Reviews, from), setups: newList(stored.Setups, from), protect: newList(stored.Protect, from),
		timeout: duration(stored.Timeout), idleTimeout: duration(stored.IdleTimeout), questionTimeout: duration(stored.QuestionTimeout),
		retries: scalar[int]{stored.Retries, from}, priority: scalar[int]{stored.Priority, from},
		allowChange: newList(stored.AllowChange, from), allowEmpty: scalar[bool]{stored.AllowsEmpty, from}, requireApproval: scalar[bool]{stored.RequiresApproval, from},
	}
	requested := stored.Sandbox.Requested
	converted.sandbox, converted.network = text(string(requested.Isolation)), text(string(requested.Network))
	converted.allowHosts, converted.writable, converted.env = newList(stored.Sandbox.AllowHosts, from), newList(stored.Sandbox.Writable, from), newList(stored.Sandbox.Env, from)
	converted.hidden = newList(stored.Sandbox.Hidden, from)
	if agent := stored.ReviewAgent; agent != nil {
		converted.reviewAgent, converted.reviewModel = text(agent.Name), text(agent.Model)
	}
	if stored.Agent == "" {
		converted.worker = newList(stored.Worker, from)
	}
	return converted
}
