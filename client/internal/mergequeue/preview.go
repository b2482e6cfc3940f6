package mergequeue

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/gitmerge"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// preview compares tasks with the current branch.
type preview struct {
	*branch
	head protocol.Commit
	// tasks has every listed task, by id.
	tasks    map[protocol.TaskID]*protocol.Task
	isInHead map[protocol.Commit]bool
}

// Preview updates those of tasks that have succeeded with what the current branch of repo shows. One that the branch has
// becomes merged, and one that merge --all would find in conflict gets ExpectedConflicts. It changes neither the repository
// nor the journal. It does nothing outside a branch, or on one that candidate fetch has named.
func Preview(ctx context.Context, c *client.Client, repo git.Git, tasks []protocol.Task) (err error) {
	p := &preview{branch: &branch{repo: repo}, tasks: map[protocol.TaskID]*protocol.Task{}}
	var commits []protocol.Commit
	var accepted []protocol.Task
	for i, task := range tasks {
		if p.tasks[task.ID] = &tasks[i]; task.State == protocol.TaskMerged && task.Merge.Commit != "" {
			commits = append(commits, task.Merge.Commit)
		} else if task.State == protocol.TaskSucceeded && task.IsSettled() && (task.Diff == nil || task.Diff.FileCount > 0) {
			accepted, commits = append(accepted, task), append(commits, task.Head, task.Origin)
		}
	}
	if len(accepted) == 0 || !p.locateHead(ctx) {
		return nil
	}
	if p.isInHead, err = gitmerge.FindAncestors(ctx, p.getObjectReader(), p.head, commits); err != nil {
		return err
	}
	accepted = slices.DeleteFunc(accepted, func(task protocol.Task) bool {
		if p.isInHead[task.Head] {
			p.markMerged(task.ID)
		}
		return p.isInHead[task.Head] || !p.isInHead[task.Origin] || isExcluded(&task)
	})
	accepted = orderByDependencies(accepted[max(len(accepted)-protocol.MaxMergeBatch, 0):])
	if len(accepted) == 0 || len(accepted) == 1 && accepted[0].Origin == p.head {
		return nil
	}
	return p.mergeCandidates(ctx, c, accepted)
}

// locateHead reports whether the current directory is on a branch that tasks are merged into.
func (p *preview) locateHead(ctx context.Context) bool {
	output, err := p.repo.Text(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--path-format=absolute", "--git-common-dir")
	lines := strings.SplitN(output, "\n", 3)
	if err != nil || len(lines) != 3 {
		return false
	}
	name, isBranch := strings.CutPrefix(lines[1], "refs/heads/")
	p.head, p.name, p.gitDir = protocol.Commit(lines[0]), name, lines[2]
	return isBranch && !strings.HasPrefix(name, "ace/"+protocol.AttemptIDPrefix)
}

func (p *preview) markMerged(id protocol.TaskID) {
	task := p.tasks[id]
	task.State, task.Reason = protocol.TaskMerged, "in "+p.name+", by hand"
	task.Merge = &protocol.MergeStatus{State: protocol.Merged, Branch: p.name, Commit: p.head}
	p.isInHead[p.head] = true
}

// mergeCandidates merges tasks one after another, as the authority would, in a temporary repository.
func (p *preview) mergeCandidates(ctx context.Context, c *client.Client, tasks []protocol.Task) error {
	directory, err := os.MkdirTemp("", "ace-preview-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	scratch := subprocess.Repository{GitDir: directory, Settings: []string{"core.fsync=none"}}
	if _, err := scratch.Run(ctx, nil, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	scratch = scratch.With("GIT_ALTERNATE_OBJECT_DIRECTORIES="+protocol.QuoteGitValue(filepath.Join(p.gitDir, "objects")), "GIT_SHALLOW_FILE="+filepath.Join(p.gitDir, "shallow"))
	var ids []protocol.TaskID
	var heads []protocol.Commit
	for _, task := range tasks {
		ids, heads = append(ids, task.ID), append(heads, task.Head)
	}
	if err := receivePack(func(pack io.Writer) error { return c.FetchCandidates(ctx, ids, pack) }, func(pack io.Reader) error {
		return scratch.Pipe(ctx, pack, nil, "index-pack", "--stdin", "--fix-thin")
	}); err != nil {
		return err
	}
	// A redacted candidate is not in the pack.
	if heads, err = gitmerge.SelectExisting(ctx, scratch, heads); err != nil {
		return err
	}
	chain, err := gitmerge.NewChain(ctx, scratch, p.head)
	for i := 0; err == nil && i < len(tasks); i++ {
		if slices.Contains(heads, tasks[i].Head) {
			err = p.addCandidate(ctx, scratch, chain, p.tasks[tasks[i].ID])
		}
	}
	return err
}

func (p *preview) addCandidate(ctx context.Context, scratch subprocess.Repository, chain *gitmerge.Chain, task *protocol.Task) (err error) {
	candidate := gitmerge.Candidate{Task: task.ID, Head: task.Head}
	for _, id := range task.After {
		if dependency := p.tasks[id]; dependency != nil && dependency.State == protocol.TaskMerged && p.isInHead[dependency.Merge.Commit] {
			candidate.Included = append(candidate.Included, dependency.Head)
		}
	}
	if candidate.Included, err = gitmerge.SelectExisting(ctx, scratch, candidate.Included); err != nil {
		return err
	}
	link, err := chain.Add(ctx, candidate)
	switch {
	case errors.Is(err, gitmerge.ErrUnrelated):
		return nil
	case err != nil:
		return err
	case link.Outcome == gitmerge.Contained:
		p.markMerged(task.ID)
	case len(link.Conflicts) > 0:
		if task.ExpectedConflicts = link.Conflicts; task.Merge == nil || task.Merge.Cause != protocol.MergeConflict {
			task.Reason = strings.TrimSuffix(p.describeConflict(link)+"; "+task.Reason, "; ")
		}
	}
	return nil
}

func (p *preview) describeConflict(link gitmerge.Link) string {
	var names []string
	for _, id := range link.Involved {
		if other := p.tasks[id]; other != nil {
			names = append(names, other.Name)
		}
	}
	if link.Outcome == gitmerge.ConflictsWithBase || len(names) == 0 {
		names = []string{p.name}
	}
	return "it would conflict with " + strings.Join(names, ", ") + " in " + protocol.FormatPaths(link.Conflicts, len(link.Conflicts))
}
