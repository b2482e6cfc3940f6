package submission

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/internal/workercopy"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/protocol"
)

// workerKey has all that decides how a worker's program is resolved.
type workerKey struct {
	base                 protocol.Commit
	worktree, workdir    string
	name, firstArgument  string
	isRetry, isSandboxed bool
}

// resolvedWorker is a program in a form that works from the task's Workdir in a checkout.
type resolvedWorker struct {
	path string
	// pin and content are set if the program runs from a copy.
	pin     *protocol.FileRef
	content []byte
}

// resolveWorker finds the program that key names. A script in the user's working tree is never run there, because
// one that changes to its own directory would then work on their files.
func (s *Submitter) resolveWorker(ctx context.Context, key workerKey) (worker resolvedWorker, err error) {
	// A common mistake is "python3 worker.py" before worker.py is committed.
	if argument := key.firstArgument; filepath.IsLocal(argument) {
		checkoutPath := filepath.Join(key.workdir, argument)
		if info, err := os.Stat(filepath.Join(s.repo.Dir, argument)); err == nil && !info.IsDir() && s.readCommittedFile(ctx, key.base, checkoutPath) == nil {
			s.report("note: %s is not in the base commit, so the worker's checkout lacks it; commit it or give its absolute path", checkoutPath)
		}
	}
	path, err := exec.LookPath(key.name)
	if key.name == "ace-assign" {
		return resolvedWorker{path: key.name}, nil
	}
	if err == nil && !strings.Contains(key.name, "/") {
		s.reportHiddenCommand(ctx, key, path)
		return resolvedWorker{path: key.name}, nil
	}
	// The working tree may have lost a committed script since the attempt that is retried.
	if relative, isInside := prepare.Within(key.worktree, key.name); key.isRetry && errors.Is(err, fs.ErrNotExist) && isInside && s.isCommittedExecutable(ctx, key.base, relative) {
		return locateInCheckout(key.workdir, relative)
	}
	if err != nil {
		return worker, protocol.Invalid("the worker %s cannot be run: %v", key.name, input.Cause(errors.Unwrap(err))).
			WithNext("give the path of an executable file, such as ./worker.sh after chmod +x, or a command on PATH")
	}
	if start, _ := input.Head(path, 255); hasUnusableShebang(start) {
		return worker, protocol.Invalid("the script %s has a byte-order mark or CRLF line ends, so its #! line cannot work", key.name).
			WithNext("save it as UTF-8 with LF line ends and no mark")
	}
	if worker.path, err = input.Locate(path); err != nil {
		return worker, err
	}
	relative, isInside := prepare.Within(key.worktree, worker.path)
	switch {
	case !isInside:
		return worker, nil
	case !s.isIgnored(ctx, key.worktree, relative):
	case !key.isSandboxed:
		return worker, nil
	case workspace.IsIncluded(ctx, s.repo.In(key.worktree), relative):
		return locateInCheckout(key.workdir, relative)
	default:
		s.report("note: the sandbox hides your ignored files, so the worker is a copy of %s alone; if it needs others, list them and it in .worktreeinclude", relative)
	}
	if worker.content, err = input.Read("worker", worker.path, workercopy.MaxBytes); err != nil {
		return worker, err
	}
	if s.isCommittedExecutable(ctx, key.base, relative) && bytes.Equal(s.readCommittedFile(ctx, key.base, relative), worker.content) {
		return locateInCheckout(key.workdir, relative)
	}
	worker.pin = new(protocol.NewFileRef(worker.path, worker.content))
	return worker, nil
}

// reportHiddenCommand adds a note if PATH leads to an ignored file at path, as it does in an activated virtual environment.
func (s *Submitter) reportHiddenCommand(ctx context.Context, key workerKey, path string) {
	path, _ = input.Locate(path)
	relative, isInside := prepare.Within(key.worktree, path)
	if key.isSandboxed && isInside && s.isIgnored(ctx, key.worktree, relative) && !workspace.IsIncluded(ctx, s.repo.In(key.worktree), relative) {
		s.report("note: the worker %s is your ignored file %s, which the sandbox hides; list its directory in .worktreeinclude, or create it with --setup", key.name, relative)
	}
}

// locateInCheckout returns the worker for a committed program. Both paths start at the top of the repository.
func locateInCheckout(workdir, program string) (resolvedWorker, error) {
	relative, err := filepath.Rel(filepath.Clean(workdir), program)
	return resolvedWorker{path: "./" + relative}, err
}

func hasUnusableShebang(start []byte) bool {
	firstLine, _, _ := bytes.Cut(start, []byte("\n"))
	return bytes.HasPrefix(start, []byte("\xef\xbb\xbf#!")) || bytes.HasPrefix(start, []byte("#!")) && bytes.HasSuffix(firstLine, []byte("\r"))
}

// isIgnored is true of an installed tool, such as one in a virtual environment, which needs the files beside it.
func (s *Submitter) isIgnored(ctx context.Context, worktree, path string) bool {
	_, err := s.repo.In(worktree).Text(ctx, "check-ignore", "--quiet", "--", "./"+path)
	return err == nil
}

func (s *Submitter) isCommittedExecutable(ctx context.Context, base protocol.Commit, path string) bool {
	entry, _ := s.repo.Text(ctx, "--literal-pathspecs", "ls-tree", "--full-tree", string(base), "--", path)
	return strings.HasPrefix(entry, "100755 ")
}

// readCommittedFile returns a file of base, or nil if that has none at path.
func (s *Submitter) readCommittedFile(ctx context.Context, base protocol.Commit, path string) []byte {
	content := bytes.NewBuffer([]byte{})
	if s.repo.Run(ctx, nil, content, "cat-file", "blob", string(base)+":"+path) != nil {
		return nil
	}
	return content.Bytes()
}
