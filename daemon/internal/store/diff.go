package store

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// pipeDiff writes the difference between two commits to output. A file of more than 8 MiB counts as binary.
func (s *Store) pipeDiff(ctx context.Context, output io.Writer, base, head protocol.Commit, options ...string) error {
	repo := s.repo
	repo.Settings = []string{"core.bigFileThreshold=8m", "core.quotePath=false"}
	return repo.Pipe(ctx, nil, output, append(append([]string{"diff-tree", "-r", "--find-renames", "--ignore-submodules=none"}, options...), string(base), string(head))...)
}

// MeasureDiff returns the size of the change from base to head.
func (s *Store) MeasureDiff(ctx context.Context, base, head protocol.Commit) (size protocol.DiffSize, err error) {
	var output strings.Builder
	if err := s.pipeDiff(ctx, &output, base, head, "--shortstat"); err != nil || output.Len() == 0 {
		return size, err
	}
	counts := map[string]*int{"fil": &size.FileCount, "ins": &size.Insertions, "del": &size.Deletions}
	for clause := range strings.SplitSeq(output.String(), ",") { // 2 files changed, 3 insertions(+), 1 deletion(-)
		var count int
		var noun string
		if _, err := fmt.Sscanf(strings.TrimSpace(clause), "%d %3s", &count, &noun); err != nil || counts[noun] == nil {
			return size, fmt.Errorf("parse the output %.200q of git diff-tree --shortstat", output.String())
		}
		*counts[noun] = count
	}
	return size, nil
}

// Patch is as much of a change as fits in a limit.
type Patch struct {
	// Text has the whole diff of some files. Omitted has the "diff --git" line of each other one, which is too large or binary.
	Text    []byte
	Omitted []string
}

// ReadPatch returns the change from base to head. Text has at most maxBytes, and no file takes more than half of that.
func (s *Store) ReadPatch(ctx context.Context, base, head protocol.Commit, maxBytes int) (patch Patch, err error) {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(s.pipeDiff(ctx, writer, base, head, "--patch")) }()
	var header string
	fileStart, isOmitted := 0, false
	for lines, isLineStart := bufio.NewReaderSize(reader, 16<<10), true; ; {
		line, err := lines.ReadSlice('\n')
		if isLineStart && bytes.HasPrefix(line, []byte("diff --git ")) {
			header, fileStart, isOmitted = strings.TrimSpace(string(line)), len(patch.Text), false
		}
		if size := len(patch.Text) + len(line); !isOmitted && (size > maxBytes || size-fileStart > maxBytes/2 || isLineStart && bytes.HasPrefix(line, []byte("Binary files "))) {
			patch.Text, patch.Omitted, isOmitted = patch.Text[:fileStart], append(patch.Omitted, header), true
		} else if !isOmitted {
			patch.Text = append(patch.Text, line...)
		}
		if isLineStart = err == nil; errors.Is(err, io.EOF) {
			return patch, nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return patch, err
		}
	}
}
