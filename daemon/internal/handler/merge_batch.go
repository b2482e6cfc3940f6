package handler

import (
	"context"
	"errors"
	"slices"

	"github.com/ace-authority/ace/client/gitmerge"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/store"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// batchBuilder merges the next tasks of a queue onto the branch's head.
type batchBuilder struct {
	*call
	protocol.BuildBatchRequest
	ctx context.Context
	// dependencies has, for each task, those that it depends on, directly or not.
	dependencies map[protocol.TaskID][]*ledger.Task
	// isInBase has the commits of those tasks that are in the history of Base.
	isInBase map[protocol.Commit]bool
	// isIncluded has each task so far: true if the base or the batch has its change, and false if it was left out.
	isIncluded map[protocol.TaskID]bool
	isShallow  bool
	// storedHeads are the tasks' candidates that have not been redacted.
	storedHeads []protocol.Commit
	// carried becomes record.MergeBatchBuilt.Carried.
	carried []protocol.TaskID

	draft protocol.MergeDraft
	// ends take tasks out of the queue. One that only conflicts with the batch stays, since the batch may fail.
	ends record.Events
}

func buildMergeBatch(c *call, request protocol.BuildBatchRequest) (emptyResponse, error) {
	evaluation, err := c.Scheduler.Evaluate()
	if err != nil {
		return emptyResponse{}, err
	}
	step := evaluation.MergeSteps[request.Queue]
	if step.Kind != protocol.PrepareBatch {
		return emptyResponse{}, protocol.Errorf(protocol.Conflict, "merge queue %.40s needs no new batch", request.Queue).WithReason(protocol.StaleGeneration).WithNext("read it again")
	}
	if err := errors.Join(c.checkMayAdvance(step.Tasks[0]), c.checkBase(request.Base)); err != nil {
		return emptyResponse{}, err
	}
	b := &batchBuilder{call: c, BuildBatchRequest: request, ctx: c.newWorkContext(), dependencies: map[protocol.TaskID][]*ledger.Task{}, isIncluded: map[protocol.TaskID]bool{}}
	events, err := b.buildEvents(step.Tasks)
	if err != nil {
		return emptyResponse{}, err
	}
	document, err := protocol.EncodeDocument(b.draft)
	if err != nil {
		return emptyResponse{}, err
	}
	outcome, err := c.mutateMergeQueue(events)
	return emptyResponse{Outcome: outcome, parts: []protocol.Source{protocol.BytesSource(document)}}, err
}

func (b *batchBuilder) buildEvents(tasks []*ledger.Task) (events record.Events, err error) {
	if err := b.inspectBase(tasks); err != nil {
		return nil, err
	}
	add, isForge := b.addToBranch, tasks[0].Merge.Terms.IsForge
	if isForge {
		add = b.addPullRequest
	}
	b.draft.Head, err = b.Store.BuildChain(b.ctx, b.Base, func(chain *gitmerge.Chain) (err error) {
		for i := 0; err == nil && i < len(tasks); i++ {
			err = add(chain, tasks[i])
		}
		return err
	})
	if err != nil || len(b.draft.Entries) == 0 {
		return b.ends, err
	}
	first := b.draft.Entries[0].MergeEntry
	isUpToDate := b.draft.Head == b.Base
	if isUpToDate {
		b.draft.Head = first.Head
	}
	built := record.MergeBatchBuilt{BatchRef: protocol.BatchRef{MergeQueueRef: b.MergeQueueRef, Draft: b.draft.Head}, Base: b.Base, Carried: slices.Compact(slices.Sorted(slices.Values(b.carried)))}
	for _, entry := range b.draft.Entries {
		built.Entries = append(built.Entries, entry.MergeEntry)
	}
	if built.Involved, err = b.Store.ListMergedTasks(b.ctx, b.Base, first.Head); err != nil || !isForge {
		return append(b.ends, built), err
	}
	// A forge makes the commit that its branch gets, so the pull request gets the draft itself.
	committed := record.MergeBatchCommitted{BatchRef: built.BatchRef, Commits: []protocol.Commit{b.draft.Head}}
	if b.draft = (protocol.MergeDraft{}); !isUpToDate {
		committed.Checks, err = b.planMergeChecks(&ledger.MergeBatch{MergeBatchBuilt: built, Commits: committed.Commits})
	}
	return record.Events{built, committed}, err
}

// inspectBase finds out which of tasks, and of their dependencies, the base has.
func (b *batchBuilder) inspectBase(tasks []*ledger.Task) error {
	var commits, heads []protocol.Commit
	for _, task := range tasks {
		heads = append(heads, task.Merge.Head)
		dependencies, err := b.listDependencies(task)
		if err != nil {
			return err
		}
		b.dependencies[task.ID] = dependencies
		for _, each := range append(slices.Clip(dependencies), task) {
			commits = append(commits, listMergedForms(each)...)
		}
		if task.Merge.EarlierCommit != "" {
			commits = append(commits, task.Merge.EarlierCommit)
		}
	}
	boundaries, err := b.Store.ListShallow()
	if err == nil {
		b.storedHeads, err = b.Store.SelectStored(b.ctx, heads)
	}
	if b.isShallow = len(boundaries) > 0; err == nil {
		b.isInBase, err = b.Store.FindAncestors(b.ctx, b.Base, slices.Compact(slices.Sorted(slices.Values(commits))))
	}
	return err
}

// listMergedForms returns the commits of which any, in the history of a branch, shows that the branch has the task.
func listMergedForms(task *ledger.Task) []protocol.Commit {
	forms := []protocol.Commit{task.Merge.Commit}
	if task.State == protocol.TaskSucceeded {
		forms = append(forms, task.Head)
	}
	return slices.DeleteFunc(forms, func(commit protocol.Commit) bool { return commit == "" })
}

// listDependencies returns the tasks whose work is in the base of task, down to those that this queue has merged.
func (b *batchBuilder) listDependencies(task *ledger.Task) (dependencies []*ledger.Task, err error) {
	isVisited := map[protocol.TaskID]bool{}
	for pending := slices.Clone(task.After); len(pending) > 0; pending = pending[1:] {
		if isVisited[pending[0]] {
			continue
		}
		isVisited[pending[0]] = true
		dependency, err := b.Engine.GetTask(pending[0])
		if err != nil {
			return nil, err
		}
		if dependency.HasSucceeded {
			if dependencies = append(dependencies, dependency); dependency.Merge.State != protocol.Merged || dependency.Merge.Terms.Queue != b.Queue {
				pending = append(pending, dependency.After...)
			}
		}
	}
	return dependencies, nil
}

func (b *batchBuilder) hasTask(task *ledger.Task) bool {
	return b.isIncluded[task.ID] || slices.ContainsFunc(listMergedForms(task), func(commit protocol.Commit) bool { return b.isInBase[commit] })
}

func (b *batchBuilder) addToBranch(chain *gitmerge.Chain, task *ledger.Task) error {
	isContained := b.hasTask(task)
	if b.isIncluded[task.ID] = isContained; isContained {
		b.ends = append(b.ends, record.MergeEnded{Task: task.ID, Commit: b.Base, IsContained: true})
		return nil
	}
	for _, dependency := range b.dependencies[task.ID] {
		switch _, isSelected := b.isIncluded[dependency.ID]; {
		case b.hasTask(dependency):
		case isSelected:
			return nil
		// The candidate has the dependency's work, so merging it would merge that too.
		case dependency.Merge.State == protocol.Unmerged && (dependency.Merge.Terms.Queue == b.Queue || dependency.Merge.End.Cause == protocol.Terminated):
			b.ends = append(b.ends, record.MergeEnded{Task: task.ID, Cause: protocol.DependencyUnmerged, Base: b.Base, Involved: []protocol.TaskID{dependency.ID}})
			return nil
		}
	}
	link, err := b.mergeCandidate(chain, task)
	switch link.Outcome {
	case gitmerge.Contained:
		b.isIncluded[task.ID], b.ends = true, append(b.ends, record.MergeEnded{Task: task.ID, Commit: b.Base, IsContained: true})
	case gitmerge.Redundant:
		b.carried = append(b.carried, task.ID)
	}
	return err
}

// addPullRequest leaves the chain empty if the forge's merge gives a tree that needs no check: the candidate's, or the base's.
func (b *batchBuilder) addPullRequest(chain *gitmerge.Chain, task *ledger.Task) error {
	isAncestor, err := b.Store.FindAncestors(b.ctx, task.Base, []protocol.Commit{b.Base})
	if err != nil {
		return err
	}
	if !isAncestor[b.Base] {
		if link, err := b.mergeCandidate(chain, task); err != nil || link.Outcome != gitmerge.Contained {
			return err
		}
	}
	b.addEntry(task, "")
	return nil
}

// describeCandidate returns how the task is to be merged.
func (b *batchBuilder) describeCandidate(task *ledger.Task) (candidate gitmerge.Candidate, err error) {
	spec, err := b.readSpec(task.Spec)
	if err != nil {
		return candidate, err
	}
	candidate = gitmerge.Candidate{Task: task.ID, Head: task.Merge.Head, Base: task.Base, Protected: store.FormatPathspecs(spec.Protect)}
	if len(b.listMissingDependencies(task)) == 0 {
		candidate.Included = slices.Clone(task.BaseHeads)
	}
	if b.isShallow && slices.Contains(b.Ancestors, task.Policy.Base) {
		candidate.Included = append(candidate.Included, task.Policy.Base)
	}
	if b.isInBase[task.Merge.EarlierCommit] {
		candidate.Included = append(candidate.Included, task.Merge.EarlierHead)
	}
	candidate.IgnoresHistory, err = b.hasLaterCommitOfBranch(task)
	return candidate, err
}

// hasLaterCommitOfBranch reports whether the worker has made its commit descend from one of the branch that its base lacks.
// git would then merge another change than the one that was checked: it could undo that commit, with no trace in its diff.
func (b *batchBuilder) hasLaterCommitOfBranch(task *ledger.Task) (bool, error) {
	if b.Base == task.Policy.Base {
		return false, nil
	}
	forks, err := b.Store.ListMergeBases(b.ctx, b.Base, task.Merge.Head)
	if err != nil {
		return false, err
	}
	attempts, err := b.listTaskAttempts(task)
	// An earlier candidate of the task may have been merged.
	forks = slices.DeleteFunc(forks, func(fork protocol.Commit) bool {
		return fork == task.Policy.Base || slices.ContainsFunc(attempts, func(attempt *ledger.Attempt) bool {
			return attempt.IsAccepted() && attempt.GetCurrentCandidate().Head == fork
		})
	})
	if err != nil || len(forks) == 0 {
		return false, err
	}
	isInTaskBase, err := b.Store.FindAncestors(b.ctx, task.Base, forks)
	return len(isInTaskBase) < len(forks), err
}

func (b *batchBuilder) listMissingDependencies(task *ledger.Task) (ids []protocol.TaskID) {
	for _, dependency := range b.dependencies[task.ID] {
		if !b.hasTask(dependency) {
			ids = append(ids, dependency.ID)
		}
	}
	return ids
}

// mergeCandidate adds the task to the batch, or takes it out of the queue if it conflicts with the base.
func (b *batchBuilder) mergeCandidate(chain *gitmerge.Chain, task *ledger.Task) (gitmerge.Link, error) {
	if !b.hasCheckPayloads(task) || !slices.Contains(b.storedHeads, task.Merge.Head) {
		return gitmerge.Link{}, b.rejectTask(task, protocol.Errorf(protocol.EvidenceUnavailable, "its candidate or its options were redacted").WithNext("submit it again, and terminate this one"))
	}
	candidate, err := b.describeCandidate(task)
	if err != nil {
		return gitmerge.Link{}, err
	}
	link, err := chain.Add(b.ctx, candidate)
	end := record.MergeEnded{Task: task.ID, Base: b.Base, Involved: link.Involved}
	var blob record.Blob
	switch {
	case errors.Is(err, gitmerge.ErrUnrelated):
		return link, b.rejectTask(task, protocol.Errorf(protocol.Conflict, "its history has no commit in common with the branch's").WithNext("move it there with ace-assign retry --base"))
	case err != nil:
		return link, err
	case link.Outcome == gitmerge.ConflictsWithBase || link.Outcome == gitmerge.ChangesProtected:
		if end.Cause, end.Conflicts = protocol.MergeConflict, &blob; link.Outcome == gitmerge.ChangesProtected {
			end.Cause = protocol.ProtectedChanged
		}
		blob, err = b.stageDocument(link.Conflicts[:min(len(link.Conflicts), protocol.MaxListedInputs)])
	case link.Outcome == gitmerge.Added:
		b.addEntry(task, link.Tree)
	}
	if end.Cause != "" {
		b.ends = append(b.ends, end)
	}
	return link, err
}

func (b *batchBuilder) rejectTask(task *ledger.Task, cause *protocol.Error) error {
	blob, err := b.stageBytes(encodeTaskError(cause))
	b.ends = append(b.ends, record.MergeEnded{Task: task.ID, Cause: protocol.MergeError, Base: b.Base, Error: &blob})
	return err
}

func (b *batchBuilder) addEntry(task *ledger.Task, tree string) {
	entry := protocol.MergeEntry{Task: task.ID, Head: task.Merge.Head, Tree: tree, IsSquash: task.Merge.Terms.IsSquash}
	b.carried = append(b.carried, b.listMissingDependencies(task)...)
	b.isIncluded[task.ID], b.draft.Entries = true, append(b.draft.Entries, protocol.DraftEntry{MergeEntry: entry, Name: b.getTaskName(task), Base: task.Base})
}
