package mergequeue

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ace-authority/ace/client/gitmerge"
	"github.com/ace-authority/ace/client/internal/baseimport"
	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/terminal"
)

const (
	// maxSquashMessageBytes bounds what a squashed commit quotes of the worker's messages.
	maxSquashMessageBytes = 32 << 10
	// commitTimeout ends the wait for a signing program, which may be showing a prompt that nobody sees.
	commitTimeout = time.Minute
)

func (s *step) advanceInRepository(ctx context.Context) error {
	repo, err := s.OpenRepository(ctx)
	if err != nil {
		return err
	}
	b, err := openBranch(ctx, repo, s.Branch)
	if err != nil {
		return err
	}
	if s.Step == protocol.MoveBranch {
		return s.moveBranch(ctx, b)
	}
	return s.prepareBatch(ctx, b)
}

// prepareBatch makes the batch's commits before their checks, since a signature is part of a commit's id.
func (s *step) prepareBatch(ctx context.Context, b *branch) error {
	base, err := b.readHead(ctx)
	if err := cmp.Or(err, b.checkNotInUse(ctx)); err != nil {
		return err
	}
	isAncestor, err := gitmerge.FindAncestors(ctx, b.getObjectReader(), base, s.Origins)
	if err := cmp.Or(err, baseimport.Import(ctx, s.Client, b.repo, base)); err != nil {
		return err
	}
	draft, err := s.buildBatch(ctx, base, slices.Collect(maps.Keys(isAncestor)))
	if err != nil || len(draft.Entries) == 0 {
		return err
	}
	s.Draft, s.Tasks = draft.Head, nil
	for _, entry := range draft.Entries {
		s.Tasks = append(s.Tasks, entry.Task)
	}
	// The repository gets no object of a batch that may yet fail.
	objectDirectory, err := os.MkdirTemp("", "ace-merge-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(objectDirectory)
	staging := b.repo.With("GIT_OBJECT_DIRECTORY="+objectDirectory, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+protocol.QuoteGitValue(filepath.Join(b.gitDir, "objects")))
	if err := s.fetchBatch(ctx, staging, b.gitDir); err != nil {
		return err
	}
	if isBlocked, err := s.reportBlockedEntries(ctx, b, staging, base, draft.Entries); err != nil || isBlocked {
		return err
	}
	commits, err := createCommits(ctx, staging, base, draft.Entries)
	if err != nil {
		return err
	}
	return s.Client.CommitMergeBatch(ctx, s.getBatchRef(), commits)
}

// fetchBatch adds the batch's objects to the object directory of repo.
func (s *step) fetchBatch(ctx context.Context, repo git.Git, gitDir string) error {
	return receivePack(func(pack io.Writer) error { return s.Client.FetchMergeBatch(ctx, s.getBatchRef(), pack) }, func(pack io.Reader) error {
		return repo.With("GIT_DIR="+gitDir).Run(ctx, pack, nil, "index-pack", "--stdin", "--fix-thin")
	})
}

// receivePack calls index with what download has written, once that is complete and verified.
func receivePack(download func(io.Writer) error, index func(io.Reader) error) error {
	pack, err := linuxsec.UnnamedFile("")
	if err != nil {
		return err
	}
	defer pack.Close()
	if err := download(pack); err != nil {
		return err
	}
	return index(io.NewSectionReader(pack, 0, math.MaxInt64))
}

// reportBlockedEntries takes each task out of the queue whose merge would overwrite an uncommitted change.
func (s *step) reportBlockedEntries(ctx context.Context, b *branch, staging git.Git, base protocol.Commit, entries []protocol.DraftEntry) (isBlocked bool, err error) {
	blockedPaths, err := b.listBlockedPaths(ctx, staging, base, entries[len(entries)-1].Tree)
	if err != nil || len(blockedPaths) == 0 {
		return false, err
	}
	// A file that was committed since base was read looks like an untracked one.
	if head, err := b.readHead(ctx); err != nil {
		return true, err
	} else if head != base {
		return true, s.report(ctx, protocol.MergeReport{Result: protocol.BatchOutdated})
	}
	s.Draft = "" // The batch ends with the first of its tasks that leaves.
	for previous, i := string(base), 0; i < len(entries); previous, i = entries[i].Tree, i+1 {
		changes, err := listChanges(ctx, staging, previous, entries[i].Tree)
		if err != nil {
			return true, err
		}
		if paths := slices.DeleteFunc(slices.Clone(blockedPaths), func(path string) bool { return changes[path] == "" }); len(paths) > 0 {
			if err := s.reportFailure(ctx, b.newBlockedError(paths), entries[i].Task); err != nil {
				return true, err
			}
		}
	}
	return true, nil
}

// createCommits returns one commit object for each entry, with the user's identity and, if their git signs commits, signature.
func createCommits(ctx context.Context, repo git.Git, head protocol.Commit, entries []protocol.DraftEntry) (commits [][]byte, err error) {
	isSigning, err := repo.Text(ctx, "config", "--type=bool", "--default=false", "commit.gpgSign")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		message, err := formatMessage(ctx, repo, entry)
		if err != nil {
			return nil, err
		}
		args := []string{"commit-tree", entry.Tree}
		for _, parent := range entry.ListParents(head) {
			args = append(args, "-p", string(parent))
		}
		if isSigning == "true" {
			args = append(args, "--gpg-sign")
		}
		commitCtx, cancel := context.WithTimeout(ctx, commitTimeout)
		id, err := repo.Lines(commitCtx, []string{message}, args...)
		if cancel(); errors.Is(err, context.DeadlineExceeded) {
			return nil, failure.Errorf("the commit was not signed within %s", commitTimeout).WithNext("unlock your key in its agent, and run ace-assign merge again")
		}
		if subprocess.IsGitInputError(err) {
			return nil, failure.Errorf("the commit could not be made: %v", err).WithNext("make git commit work without a prompt, and run ace-assign merge again")
		}
		if err != nil || len(id) != 1 {
			return nil, cmp.Or(err, errors.New("git commit-tree printed no commit id"))
		}
		var object strings.Builder
		if err := repo.Run(ctx, nil, &object, "cat-file", "commit", id[0]); err != nil {
			return nil, err
		}
		head, commits = protocol.Commit(id[0]), append(commits, []byte(object.String()))
	}
	return commits, nil
}

// formatMessage gives a squashed commit the messages of the worker's commits, oldest first.
func formatMessage(ctx context.Context, repo git.Git, entry protocol.DraftEntry) (string, error) {
	text := "Merge task " + terminal.Line(entry.Name)
	if entry.IsSquash {
		messages, err := repo.Text(ctx, "rev-list", "--reverse", "--no-merges", "--max-count=100", "--no-commit-header", "--format=%B", string(entry.Head), "--not", string(entry.Base))
		if err != nil {
			return "", err
		}
		text = cmp.Or(strings.TrimSpace(strings.ToValidUTF8(messages[:min(len(messages), maxSquashMessageBytes)], "")), text)
	}
	return gitmerge.FormatMessage(text, entry.Task), nil
}
