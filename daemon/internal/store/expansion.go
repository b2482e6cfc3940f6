package store

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/ace-authority/ace/protocol"
)

func newExpansionError(format string, limit int64) error {
	return protocol.Invalid("the bundle expands to "+format, limit).WithNext("leave generated and very large files out of the commits")
}

// checkExpansion enforces the object count and size limits on pack in constant memory, before git allocates the sizes
// that pack declares.
func checkExpansion(pack *bufio.Reader) error {
	scanner := packfile.NewScanner(pack)
	_, objectCount, err := scanner.Header()
	if err != nil {
		return newBundleError(err.Error())
	}
	if objectCount > protocol.MaxObjects {
		return newExpansionError("more than %d objects", protocol.MaxObjects)
	}
	var totalBytes uint64
	addSize := func(size uint64) error {
		if size > protocol.MaxObjectBytes {
			return newExpansionError("an object of more than %d bytes", protocol.MaxObjectBytes)
		}
		if totalBytes += size; totalBytes > protocol.MaxExpandedBytes {
			return newExpansionError("more than %d bytes", protocol.MaxExpandedBytes)
		}
		return nil
	}
	for range objectCount {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return newBundleError(err.Error())
		}
		if err := addSize(uint64(header.Length)); err != nil {
			return err
		}
		content := &prefixWriter{remaining: header.Length}
		if _, _, err := scanner.NextObject(content); err != nil {
			return newBundleError(err.Error())
		}
		if !header.Type.IsDelta() {
			continue
		}
		// A delta starts with the size of its base, and then that of its result.
		sizes := bytes.NewReader(content.prefix)
		_, baseErr := binary.ReadUvarint(sizes)
		result, err := binary.ReadUvarint(sizes)
		if err := errors.Join(baseErr, err); err != nil {
			return newBundleError("a delta is malformed")
		}
		if err := addSize(result); err != nil {
			return err
		}
	}
	return nil
}

// prefixWriter retains the first bytes of an object, and fails if the object exceeds its declared size.
type prefixWriter struct {
	prefix    []byte
	remaining int64
}

func (w *prefixWriter) Write(p []byte) (int, error) {
	if w.remaining -= int64(len(p)); w.remaining < 0 {
		return 0, errors.New("an object is larger than it declares")
	}
	w.prefix = append(w.prefix, p[:min(len(p), 2*binary.MaxVarintLen64-len(w.prefix))]...)
	return len(p), nil
}

// checkTree refuses a commit that is too large, or whose tree expands to too many or too long paths, as repeated subtrees can.
func (q *quarantine) checkTree(ctx context.Context, head protocol.Commit) error {
	output, err := q.Run(ctx, nil, "cat-file", "-s", string(head))
	if size, _ := strconv.Atoi(string(bytes.TrimSpace(output))); err == nil && size > protocol.MaxCommitBytes {
		err = protocol.Invalid("commit %s has %d bytes, and the limit is %d", head.Short(), size, protocol.MaxCommitBytes).WithNext("shorten its message")
	}
	if err != nil {
		return err
	}
	paths := new(pathLimitWriter)
	err = q.Pipe(ctx, nil, paths, "ls-tree", "-r", "-t", "-z", "--name-only", string(head))
	return cmp.Or(paths.err, err)
}

// pathLimitWriter fails once the NUL-terminated paths that it receives exceed a limit.
type pathLimitWriter struct {
	pathCount, pathBytes, totalBytes int
	err                              error
}

func (w *pathLimitWriter) Write(p []byte) (int, error) {
	for _, character := range p {
		if w.pathBytes++; character == 0 {
			w.pathCount, w.pathBytes = w.pathCount+1, 0
		} else if w.pathBytes > protocol.MaxTreePathBytes {
			w.err = newExpansionError("a path of more than %d bytes", protocol.MaxTreePathBytes)
			return 0, w.err
		}
	}
	switch w.totalBytes += len(p); {
	case w.pathCount > protocol.MaxTreeEntries:
		w.err = newExpansionError("more than %d paths", protocol.MaxTreeEntries)
	case w.totalBytes > protocol.MaxTreeListBytes:
		w.err = newExpansionError("paths of more than %d bytes together", protocol.MaxTreeListBytes)
	}
	return len(p), w.err
}
