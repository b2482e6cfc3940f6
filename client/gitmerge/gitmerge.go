// Package gitmerge merges commits in a bare repository. The authority builds merges with it, and a client predicts them.
// No merge driver or merge attribute applies, so the result depends only on the commits.
package gitmerge

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// Result is the merge of two commits.
type Result struct {
	// Tree has conflict markers if there are Conflicts.
	Tree      string
	Conflicts []string
	// Messages has git's description of each conflict.
	Messages []string
}

// ErrUnrelated reports that two commits have no common ancestor in the repository.
var ErrUnrelated = errors.New("the commits have no common ancestor")

// CheckSupport refuses a git that lacks merge-tree --write-tree.
func CheckSupport(ctx context.Context, repo subprocess.Repository) error {
	output, err := repo.Run(ctx, nil, "version")
	if err != nil {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(string(output), "git version %d.%d", &major, &minor); err != nil {
		return fmt.Errorf("parse the git version %.80q: %w", output, err)
	}
	if slices.Compare([]int{major, minor}, []int{2, 38}) < 0 {
		return protocol.Errorf(protocol.PolicyUnmet, "merging divergent commits requires git 2.38 or later, but the authority runs git %d.%d", major, minor).WithNext("upgrade git")
	}
	return nil
}

// Merge writes the merge of the revisions ours and theirs into repo. A conflict marker has the revision as its label.
func Merge(ctx context.Context, repo subprocess.Repository, ours, theirs string) (Result, error) {
	output, err := repo.Run(ctx, nil, "merge-tree", "--write-tree", "--name-only", "-z", ours, theirs)
	tree, rest, hasTree := strings.Cut(string(output), "\x00")
	if hasTree && hasExitCode(err, 1) {
		return parseConflicts(tree, rest), nil
	}
	if err != nil {
		if _, baseErr := repo.Run(ctx, nil, "merge-base", ours, theirs); hasExitCode(baseErr, 1) {
			err = ErrUnrelated
		}
	}
	return Result{Tree: tree}, err
}

func hasExitCode(err error, code int) bool {
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	return hasExited && exit.ExitCode() == code
}

// parseConflicts reads what merge-tree -z prints after the tree id. A directory rename conflict may leave no unmerged
// path, and then Conflicts has the paths of the messages.
func parseConflicts(tree, output string) Result {
	fields := strings.Split(output, "\x00")
	pathCount := max(slices.Index(fields, ""), 0)
	result := Result{Tree: tree, Conflicts: slices.Clone(fields[:pathCount])}
	for fields = fields[pathCount+1:]; len(fields) > 0; { // COUNT PATH... TYPE MESSAGE
		count, err := strconv.Atoi(fields[0])
		if err != nil || count < 0 || len(fields) < count+3 {
			break
		}
		if strings.HasPrefix(fields[count+1], "CONFLICT") {
			if result.Messages = append(result.Messages, strings.TrimSpace(fields[count+2])); pathCount == 0 {
				result.Conflicts = append(result.Conflicts, fields[1:count+1]...)
			}
		}
		fields = fields[count+3:]
	}
	if len(result.Conflicts) == 0 {
		result.Conflicts = []string{"."}
	}
	return result
}

// Commit is a commit by the authority. Its id depends only on the fields.
type Commit struct {
	Tree    string
	Parents []protocol.Commit
	// Date is in Unix seconds.
	Date    int64
	Message string
}

// Write adds the commit to repo.
func (c Commit) Write(ctx context.Context, repo subprocess.Repository) (protocol.Commit, error) {
	signature := fmt.Sprintf("ACE <ace@ace.invalid> %d +0000", c.Date)
	return WriteRawCommit(ctx, repo, fmt.Sprintf("%sauthor %s\ncommitter %[2]s\n\n%s\n", FormatHeaders(c.Tree, c.Parents), signature, c.Message))
}

// FormatHeaders returns the lines of a commit object that precede its author.
func FormatHeaders(tree string, parents []protocol.Commit) string {
	var headers strings.Builder
	headers.WriteString("tree " + tree + "\n")
	for _, parent := range parents {
		headers.WriteString("parent " + string(parent) + "\n")
	}
	return headers.String()
}

// WriteRawCommit adds the commit object with the given content to repo.
func WriteRawCommit(ctx context.Context, repo subprocess.Repository, content string) (protocol.Commit, error) {
	id, err := repo.Run(ctx, strings.NewReader(content), "hash-object", "-t", "commit", "-w", "--stdin")
	return protocol.Commit(strings.TrimSpace(string(id))), err
}

// ReadCommit returns the tree and the committer's date of id. The other fields are zero.
func ReadCommit(ctx context.Context, repo subprocess.Repository, id protocol.Commit) (commit Commit, err error) {
	output, err := repo.Run(ctx, nil, "rev-list", "--no-walk", "--no-commit-header", "--format=%T %ct", string(id), "--")
	tree, date, _ := strings.Cut(strings.TrimSpace(string(output)), " ")
	commit.Tree = tree
	commit.Date, _ = strconv.ParseInt(date, 10, 64) // A malformed date counts as 0.
	return commit, err
}

// SelectExisting returns, in order, those of commits that repo has.
func SelectExisting(ctx context.Context, repo subprocess.Repository, commits []protocol.Commit) (existing []protocol.Commit, err error) {
	if len(commits) == 0 {
		return nil, nil
	}
	output, err := repo.Run(ctx, strings.NewReader(protocol.FormatCommits(commits)), "cat-file", "--buffer", "--batch-check=%(objectname) %(objecttype)")
	for line := range strings.Lines(string(output)) {
		if id, isCommit := strings.CutSuffix(line, " commit\n"); isCommit {
			existing = append(existing, protocol.Commit(id))
		}
	}
	return existing, err
}

// FindAncestors returns the set of those commits that are in the history of tip, including tip. repo may lack some.
func FindAncestors(ctx context.Context, repo subprocess.Repository, tip protocol.Commit, commits []protocol.Commit) (map[protocol.Commit]bool, error) {
	existing, err := SelectExisting(ctx, repo, commits)
	if err != nil || len(existing) == 0 {
		return nil, err
	}
	output, err := repo.Run(ctx, strings.NewReader(protocol.FormatCommits(existing)+"^"+string(tip)+"\n"), "rev-list", "--stdin")
	if err != nil {
		return nil, err
	}
	isAncestor := map[protocol.Commit]bool{}
	for _, commit := range existing {
		isAncestor[commit] = true
	}
	for _, commit := range protocol.ParseCommits(string(output)) {
		delete(isAncestor, commit)
	}
	return isAncestor, nil
}
