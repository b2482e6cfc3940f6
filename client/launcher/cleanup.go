package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/isolation"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// inspectionTimeout ends the inspection of a checkout whose settings make git hang. The checkout is then retained.
const inspectionTimeout = 2 * time.Minute

// cleanupCheckouts removes the attempt's directory. If the worker's checkout is retained, it removes only what the launcher made.
func (l *Local) cleanupCheckouts(ctx context.Context, p *performer) error {
	defer l.sources.Delete(p.AttemptID)
	status, err := p.attempt.GetStatus(ctx)
	if err != nil {
		return err
	}
	for _, root := range slices.DeleteFunc(listCheckoutRoots(p.environment), func(root string) bool { return !isUsableRoot(root) }) {
		directory, err := lockDirectory(filepath.Join(root, l.getDirectoryName(p.AttemptID)))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		defer directory.unlock()
		var workerCleanup sync.WaitGroup
		workerCleanup.Go(func() { p.cleanupWorker(ctx, directory.path, status) })
		isCheckRunning := status.ReviewScope != nil && !status.ReviewScope.Closed && !status.State.Ended()
		if !isCheckRunning {
			err = removeReviewDirectory(directory.path)
		}
		workerCleanup.Wait()
		if err := cmp.Or(ctx.Err(), err); err != nil || isCheckRunning {
			return err
		}
		checkout := directory.join(workerName)
		isRetained := linuxsec.Exists(directory.join(retentionFile)) || linuxsec.Exists(checkout)
		// The worker's copies of the user's files stay until gc, and so does what cannot be pruned.
		var hasCopies bool
		if status.WorkerScope.Closed {
			hasCopies, _ = isolation.Prune(checkout, isRetained)
		}
		if !isRetained && !hasCopies {
			return removeAttemptDirectory(directory.path)
		}
		for _, name := range launcherEntries {
			_ = linuxsec.RemoveAll(directory.join(name))
		}
		_ = os.Remove(directory.join("bin"))
	}
	return nil
}

// cleanupWorker removes the worker's checkout from the attempt's directory dir, or retains it if that could lose work.
func (p *performer) cleanupWorker(ctx context.Context, dir string, status *protocol.Status) {
	checkout := filepath.Join(dir, workerName)
	if linuxsec.Exists(filepath.Join(dir, retentionFile)) || !linuxsec.Exists(checkout) && !status.WorkerScope.Closed {
		return
	}
	unsaved := []string{"its processes may still run"}
	if status.WorkerScope.Closed {
		unsaved = listUnsavedWork(ctx, dir, p.environment, p.attempt, status)
	}
	if ctx.Err() != nil {
		return
	}
	if len(unsaved) == 0 {
		removeInspected(dir)
		_, _ = isolation.Prune(checkout, false) // cleanupCheckouts repeats it for what is left.
		return
	}
	// A file's name may hold a secret.
	unsaved = maskLines(p.newMasker(ctx), unsaved)
	if _, err := retain(dir, unsaved, func(objectDirectory string) string { return objectDirectory }); err != nil {
		p.recordNote(ctx, fmt.Sprintf("note: the retained checkout still borrows objects from your repository: %v", err))
	}
}

// removeInspected removes the worker's checkout and what is beside it. They are renamed first, so that
// the next runner does not take a half-removed checkout for unsaved work.
func removeInspected(dir string) {
	checkout, trash := filepath.Join(dir, workerName), filepath.Join(dir, trashDirectory)
	if os.MkdirAll(trash, 0o700) != nil {
		return
	}
	for i, name := range append(ListSiblings(checkout), ".") {
		_ = os.Rename(filepath.Join(checkout, name), filepath.Join(trash, strconv.Itoa(i)))
	}
	if !linuxsec.Exists(checkout) {
		_ = linuxsec.RemoveAll(workspace.GetAliasDirectory(checkout))
	}
	_ = linuxsec.RemoveAll(trash)
}

// listUnsavedWork describes what the attempt's directory dir holds and the authority lacks. The worker's scope must be
// closed. Whatever cannot be checked is listed too.
func listUnsavedWork(ctx context.Context, dir string, env []string, attempt *client.Attempt, status *protocol.Status) []string {
	if scope := status.WorkerScope; scope.Stage != protocol.StageReleased || scope.SetupFailed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout)
	defer cancel()
	unsaved, err := findUnsavedWork(ctx, dir, env, attempt, status)
	if err != nil {
		return []string{fmt.Sprintf("it could not be inspected: %.300s", err)}
	}
	return unsaved
}

func findUnsavedWork(ctx context.Context, dir string, env []string, attempt *client.Attempt, status *protocol.Status) (unsaved []string, err error) {
	checkout := filepath.Join(dir, workerName)
	siblings := ListSiblings(checkout)
	if !linuxsec.Exists(checkout) && len(siblings) == 0 {
		return nil, nil
	}
	work, err := listWork(ctx, env, workspace.WorkQuery{
		Checkout: checkout, Start: status.StartHead, Siblings: siblings, Snapshot: status.Snapshot,
		Saved: []string{string(cmp.Or(status.Head, status.StartHead)), string(cmp.Or(status.Snapshot, status.StartHead))},
	}, status.WorkerScope.IsSandboxed())
	if err != nil || len(work) == 0 {
		return nil, err
	}
	savedDigests, err := fetchSavedDigests(ctx, attempt)
	if err != nil {
		return nil, err
	}
	for _, item := range work {
		if !savedDigests[item.SHA256] {
			unsaved = append(unsaved, item.Description)
		}
	}
	// Such a path, as of a linked worktree, is where the worker saw it. The line comes first, since retain cuts the list.
	if policy, _ := isolation.LoadPolicy(checkout); policy != nil && slices.ContainsFunc(unsaved, func(line string) bool { return strings.Contains(line, `"../`) }) {
		unsaved = slices.Insert(unsaved, 0, "what the sandbox kept from outside the checkout is below "+policy.GetLayersDirectory())
	}
	return unsaved, nil
}

// listWork answers query. If the worker was sandboxed, so is git, which runs whatever the checkout's settings name.
func listWork(ctx context.Context, env []string, query workspace.WorkQuery, isSandboxed bool) (work []workspace.Work, err error) {
	if !isSandboxed {
		return query.ListWork(ctx, env)
	}
	// Only a person can have put these there.
	for _, sibling := range query.Siblings {
		work = append(work, workspace.Work{Description: workspace.Item{Kind: workspace.SiblingFile, Path: sibling}.String()})
	}
	if query.Policy, err = isolation.LoadPolicy(query.Checkout); err != nil {
		return nil, err
	}
	if query.Checkout, err = filepath.EvalSymlinks(query.Checkout); err != nil {
		return nil, err
	}
	query.Siblings = nil
	output, err := isolation.RunSlot(ctx, "inspect", query, []string{"PATH=" + subprocess.Getenv(env, "PATH"), "HOME=" + subprocess.Getenv(env, "HOME")})
	if err != nil {
		return nil, err
	}
	var found []workspace.Work
	err = protocol.DecodeDocument("list of work", output, &found)
	return append(work, found...), err
}

// trashDirectory holds what is being removed.
const trashDirectory = "ace-trash"

// launcherEntries are what the launcher makes in an attempt's directory, and no retained checkout needs.
var launcherEntries = []string{"bin/ace-assign", "bin/ace-mcp", programDirectory, trashDirectory, workerName + wrapperSuffix}

// retainedEntries are the other entries of an attempt's directory that are not the worker's.
var retainedEntries = []string{
	ownerFile, retentionFile, workerName, "bin", workspace.GetAliasDirectory(workerName), isolation.GetScratchDirectory(workerName), isolation.GetPolicyPath(workerName),
}

// ListSiblings returns what a local worker or its set-up put beside checkout, as paths from there.
func ListSiblings(checkout string) (paths []string) {
	dir := os.DirFS(filepath.Dir(checkout))
	names, _ := fs.Glob(dir, "*")
	programs, _ := fs.Glob(dir, "bin/*")
	for _, name := range append(names, programs...) {
		if !slices.Contains(launcherEntries, name) && !slices.Contains(retainedEntries, name) {
			paths = append(paths, "../"+name)
		}
	}
	return paths
}

// fetchSavedDigests returns those of the attempt's evidence and pieces, of which a worker usually leaves copies.
func fetchSavedDigests(ctx context.Context, attempt *client.Attempt) (map[protocol.Digest]bool, error) {
	saved := map[protocol.Digest]bool{}
	for evidence, err := range attempt.ListEvidence(ctx) {
		if err != nil {
			return nil, err
		}
		saved[evidence.SHA256] = true
		if evidence.Kind != protocol.ManifestEvidence {
			continue
		}
		var pieces []protocol.ManifestPiece
		_, data, err := attempt.FetchEvidence(ctx, evidence.EvidenceKey)
		if err := cmp.Or(err, json.Unmarshal(data, &pieces)); err != nil {
			return nil, err
		}
		for _, piece := range pieces {
			saved[piece.SHA256] = true
		}
	}
	return saved, nil
}
