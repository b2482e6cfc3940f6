package gitmerge

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// Candidate is a task's accepted commit.
type Candidate struct {
	Task protocol.TaskID
	Head protocol.Commit
	// Included are ancestors of Head whose changes the branch has, although its history may lack them, as after a squash.
	Included []protocol.Commit
	// Base is the commit that the task started from. Only the next two use it.
	Base protocol.Commit
	// IgnoresHistory merges the change from Base to Head, whatever other ancestors Head has.
	IgnoresHistory bool
	// Protected has the pathspecs of the paths that the merge may change only as far as Base does.
	Protected []string
}

// Outcome is what adding a Candidate to a Chain gives.
type Outcome int

// The outcomes. Only Added changes the chain.
const (
	Added Outcome = iota
	// Contained: the base has the candidate's change. Redundant: the candidates that were added have it.
	Contained
	Redundant
	// ChangesProtected: the merge with the base changes the protected paths in Link.Conflicts.
	ChangesProtected
	// ConflictsWithBase holds whether or not the candidates that were added are merged. ConflictsWithChain holds only if they are.
	ConflictsWithBase
	ConflictsWithChain
)

// Link is the result of Chain.Add.
type Link struct {
	Outcome Outcome
	Result
	// Involved has, for a conflict, the latest tasks that changed its paths.
	Involved []protocol.TaskID
}

// Chain merges candidates one after another onto a base. Each commit has the one before and the candidate as its parents.
type Chain struct {
	// Head is the last commit, or the base if no candidate has been added.
	Head     protocol.Commit
	repo     subprocess.Repository
	base     protocol.Commit
	baseTree string
	headTree string
	// date is that of the base. An earlier one would make git walk the base's whole history.
	date int64
}

// NewChain returns an empty chain that writes its objects to repo.
func NewChain(ctx context.Context, repo subprocess.Repository, base protocol.Commit) (*Chain, error) {
	commit, err := ReadCommit(ctx, repo, base)
	return &Chain{Head: base, repo: repo, base: base, baseTree: commit.Tree, headTree: commit.Tree, date: commit.Date}, err
}

// Add merges candidate, unless that conflicts or changes nothing. It returns ErrUnrelated for a candidate of another history.
func (c *Chain) Add(ctx context.Context, candidate Candidate) (link Link, err error) {
	if link.Result, err = c.mergeOnto(ctx, c.Head, c.headTree, candidate); err != nil {
		return link, err
	}
	if len(link.Conflicts) == 0 && link.Tree != c.headTree {
		if link.Conflicts, err = c.listProtectedChanges(ctx, candidate, link.Tree); err != nil || len(link.Conflicts) > 0 {
			if link.Outcome = ChangesProtected; c.Head != c.base {
				link.Outcome = ConflictsWithChain
			}
			return link, err
		}
		commit := Commit{Tree: link.Tree, Parents: []protocol.Commit{c.Head, candidate.Head}, Date: c.date, Message: FormatMessage("Merge a task", candidate.Task)}
		c.headTree = link.Tree
		c.Head, err = commit.Write(ctx, c.repo)
		return link, err
	}
	alone, tip := link.Result, c.Head
	if c.Head != c.base {
		if alone, err = c.mergeOnto(ctx, c.base, c.baseTree, candidate); err != nil && !errors.Is(err, ErrUnrelated) {
			return link, err
		}
	}
	switch {
	case len(alone.Conflicts) == 0 && alone.Tree == c.baseTree:
		return Link{Outcome: Contained}, nil
	case len(link.Conflicts) == 0:
		return Link{Outcome: Redundant}, nil
	case len(alone.Conflicts) > 0:
		link.Outcome, link.Result, tip = ConflictsWithBase, alone, c.base
	default:
		link.Outcome = ConflictsWithChain
	}
	link.Involved, err = ListMergedTasks(ctx, c.repo, tip, candidate.Head, link.Conflicts)
	return link, err
}

func (c *Chain) mergeOnto(ctx context.Context, tip protocol.Commit, tree string, candidate Candidate) (_ Result, err error) {
	if len(candidate.Included) > 0 {
		// git merge-tree takes a merge base only since 2.40, and then only one.
		virtual := Commit{Tree: tree, Parents: append([]protocol.Commit{tip}, candidate.Included...), Date: c.date, Message: "Include dependencies"}
		if tip, err = virtual.Write(ctx, c.repo); err != nil {
			return Result{}, err
		}
	}
	head := candidate.Head
	if candidate.IgnoresHistory {
		virtual, err := ReadCommit(ctx, c.repo, head)
		if virtual.Parents = []protocol.Commit{candidate.Base}; err == nil {
			head, err = virtual.Write(ctx, c.repo)
		}
		if err != nil {
			return Result{}, err
		}
	}
	return Merge(ctx, c.repo, string(tip), string(head))
}

// listProtectedChanges finds what the candidate's own diff does not show, such as an edit to a file that the branch has moved.
func (c *Chain) listProtectedChanges(ctx context.Context, candidate Candidate, tree string) ([]string, error) {
	listChanges := func(revisions ...string) ([]string, error) {
		output, err := c.repo.Run(ctx, nil, slices.Concat([]string{"diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=none"}, revisions, []string{"--"}, candidate.Protected)...)
		return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 }), err
	}
	if len(candidate.Protected) == 0 {
		return nil, nil
	}
	changed, err := listChanges(c.headTree, tree)
	if err != nil || len(changed) == 0 {
		return nil, err
	}
	inherited, _ := listChanges(string(c.Head) + "..." + string(candidate.Base)) // Without a merge base, nothing is inherited.
	return slices.DeleteFunc(changed, func(path string) bool { return slices.Contains(inherited, path) }), nil
}

// FormatMessage returns the message of a commit that merges task.
func FormatMessage(text string, task protocol.TaskID) string {
	return strings.TrimSpace(text) + "\n\n" + protocol.MergeTrailer + ": " + string(task)
}

// ListMergedTasks returns, oldest first, the latest tasks that were merged in the history of tip and not of head. If there
// are paths, it lists only those that changed one of them.
func ListMergedTasks(ctx context.Context, repo subprocess.Repository, tip, head protocol.Commit, paths []string) (tasks []protocol.TaskID, err error) {
	const maxCommits, maxPaths = "1000", 100
	args := []string{"log", "--first-parent", "--max-count=" + maxCommits, "--format=%(trailers:key=" + protocol.MergeTrailer + ",valueonly)", string(tip), "--not", string(head)}
	if len(paths) > 0 {
		// The diff selects the commits, since history simplification hides a merge whose first parent is excluded.
		args = slices.Concat(args, []string{"--sparse", "--diff-filter=ADMT", "--no-renames", "--diff-merges=first-parent", "--no-patch", "--"}, paths[:min(len(paths), maxPaths)])
	}
	output, err := repo.With("GIT_LITERAL_PATHSPECS=1").Run(ctx, nil, args...)
	for id := range strings.FieldsSeq(string(output)) {
		isValid := strings.HasPrefix(id, protocol.TaskIDPrefix) && len(id) <= protocol.MaxTaskIDBytes && protocol.CheckID("task", id) == nil
		if isValid && len(tasks) < protocol.MaxInvolvedTasks && !slices.Contains(tasks, protocol.TaskID(id)) {
			tasks = append(tasks, protocol.TaskID(id))
		}
	}
	slices.Reverse(tasks)
	return tasks, err
}
