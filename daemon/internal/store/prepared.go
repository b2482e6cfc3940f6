package store

import (
	"bytes"
	"context"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// treeFile is a regular file in a prepared bundle.
type treeFile struct {
	id   string
	size int64
}

// ReadPrepared returns the manifest that work pins and, in its order, the
// content of every piece. It lists all the pieces that could not be delivered.
func (s *Store) ReadPrepared(ctx context.Context, work protocol.PreparedWork, bundle Bundle) (*protocol.Manifest, [][]byte, error) {
	q, err := s.unbundle(ctx, bundle, work.Head, false)
	if err != nil {
		return nil, nil, err
	}
	defer q.remove()
	files, err := q.listTree(ctx, work.Tree)
	if err != nil {
		return nil, nil, err
	}
	manifestFile, found := files[protocol.ManifestFile]
	if !found || manifestFile.size > protocol.MaxManifestBytes {
		return nil, nil, protocol.Invalid("the prepared bundle needs a %s of at most %d bytes", protocol.ManifestFile, protocol.MaxManifestBytes)
	}
	// One process reads the commit, the manifest and every file that is small enough to be a piece.
	ids := []string{string(work.Head), manifestFile.id}
	for name, file := range files {
		if name != protocol.ManifestFile && file.size <= protocol.MaxPieceEnvelopeBytes {
			ids = append(ids, file.id)
		}
	}
	objects, err := q.readObjects(ctx, ids)
	if err != nil {
		return nil, nil, err
	}
	if !bytes.HasPrefix(objects[string(work.Head)], []byte("tree "+work.Tree+"\n")) || !work.Manifest.Matches(objects[manifestFile.id]) {
		return nil, nil, protocol.Invalid("the bundle's tree or manifest is not the one that the definition pins").WithNext("prepare both again")
	}
	manifest, err := protocol.ParseManifest(objects[manifestFile.id])
	if err != nil {
		return nil, nil, err
	}
	contents := make([][]byte, len(manifest.Pieces))
	var faults []string
	for i, piece := range manifest.Pieces {
		file, found := files[protocol.PiecesDir+"/"+string(piece.ID)]
		contents[i] = objects[file.id]
		switch fault := protocol.PieceFault(piece, contents[i]); {
		case !found:
			faults = append(faults, piece.Path+": not in the bundle")
		case file.size > protocol.MaxPieceEnvelopeBytes:
			faults = append(faults, protocol.OversizeFault(piece.Path, file.size))
		case fault != "":
			faults = append(faults, fault)
		}
	}
	return manifest, contents, protocol.RefusePieces(faults)
}

func (q *quarantine) listTree(ctx context.Context, tree protocol.Commit) (map[string]treeFile, error) {
	// The listing has two levels and no recursion, so repeated subtrees cannot make it grow exponentially.
	listing, err := q.Run(ctx, nil, "ls-tree", "-l", "-z", string(tree), "--", protocol.ManifestFile, protocol.PiecesDir+"/")
	if err != nil {
		return nil, classifyBundleError(err)
	}
	files := map[string]treeFile{}
	for entry := range strings.SplitSeq(string(listing), "\x00") {
		meta, name, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(meta); len(fields) == 4 && strings.HasPrefix(fields[0], "100") {
			size, _ := strconv.ParseInt(fields[3], 10, 64)
			files[name] = treeFile{fields[2], size}
		}
	}
	if len(files) > protocol.MaxPieces+1 {
		return nil, protocol.Invalid("the prepared bundle has more than %d pieces", protocol.MaxPieces).WithNext("give less context")
	}
	return files, nil
}

// readObjects returns the content of each of ids that exists.
func (q *quarantine) readObjects(ctx context.Context, ids []string) (map[string][]byte, error) {
	output, err := q.Run(ctx, strings.NewReader(strings.Join(ids, "\n")+"\n"), "cat-file", "--batch", "--buffer")
	if err != nil {
		return nil, classifyBundleError(err)
	}
	objects := make(map[string][]byte, len(ids))
	for len(output) > 0 {
		header, rest, _ := bytes.Cut(output, []byte("\n"))
		output = rest
		if fields := strings.Fields(string(header)); len(fields) == 3 {
			size, _ := strconv.Atoi(fields[2])
			objects[fields[0]], output = rest[:size], rest[size+1:]
		}
	}
	return objects, nil
}
