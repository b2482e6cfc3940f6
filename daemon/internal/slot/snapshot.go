package slot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// These bound the steps of save, each of which keeps less than the one before, so that a checkout whose settings make
// git hang does not delay the proof. The first two start together, and all end within a slot's time to stop.
const (
	hiddenWorkTimeout = 18 * time.Second
	filesTimeout      = 30 * time.Second
	commitsTimeout    = 10 * time.Second
)

// maxUploadTries lets a snapshot survive a short lack of descriptors or space.
const maxUploadTries = 4

const snapshotRef = "refs/ace/snapshot"

// snapshotter saves the work in one checkout.
type snapshotter struct {
	protocol.Leftovers
	// repo is the checkout, and start is the commit that it began at.
	repo    subprocess.Repository
	start   protocol.Commit
	terms   protocol.Terms
	secrets secret.Policy
	// savedDigests has the contents that the authority holds as evidence or as pieces.
	savedDigests []protocol.Digest
	// isSlot is set if the checkout is removed whatever it holds.
	isSlot bool
	// scratchDirectories may hold temporary files, beside the temporary directory.
	scratchDirectories []string
	// upload sends bundle, which holds the commit head, to the authority.
	upload func(head protocol.Commit, bundle protocol.Source) error
	// omitted says what the snapshot leaves out, and why.
	omitted []string
}

// snapshotJob asks for the work of a worker that has ended to be saved, if the authority lacks any.
type snapshotJob struct {
	Leftovers    protocol.Leftovers
	Start        protocol.Commit
	Terms        protocol.Terms
	Secrets      []protocol.Secret
	SavedDigests []protocol.Digest
}

// newSnapshotter returns one for the checkout in directory, with no upload and no scratchDirectories.
func (job *snapshotJob) newSnapshotter(directory string, secrets secret.Set) *snapshotter {
	return &snapshotter{
		Leftovers: job.Leftovers, start: job.Start, terms: job.Terms, secrets: secret.Policy{Set: secrets}, savedDigests: job.SavedDigests,
		repo: subprocess.Repository{GitDir: filepath.Join(directory, ".git"), WorkTree: directory, Settings: []string{"core.fsmonitor="}, Env: []string{"HOME=" + os.Getenv("HOME")}},
	}
}

func (h *host) uploadSnapshot(head protocol.Commit, bundle protocol.Source) error {
	for tryCount := 1; ; tryCount++ {
		err := h.attempt.SaveSnapshot(h.abandoned, head, bundle)
		if !errors.Is(err, protocol.Busy) || tryCount == maxUploadTries {
			return err
		}
		time.Sleep(time.Second)
	}
}

// save returns text for the log about what was not saved.
func (s *snapshotter) save(ctx context.Context) string {
	var remark strings.Builder
	filesCtx, cancel := context.WithTimeout(ctx, filesTimeout)
	defer cancel()
	var err error
	if s.isSlot {
		hiddenWorkCtx, cancel := context.WithTimeout(ctx, hiddenWorkTimeout)
		defer cancel()
		if err = s.saveFiles(hiddenWorkCtx, false); err != nil {
			fmt.Fprintf(&remark, "\nace: the work outside the checkout's branch and tree could not be saved: %v\n", err)
		}
	}
	// Where the checkout can be retained, the snapshot has only its own tree.
	if !s.isSlot || err != nil {
		err = s.saveFiles(filesCtx, true)
	}
	if err != nil {
		if s.omitted = nil; s.saveCommits(ctx) == nil {
			err = fmt.Errorf("%w; only its commits are kept", err)
		}
		fmt.Fprintf(&remark, "\nace: the work that was not submitted could not be saved: %v\n", err)
	}
	const maxListed = 20
	for _, omission := range s.omitted[:min(len(s.omitted), maxListed)] {
		fmt.Fprintf(&remark, "\nace: the snapshot leaves out %s\n", omission)
	}
	if moreCount := len(s.omitted) - maxListed; moreCount > 0 {
		fmt.Fprintf(&remark, "ace: and %d more\n", moreCount)
	}
	return remark.String()
}

func (s *snapshotter) saveFiles(ctx context.Context, ownChangesOnly bool) error {
	inventory, err := workspace.Inspect(ctx, s.repo.WorkTree, workspace.Options{Start: s.start, Saved: []string{"HEAD", string(s.Have)}, OwnChangesOnly: ownChangesOnly})
	if err != nil {
		return err
	}
	inventory.Items = slices.DeleteFunc(inventory.Items, func(item workspace.Item) bool {
		return (item.Untracked || item.Kind == workspace.IgnoredFile) && slices.Contains(s.savedDigests, item.SHA256)
	})
	return s.saveInventory(ctx, inventory)
}

func (s *snapshotter) saveCommits(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commitsTimeout)
	defer cancel()
	head, err := s.repo.Run(ctx, nil, "rev-parse", "--verify", "HEAD^{commit}")
	if err != nil {
		return err
	}
	return s.saveInventory(ctx, workspace.Inventory{Head: protocol.Commit(strings.TrimSpace(string(head)))})
}

// saveInventory keeps the worker's commits. If the authority refuses them, because they left the base behind or hold
// what must not be stored, it keeps their outcome.
func (s *snapshotter) saveInventory(ctx context.Context, inventory workspace.Inventory) error {
	if inventory.Head = cmp.Or(inventory.Head, s.Have); len(inventory.Items) == 0 && inventory.Head == s.Have {
		return nil
	}
	if !s.isSlot {
		s.secrets.IsPublic = func(value []byte) bool { return s.repo.NewRunner().ContainsText(ctx, string(s.Base), value) }
	}
	err := s.send(ctx, inventory, false)
	if errors.Is(err, protocol.InvalidInput) && inventory.Head != s.Base {
		err = s.send(ctx, inventory, true)
	}
	return err
}

func (s *snapshotter) send(ctx context.Context, inventory workspace.Inventory, squash bool) error {
	s.omitted = nil
	directories := append([]string{os.TempDir()}, s.scratchDirectories...)
	scratchDir, err := os.MkdirTemp(selectMostFreeSpace(directories), "ace-snapshot-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratchDir)
	// The worker may have filled the checkout's disk, and a refused draft must not count as its work.
	repo := s.repo.With("GIT_OBJECT_DIRECTORY="+scratchDir, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+protocol.QuoteGitValue(filepath.Join(s.repo.GitDir, "objects")))
	head, err := newDraft(s, repo, scratchDir).commitInventory(ctx, inventory, squash)
	if err != nil || head == s.Base || head == s.Have {
		return err
	}
	bundle, err := linuxsec.UnnamedFile(selectMostFreeSpace(directories))
	if err != nil {
		return err
	}
	defer bundle.Close()
	// git bundle would need a ref, and so room in the checkout.
	headerBytes, err := fmt.Fprintf(bundle, "# v2 git bundle\n-%s\n%s %s\n\n", s.Base, head, snapshotRef)
	if err != nil {
		return err
	}
	revisions := strings.NewReader(fmt.Sprintf("%s\n^%s\n", head, s.Base))
	if err := repo.Pipe(ctx, revisions, bundle, "pack-objects", "--revs", "--thin", "--delta-base-offset", "--quiet", "--stdout"); err != nil {
		return err
	}
	source, err := protocol.FileSource(bundle)
	if err != nil {
		return err
	}
	if err := s.upload(head, source); err != nil || s.isSlot {
		return err
	}
	// The launcher compares the checkout with its snapshot, which no alias has. After a failure here, it retains the checkout.
	_, _ = s.repo.Run(ctx, io.NewSectionReader(bundle, int64(headerBytes), math.MaxInt64), "index-pack", "--stdin", "--fix-thin")
	return nil
}

// selectMostFreeSpace returns the writable directory with the most free space.
func selectMostFreeSpace(directories []string) string {
	getFreeBytes := func(directory string) uint64 {
		var stat unix.Statfs_t
		if unix.Access(directory, unix.W_OK|unix.X_OK) != nil || unix.Statfs(directory, &stat) != nil {
			return 0
		}
		return stat.Bavail * uint64(stat.Bsize)
	}
	return slices.MaxFunc(directories, func(a, b string) int { return cmp.Compare(getFreeBytes(a), getFreeBytes(b)) })
}
