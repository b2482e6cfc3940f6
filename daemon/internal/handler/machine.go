package handler

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/daemon/internal/store"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// A Handler observes scopes, payloads and the store for the scheduler, as it does for requests.
var _ scheduler.Machine = (*Handler)(nil)

// GetLastOutput implements scheduler.Machine.
func (h *Handler) GetLastOutput(id protocol.AttemptID, state *ledger.Scope) time.Time {
	if spool := h.Scopes.GetSpool(scope.NewRef(id, state)); spool != nil {
		return spool.GetLastWrite()
	}
	return time.Time{}
}

// FindLastFileChange implements scheduler.Machine. The daemon cannot see into a slot.
func (h *Handler) FindLastFileChange(state *ledger.Scope) (latest time.Time) {
	plan, err := h.getPlan(state.Plan)
	if err != nil || state.Cell != "" {
		return latest
	}
	_ = filepath.WalkDir(plan.Checkout, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil && info.ModTime().After(latest) && info.ModTime().Before(time.Now()) {
				latest = info.ModTime()
			}
		}
		return nil
	})
	return latest
}

// MergeDependencies implements scheduler.Machine.
func (h *Handler) MergeDependencies(ctx context.Context, merge scheduler.Merge) error {
	c := &call{Handler: h}
	defer c.cleanUp()
	resolved, err := c.resolveBase(ctx, merge)
	operation, event := "resolve_task_base", record.Event(resolved)
	// An administrator can remove the cause of protocol.PolicyUnmet, so the merge is tried again.
	if refusal, isRefusal := errors.AsType[*protocol.Error](err); isRefusal && refusal.Code != protocol.PolicyUnmet {
		var blob record.Blob
		blob, err = c.stageBytes(encodeTaskError(refusal))
		outcome := record.TaskOutcome{State: protocol.TaskBlocked, Cause: protocol.DependenciesConflict, DependencyHeads: merge.Heads, Error: &blob}
		operation, event = "suspend_task", record.TaskSuspended{Task: merge.Task, TaskOutcome: outcome}
	}
	if err != nil {
		return err
	}
	// After a conflict, the task or a dependency has changed meanwhile.
	if err := h.Engine.MutateTasks(operation, record.Events{event}, map[protocol.TaskID]uint64{merge.Task: merge.Generation}, c.staged...); !errors.Is(err, protocol.Conflict) {
		return err
	}
	return nil
}

// resolveBase merges the dependencies. If the task continues an attempt that had another base, it merges that work too.
func (c *call) resolveBase(ctx context.Context, merge scheduler.Merge) (event record.TaskBaseResolved, err error) {
	event = record.TaskBaseResolved{Task: merge.Task, Heads: merge.Heads}
	heads, err := c.omitMergedDependencies(ctx, merge)
	if err != nil {
		return event, err
	}
	event.Base, err = c.Store.MergeCommits(ctx, merge.Base, heads)
	if conflict, isConflict := errors.AsType[*store.MergeConflictError](err); isConflict {
		return event, c.describeConflict(merge, conflict.Paths)
	}
	if err != nil || merge.From == "" {
		return event, err
	}
	view, err := c.Engine.GetView(engine.NewInternalRequest(merge.From))
	if err != nil || view.Attempt.BaseHead == event.Base {
		return event, err
	}
	work, oldBase := view.Attempt.GetLatestCommit(), view.Attempt.BaseHead
	if !merge.IsRebased {
		event.Start, err = c.Store.MergeWork(ctx, work, oldBase, event.Base)
		return event, err
	}
	var conflicts []string
	if event.Start, conflicts, err = c.Store.RebaseWork(ctx, work, oldBase, event.Base); err == nil && len(conflicts) > 0 {
		event.Conflicts = new(record.Blob)
		*event.Conflicts, err = c.stageBytes([]byte(truncateText("- "+strings.Join(conflicts, "\n- "), maxQuotedFindingsBytes)))
	}
	return event, err
}

// omitMergedDependencies returns merge.Heads without those that were squashed into merge.Base, with which they could conflict.
func (h *Handler) omitMergedDependencies(ctx context.Context, merge scheduler.Merge) ([]protocol.Commit, error) {
	task, err := h.Engine.GetTask(merge.Task)
	if err != nil {
		return nil, err
	}
	mergedAs := map[protocol.Commit]protocol.Commit{}
	for _, id := range task.After {
		if dependency, err := h.Engine.GetTask(id); err == nil && dependency.Merge.Commit != "" {
			mergedAs[dependency.Head] = dependency.Merge.Commit
		}
	}
	isInBase, err := h.Store.FindAncestors(ctx, merge.Base, slices.Collect(maps.Values(mergedAs)))
	return slices.DeleteFunc(slices.Clone(merge.Heads), func(head protocol.Commit) bool { return isInBase[mergedAs[head]] }), err
}

func (h *Handler) describeConflict(merge scheduler.Merge, paths []string) error {
	var names string
	if task, err := h.Engine.GetTask(merge.Task); err == nil {
		names = h.formatTaskNames(task.After)
	}
	return protocol.Errorf(protocol.Conflict, "merging %s onto %s gives a conflict in %s",
		truncateText(names, maxTaskErrorBytes/2), merge.Base.Short(), strings.Join(paths, ", ")).
		WithNext("retry a dependency with a --note, or terminate this task")
}
