package handler

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// maxListedNameBytes keeps a task with protocol.MaxListedConflicts paths, and the names of tasks in its reason, within a frame.
const maxListedNameBytes = 200

// getBranchName returns the branch of the task's latest merge.
func (h *Handler) getBranchName(task *ledger.Task) string {
	blob := task.Merge.Terms.Target
	if blob.ID == "" {
		return "" // The task was terminated before any merge.
	}
	name, isCached := h.names.Get(blob.ID)
	if !isCached {
		var target protocol.MergeTarget
		if h.decodeUnlessRedacted(&blob, &target) != nil {
			return unavailableText
		}
		name = target.Branch
		h.names.Add(blob.ID, name)
	}
	return name
}

// describeMerge returns nil if the task has no merge.
func (h *Handler) describeMerge(task *ledger.Task) *protocol.MergeStatus {
	merge := task.Merge
	if merge.State == "" {
		return nil
	}
	status := &protocol.MergeStatus{State: merge.State, Queue: merge.Terms.Queue, IsForge: merge.Terms.IsForge, Branch: strings.ToValidUTF8(h.getBranchName(task), "?")}
	if merge.State == protocol.Merged {
		status.Commit = merge.Commit
	} else if end := cmp.Or(task.FindMergeFailure(task.Attempt), task.FindMergeFailure(task.From)); end != nil && merge.State != protocol.MergeQueued {
		status.Cause, status.Base, status.CheckAttempt, status.Involved = end.Cause, end.Base, end.CheckAttempt, end.Involved
		paths := h.listConflicts(end)
		for _, path := range paths[:min(len(paths), protocol.MaxListedConflicts)] {
			status.Conflicts = append(status.Conflicts, truncateText(path, maxListedNameBytes))
		}
	}
	return status
}

func (h *Handler) listConflicts(end *record.MergeEnded) (paths []string) {
	_ = h.decodeUnlessRedacted(end.Conflicts, &paths) // The cause is known without them.
	return paths
}

// formatTaskNames joins the names of the tasks. It gives the id of one that this authority does not have.
func (h *Handler) formatTaskNames(ids []protocol.TaskID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		if task, err := h.Engine.GetTask(id); err == nil {
			names[i] = truncateText(h.getTaskName(task), maxListedNameBytes)
		} else {
			names[i] = string(id)
		}
	}
	return strings.Join(names, ", ")
}

// describeMergeFailure says why the task has left its queue with end.
func (h *Handler) describeMergeFailure(task *ledger.Task, end *record.MergeEnded) string {
	text := end.Cause.Describe()
	switch {
	case end.Cause == protocol.MergeConflict:
		paths := h.listConflicts(end)
		text = "it conflicts in " + protocol.FormatPaths(paths, len(paths))
	case end.Cause == protocol.ProtectedChanged:
		paths := h.listConflicts(end)
		text += ": " + protocol.FormatPaths(paths, len(paths))
	case end.Cause == protocol.DependencyUnmerged:
		return fmt.Sprintf("not merged into %s, since its dependency %s is not", h.getBranchName(task), h.formatTaskNames(end.Involved))
	case end.Cause == protocol.Terminated:
		return "it was terminated after it had succeeded, so merge --all leaves it out"
	case end.Error != nil:
		text = h.readTaskError(end.Error).Error()
	case end.CheckAttempt != "":
		text = h.describeMergeCheck(end.CheckAttempt)
	}
	if len(end.Involved) > 0 && end.Cause != protocol.MergeError {
		if text += ", after the merge of " + h.formatTaskNames(end.Involved); len(end.Involved) == protocol.MaxInvolvedTasks {
			text += " and any earlier ones since its base"
		}
	}
	return fmt.Sprintf("not merged into %s: %s", h.getBranchName(task), text)
}

func (h *Handler) describeMergeCheck(id protocol.AttemptID) string {
	view, err := h.Engine.GetView(engine.NewInternalRequest(id))
	if err != nil {
		return "its checks did not pass in attempt " + string(id)
	}
	switch attempt := view.Attempt; attempt.Outcome.Cause {
	case protocol.InputsChanged:
		return "the checks pass only with its changes to check inputs" + h.describeChecks(attempt)
	case protocol.ReviewRejected, protocol.ReviewError:
		return cmp.Or(strings.TrimPrefix(h.describeChecks(attempt), ": "), attempt.Outcome.DescribeCause())
	default:
		return "its checks did not finish: " + attempt.Outcome.DescribeCause()
	}
}
