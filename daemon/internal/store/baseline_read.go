package store

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ace-authority/ace/daemon/internal/checkinput"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// listEntries returns the Base and Changes of a checkinput.Request.
func (s *Store) listEntries(ctx context.Context, base, head protocol.Commit) (entries, changes map[string]checkinput.Entry, _ error) {
	entries, changes = map[string]checkinput.Entry{}, map[string]checkinput.Entry{}
	var group errgroup.Group
	group.Go(func() error {
		// An unchanged symbolic link anywhere in the base can make a changed file an input.
		output, err := s.repo.Run(ctx, nil, "ls-tree", "-r", "-t", "-z", string(base))
		if err != nil {
			return err
		}
		for _, line := range splitNames(output) {
			header, path, _ := strings.Cut(line, "\t")
			fields := strings.Fields(header) // MODE TYPE ID
			entries[path] = checkinput.Entry{Mode: fields[0], ID: fields[2]}
		}
		return nil
	})
	group.Go(func() error {
		output, err := s.repo.Run(ctx, nil, "diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none", string(base), string(head))
		if err != nil {
			return err
		}
		for change := range slices.Chunk(splitNames(output), 2) {
			changes[change[1]] = checkinput.Entry{}
			if fields := strings.Fields(change[0]); fields[4] != "D" { // :MODE MODE ID ID STATUS
				changes[change[1]] = checkinput.Entry{Mode: fields[1], ID: fields[3]}
			}
		}
		return nil
	})
	return entries, changes, group.Wait()
}

// objectReader reads objects one at a time from a single git process.
type objectReader struct {
	requests  io.Writer
	responses *bufio.Reader
	// close ends the process.
	close func()
	// oversized has the size of each object that a read has refused, so that a later read does not transfer and discard it again.
	oversized map[string]int
	// err is the first failure. Every later read fails too.
	err error
}

func startObjectReader(ctx context.Context, repo subprocess.Repository) *objectReader {
	// With a file as its standard input, the call of git returns as soon as git exits.
	stdin, requests, err := os.Pipe()
	if err != nil {
		return &objectReader{close: func() {}, err: err}
	}
	responses, stdout := io.Pipe()
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		stdout.CloseWithError(repo.Pipe(ctx, stdin, stdout, "cat-file", "--batch"))
	}()
	return &objectReader{requests: requests, responses: bufio.NewReader(responses), oversized: map[string]int{}, close: func() {
		_, _ = requests.Close(), responses.Close()
		<-exited
		_ = stdin.Close()
	}}
}

// ReadBlob implements checkinput.BlobReader.
func (r *objectReader) ReadBlob(id string, maxBytes int) ([]byte, bool) {
	return r.readObject(id, maxBytes)
}

func (r *objectReader) readObject(name string, maxBytes int) ([]byte, bool) {
	if r.err != nil || r.oversized[name] > maxBytes {
		return nil, false
	}
	_, writeErr := io.WriteString(r.requests, name+"\n")
	header, err := r.responses.ReadString('\n')
	if r.err = cmp.Or(err, writeErr); r.err != nil {
		return nil, false
	}
	var id, kind string
	var size int
	if _, err := fmt.Sscan(header, &id, &kind, &size); err != nil {
		r.err = fmt.Errorf("git cat-file returned the header %q, expected ID TYPE SIZE", strings.TrimSpace(header))
		return nil, false
	}
	if size > maxBytes {
		r.oversized[name] = size
		_, r.err = r.responses.Discard(size + 1)
		return nil, false
	}
	content := make([]byte, size+1)
	_, r.err = io.ReadFull(r.responses, content)
	return content[:size], r.err == nil
}
