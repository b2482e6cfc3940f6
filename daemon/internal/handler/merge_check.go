package handler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// checkContext is all that decides what a command does on a commit. Tasks that have the same share one run of each command.
type checkContext struct {
	Setups            []string
	Workdir, Worktree string
	Confinement       protocol.Confinement
	Sandbox           protocol.SandboxOptions
	ReviewFiles       protocol.Digest
	// Installed has the commands of a slot, which all run.
	Installed config.InstalledChecks
	// Pieces is set if the commands may read the task's pieces.
	Pieces protocol.Digest
}

// checkGroup is the commands that one attempt runs on the head of a batch.
type checkGroup struct {
	first   *ledger.Task
	spec    protocol.RunSpec
	checks  []protocol.ReviewCheck
	sources []protocol.TaskID
}

// mergeCheckPlanner collects the distinct checks of a batch.
type mergeCheckPlanner struct {
	*call
	ctx    context.Context
	groups []*checkGroup
	// groupsByContext has the groups for the digest of each checkContext.
	groupsByContext map[protocol.Digest][]*checkGroup
	// treeNamesPieces reports whether a file of the batch's head, such as a script, names protocol.EnvPiecesDirectory.
	treeNamesPieces func() bool
}

// planMergeChecks returns the tasks that must succeed before the branch moves to the head of batch.
func (c *call) planMergeChecks(batch *ledger.MergeBatch) (checks []record.TaskSubmitted, err error) {
	p := &mergeCheckPlanner{call: c, ctx: c.newWorkContext(), groupsByContext: map[protocol.Digest][]*checkGroup{}}
	added, earlier, err := p.listSources(batch)
	if err != nil {
		return nil, err
	}
	sources := slices.Concat(added, earlier)
	p.treeNamesPieces = sync.OnceValue(func() bool {
		return len(sources) > 1 && c.Store.ContainsText(p.ctx, batch.GetHead(), []byte(protocol.EnvPiecesDirectory))
	})
	for _, source := range sources {
		if err := p.addChecks(source); err != nil {
			return nil, err
		}
	}
	marker := record.MergeCheck{BatchRef: batch.BatchRef, Head: batch.GetHead(), Requester: sources[0].Merge.Terms.Requester}
	allowedPaths, err := p.listAllowedPaths(added)
	if err != nil {
		return nil, err
	}
	if len(allowedPaths) > 0 && len(p.groups) > 0 {
		marker.AllowedPaths = new(record.Blob)
		if *marker.AllowedPaths, err = c.stageDocument(allowedPaths); err != nil {
			return nil, err
		}
	}
	for _, group := range p.groups {
		check, err := p.buildCheckTask(group, marker, batch.Base)
		if err != nil {
			return nil, err
		}
		// The daemon drops the environment of a task that is not active.
		if check.EnvironmentID = sources[0].EnvironmentID; group.first.IsQueuedIn(batch.Queue) {
			check.EnvironmentID = group.first.EnvironmentID
		}
		checks = append(checks, check)
	}
	return checks, nil
}

// listSources returns the tasks whose checks apply: those that batch adds to the branch, and the earlier ones that were
// merged beside them, that they restore, or whose checks have failed with one of them before.
func (p *mergeCheckPlanner) listSources(batch *ledger.MergeBatch) (added, earlier []*ledger.Task, err error) {
	queue, err := p.Engine.GetQueue()
	if err != nil {
		return nil, nil, err
	}
	addedIDs, isListed := append(batch.ListTaskIDs(), batch.Carried...), map[protocol.TaskID]bool{}
	restoredIDs, err := p.listRestoredTasks(batch.Base, addedIDs)
	if err != nil {
		return nil, nil, err
	}
	ids := slices.Concat(addedIDs, queue.GetMergeQueue(batch.Queue).MergedTasks, restoredIDs)
	for index := 0; index < len(ids); index++ {
		if isListed[ids[index]] {
			continue
		}
		task, err := p.Engine.GetTask(ids[index])
		if err != nil {
			return nil, nil, err
		}
		switch isListed[task.ID] = true; {
		case index >= len(batch.Entries) && !p.hasCheckPayloads(task):
		case index < len(addedIDs):
			added, ids = append(added, task), append(ids, task.Merge.CheckSources...)
		case task.Merge.State == protocol.Merged && task.Merge.Terms.Queue == batch.Queue:
			earlier = append(earlier, task)
		}
	}
	return added, earlier, nil
}

// listRestoredTasks returns the latest tasks that were merged into the origins of addedIDs and that base lacks, as it
// does after a reset of the branch. A shallow store cannot show that base lacks a commit.
func (p *mergeCheckPlanner) listRestoredTasks(base protocol.Commit, addedIDs []protocol.TaskID) (ids []protocol.TaskID, err error) {
	if boundaries, err := p.Store.ListShallow(); err != nil || len(boundaries) > 0 {
		return nil, err
	}
	isVisited := map[protocol.Commit]bool{base: true}
	for _, id := range addedIDs {
		task, err := p.Engine.GetTask(id)
		if err != nil {
			return nil, err
		}
		if origin := task.Policy.Base; !isVisited[origin] {
			mergedIDs, err := p.Store.ListMergedTasks(p.ctx, origin, base)
			if err != nil {
				return nil, err
			}
			isVisited[origin], ids = true, append(ids, mergedIDs...)
		}
	}
	// A commit can name a task of another authority.
	return slices.DeleteFunc(ids, func(id protocol.TaskID) bool {
		_, err := p.Engine.GetTask(id)
		return errors.Is(err, protocol.Missing)
	}), nil
}

func (h *Handler) hasCheckPayloads(task *ledger.Task) bool {
	return h.hasPayload(task.Spec) && (task.ReviewFiles == nil || h.hasPayload(*task.ReviewFiles))
}

// listAllowedPaths returns the paths that every one of tasks which changes them may change.
func (p *mergeCheckPlanner) listAllowedPaths(tasks []*ledger.Task) ([]string, error) {
	attempts, isAllowed := make([]*ledger.Attempt, len(tasks)), map[string]bool{}
	ownPaths := make([][]string, len(tasks))
	for i, task := range tasks {
		view, err := p.Engine.GetView(engine.NewInternalRequest(task.GetLatestAttemptID()))
		if attempts[i] = view.Attempt; err == nil {
			ownPaths[i], err = p.listOwnAllowedPaths(task, view.Attempt)
		}
		if err != nil {
			return nil, err
		}
		for _, path := range ownPaths[i] {
			isAllowed[path] = true
		}
	}
	for i := 0; len(isAllowed) > 0 && len(tasks) > 1 && i < len(tasks); i++ {
		changed, err := p.Store.ListChangedPaths(p.ctx, attempts[i].BaseHead, attempts[i].GetCurrentCandidate().Head, nil)
		if err != nil {
			return nil, err
		}
		slices.Sort(ownPaths[i])
		for _, path := range changed {
			if _, isOwn := slices.BinarySearch(ownPaths[i], path); !isOwn {
				delete(isAllowed, path)
			}
		}
	}
	return slices.Sorted(maps.Keys(isAllowed)), nil
}

// listOwnAllowedPaths returns the task's changes that its --allow-change names, or all if a person has approved them.
func (p *mergeCheckPlanner) listOwnAllowedPaths(task *ledger.Task, attempt *ledger.Attempt) ([]string, error) {
	spec, err := p.readSpec(task.Spec)
	if err != nil || !attempt.IsAccepted() {
		return nil, err
	}
	globs := spec.AllowChange
	// A person has also approved a candidate that had no checks, or whose checks they have replaced.
	if checks := attempt.FindCurrentChecks(); checks == nil || attempt.EvaluateChecks(checks).State != protocol.CheckStatePassed {
		globs = nil
	} else if len(globs) == 0 {
		return nil, nil
	}
	return p.Store.ListChangedPaths(p.ctx, attempt.BaseHead, attempt.GetCurrentCandidate().Head, globs)
}

func (p *mergeCheckPlanner) addChecks(task *ledger.Task) error {
	spec, err := p.readSpec(task.Spec)
	if err != nil {
		return err
	}
	view, err := p.Engine.GetView(engine.NewInternalRequest(task.GetLatestAttemptID()))
	if err != nil {
		return err
	}
	spec.Mapping = p.findSlot(view.Attempt.Mapping).Mapping
	selected, err := p.selectChecks(&spec, spec.Mapping)
	if err != nil {
		return err
	}
	shared := checkContext{Setups: spec.Setups, Workdir: spec.Workdir, Worktree: spec.Worktree, Confinement: spec.Confinement, Sandbox: spec.Sandbox, ReviewFiles: spec.ReviewFiles}
	if p.Slots != nil {
		shared.Installed = config.InstalledChecks{Commands: selected.Commands, Setup: selected.Setup}
	}
	text := fmt.Sprint(spec.Setups, selected.Setup, selected.Commands)
	if len(selected.Commands) > 0 && (strings.Contains(text, protocol.EnvPiecesDirectory) || p.treeNamesPieces()) {
		shared.Pieces = task.Registration.Manifest.Catalog.SHA256
	}
	key, err := protocol.EncodeDocument(shared)
	for _, check := range selected.Commands {
		p.addCheck(protocol.Sum(key), task, &spec, check)
	}
	return err
}

// addCheck adds check to a group for the context with the digest key, unless one has its command.
func (p *mergeCheckPlanner) addCheck(key protocol.Digest, task *ledger.Task, spec *protocol.RunSpec, check protocol.ReviewCheck) {
	groups := p.groupsByContext[key]
	for _, group := range groups {
		if slices.ContainsFunc(group.checks, func(other protocol.ReviewCheck) bool { return other.Command == check.Command }) {
			group.extendTimeouts(task.Policy)
			return
		}
	}
	if len(groups) == 0 || len(groups[len(groups)-1].checks) == protocol.MaxChecks {
		group := &checkGroup{first: task, spec: *spec}
		group.spec.RunPolicy = protocol.RunPolicy{Mapping: spec.Mapping, Timeout: task.Policy.Timeout, IdleTimeout: task.Policy.IdleTimeout, Confinement: spec.Confinement}
		groups, p.groups = append(groups, group), append(p.groups, group)
		p.groupsByContext[key] = groups
	}
	group := groups[len(groups)-1]
	for stem, number := check.Name, 2; slices.ContainsFunc(group.checks, func(other protocol.ReviewCheck) bool { return other.Name == check.Name }); number++ {
		check.Name = fmt.Sprintf("%.37s-%d", stem, number)
	}
	if group.checks = append(group.checks, check); !slices.Contains(group.sources, task.ID) {
		group.sources = append(group.sources, task.ID)
	}
	group.extendTimeouts(task.Policy)
}

// extendTimeouts gives the group the longer of its own limits and those of policy.
func (g *checkGroup) extendTimeouts(policy protocol.RunPolicy) {
	selectLonger := func(a, b protocol.Duration) protocol.Duration {
		if a <= 0 || b <= 0 { // Such a value sets no limit.
			return min(a, b)
		}
		return max(a, b)
	}
	g.spec.Timeout, g.spec.IdleTimeout = selectLonger(g.spec.Timeout, policy.Timeout), selectLonger(g.spec.IdleTimeout, policy.IdleTimeout)
}

// buildCheckTask returns a foreground task, which neither a pause nor --jobs holds.
func (p *mergeCheckPlanner) buildCheckTask(group *checkGroup, marker record.MergeCheck, base protocol.Commit) (check record.TaskSubmitted, err error) {
	id, spec := protocol.NewTaskID(), group.spec
	spec.Base, spec.IsForeground, spec.Step = base, true, protocol.Step("merge-"+strings.TrimPrefix(string(id), protocol.TaskIDPrefix))
	spec.Reviews, spec.ReviewAgent, spec.Notify, spec.AllowChange, spec.Compilation, spec.MergeTarget = nil, nil, "", nil, nil, nil
	for i := 0; p.Slots == nil && i < len(group.checks); i++ {
		spec.Reviews = append(spec.Reviews, group.checks[i].Name+": "+group.checks[i].Command)
	}
	marker.Sources = group.sources
	check = record.TaskSubmitted{
		ID: id, AssignmentID: group.first.AssignmentID, Registration: group.first.Registration, Policy: spec.WithDefaults(), Base: base, Attempt: id.GetFirstAttemptID(),
		IsRerun: true, MergeCheck: &marker, ReviewFiles: group.first.ReviewFiles, HasReview: spec.HasChecks(),
	}
	check.Spec, err = p.stageDocument(spec)
	return check, err
}
