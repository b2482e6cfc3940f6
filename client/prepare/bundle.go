package prepare

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/protocol"
)

const preparedRef = "refs/heads/prepared"

// maxPendingBytes bounds the pieces that a bundler holds in memory, apart from those of the last assignment.
const maxPendingBytes = 16 << 20

// bundler commits the manifests and pieces of several assignments with one fast-import, and then bundles each commit.
// fast-import takes bytes as they are, so no attribute or filter can change one.
type bundler struct {
	commands bytes.Buffer
	pending  []*Prepared
}

// add queues prepared, whose Bundle and Document the next flush sets.
func (b *bundler) add(prepared *Prepared, manifest *protocol.Manifest, files []File) {
	fmt.Fprintf(&b.commands, "reset %[1]s\ncommit %[1]s\nmark :1\ncommitter ACE <ace@ace.invalid> 0 +0000\ndata 9\nPrepared\n", preparedRef)
	addFile := func(path string, content []byte) {
		fmt.Fprintf(&b.commands, "M 100644 inline %s\ndata %d\n%s\n", path, len(content), content)
	}
	document := manifest.Encode()
	addFile(protocol.ManifestFile, document)
	for i, piece := range manifest.Pieces {
		addFile(protocol.PiecesDir+"/"+string(piece.ID), files[i].Content)
	}
	b.commands.WriteString("\nget-mark :1\nls :1 \"\"\n")
	prepared.Definition.PreparedWork.Manifest = protocol.NewFileRef(protocol.ManifestFile, document)
	b.pending = append(b.pending, prepared)
}

func (b *bundler) isFull() bool { return b.commands.Len() >= maxPendingBytes }

// flush completes the pending assignments.
func (b *bundler) flush(ctx context.Context) error {
	pending := b.pending
	if b.pending = nil; len(pending) == 0 {
		return nil
	}
	dir, err := os.MkdirTemp("", "ace-prepare-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	scratch, err := git.Scratch(ctx, dir)
	if err != nil {
		return err
	}
	var ids strings.Builder
	if err := scratch.Run(ctx, &b.commands, &ids, "-c", "fastimport.unpackLimit=0", "-c", "core.fsync=none", "-c", "core.compression=1", "fast-import", "--quiet", "--depth=0"); err != nil {
		return err
	}
	const fieldCount = 4 // COMMIT, then MODE "tree" TREE
	fields := strings.Fields(ids.String())
	if len(fields) != fieldCount*len(pending) {
		return fmt.Errorf("git fast-import answered %.200q", ids.String())
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, prepared := range pending {
		work := &prepared.Definition.PreparedWork
		work.Head, work.Tree = protocol.Commit(fields[fieldCount*i]), protocol.Commit(fields[fieldCount*i+3])
		prepared.Document = prepared.Definition.Encode()
		group.Go(func() (err error) {
			prepared.Bundle, err = createBundle(groupCtx, scratch, work.Head)
			return err
		})
	}
	return group.Wait()
}

// createBundle returns the bytes that git bundle create writes if preparedRef is at head, with one process instead of two.
func createBundle(ctx context.Context, scratch git.Git, head protocol.Commit) ([]byte, error) {
	bundle := bytes.NewBufferString("# v2 git bundle\n" + string(head) + " " + preparedRef + "\n\n")
	// With no search for deltas there is nothing that depends on timing.
	if err := scratch.Run(ctx, strings.NewReader(string(head)+"\n"), bundle, "pack-objects", "--window=0", "--revs", "--stdout", "--quiet"); err != nil {
		return nil, err
	}
	if bundle.Len() > protocol.MaxPreparedBundleBytes {
		return nil, protocol.Invalid("the context packs to %d bytes, over the limit of %d", bundle.Len(), protocol.MaxPreparedBundleBytes).WithNext("omit files with --exclude GLOB")
	}
	return bundle.Bytes(), nil
}
