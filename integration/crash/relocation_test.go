package crash

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// startTwoTasks returns the worker of the task "first". The task "second" is queued behind it.
// The worker is a script in the working tree, and each checkout gets the ignored file origin.txt.
func (f *fixture) startTwoTasks() *sandbox.Puppet {
	f.Shell(`echo origin.txt | tee .gitignore >.worktreeinclude; echo original >origin.txt
		printf '#!/bin/sh\nexec puppet\n' >start.sh; chmod +x start.sh; git add -A; git commit -qm 'Include origin.txt'`)
	f.writeTask("first")
	f.Output("ace-assign", "run", "--detach", "--task", f.writeTask("second"), "--jobs", "1", "--writable", f.Shared,
		"--review", reviewPrelude+"true", "--notify", `touch notified; `+notifyCommand, "--", "./start.sh")
	return f.Meet()
}

// switchRepository makes the fixture's commands and its client use the repository at path.
func (f *fixture) switchRepository(path string) {
	f.Client.Close()
	f.Repo, f.Layout.GitDir = path, filepath.Join(path, ".git")
	var err error
	f.Client, err = client.Local(f.Layout.GitDir, func() (string, error) { return sandbox.Daemon, nil })
	f.Check(err)
}

// completeWorker requires that the worker's checkout has origin.txt from the named repository, and has it succeed.
func (f *fixture) completeWorker(worker *sandbox.Puppet, expectedOrigin string) {
	f.T.Helper()
	if origin := strings.TrimSpace(worker.Output("cat", "origin.txt")); origin != expectedOrigin {
		f.T.Errorf("the checkout has the file of the repository %q, expected %q", origin, expectedOrigin)
	}
	worker.Output("sh", "-c", workerPrelude+"exec ./worker.sh")
	worker.Exit(0)
}

// watchAccess starts to watch the directories below roots, less any called skippedName.
// The function that it returns lists the paths that have been opened or changed since.
func (f *fixture) watchAccess(skippedName string, roots ...string) (listAccessedPaths func() []string) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	f.Check(err)
	f.T.Cleanup(func() { _ = unix.Close(fd) })
	var directories []string
	for _, root := range roots {
		f.Check(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == skippedName {
				return fs.SkipDir
			}
			if err == nil && entry.IsDir() {
				directories = append(directories, path)
			}
			return err
		}))
	}
	watched := map[uint32]string{}
	for _, directory := range directories {
		descriptor, err := unix.InotifyAddWatch(fd, directory, unix.IN_ALL_EVENTS)
		f.Check(err)
		watched[uint32(descriptor)] = directory
	}
	return func() (paths []string) {
		events := make([]byte, 1<<16)
		size, err := unix.Read(fd, events)
		if errors.Is(err, unix.EAGAIN) {
			return nil
		}
		f.Check(err)
		// An event has a descriptor, a mask, a cookie and the length of the name that follows, in 4 bytes each.
		for events = events[:size]; len(events) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			paths = append(paths, filepath.Join(watched[binary.NativeEndian.Uint32(events)], unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end])))
			events = events[end:]
		}
		return paths
	}
}

func TestACopiedRepositoryNeverActsOnItsOriginal(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	originalWorker, originalPath, copyPath := f.startTwoTasks(), f.Repo, filepath.Join(f.Root, "copy")
	_, err := f.Client.AwaitTask(f.Context, protocol.GetTaskID(originalWorker.Attempt), func(task *protocol.Task) bool { return task.WaitingFor == protocol.WaitDelivery })
	f.Check(err)
	recordCount := f.Authority().Records
	f.Shell(`cp -a . ../copy; echo copy >../copy/origin.txt`)
	// The original's own daemon writes its index and its journal in the background.
	listAccessedPaths := f.watchAccess("ace", originalPath, f.Layout.Store(), filepath.Dir(originalWorker.Dir))

	f.switchRepository(copyPath)
	f.Output("ace-assign", "queue", "resume")
	f.Run("ace-assign", "terminate", "first")
	f.completeWorker(f.Meet(), "copy")
	f.Output("ace-assign", "wait", "second")
	f.Output("ace-assign", "queue", "wait")
	f.Output("ace-assign", "gc")
	if f.verifyState(); !linuxsec.Exists(filepath.Join(copyPath, "notified")) {
		t.Error("no notification command ran in the copy")
	}
	// gc reads each checkout's file owner, to find out which repository it belongs to.
	ownerPath := filepath.Join(filepath.Dir(originalWorker.Dir), "owner")
	if paths := slices.DeleteFunc(listAccessedPaths(), func(path string) bool { return path == ownerPath }); len(paths) > 0 {
		t.Errorf("the copy accessed %q", paths)
	}

	f.switchRepository(originalPath)
	if count := f.Authority().Records; count != recordCount {
		t.Errorf("the original has %d records, expected %d", count, recordCount)
	}
	f.drainEvents()
	f.notifications, f.startCounts = nil, map[string]int{}
	f.completeWorker(originalWorker, "original")
	f.completeWorker(f.Meet(), "original")
	f.requireOutcomes(map[string]expectation{"first": succeededOnce, "second": succeededOnce})
}

func TestQueuedTasksGoOnInARenamedRepository(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	worker, oldPath, newPath := f.startTwoTasks(), f.Repo, filepath.Join(f.Root, "renamed")
	worker.Output("sh", "-c", "echo unsaved >draft.txt")
	processes := f.pinDaemonAndRunner()
	f.Check(os.Rename(oldPath, newPath))
	for _, process := range processes {
		f.Check(process.Wait(f.Context))
	}

	f.switchRepository(newPath)
	f.Output("ace-assign", "queue", "resume")
	f.completeWorker(f.Meet(), "original")
	f.Output("ace-assign", "wait", "second")
	// The running worker's slot host has lost its socket, and stopped the worker. The end of its pid namespace proves that.
	f.Run("ace-assign", "wait", "first")
	status, err := f.Client.Attempt(worker.Attempt).GetStatus(f.Context)
	if f.Check(err); status.Outcome != (protocol.Outcome{State: protocol.Failed, Cause: protocol.HostLost}) || !f.hasEndedNamespace(status) {
		t.Errorf("the status is %+v, expected a failure by %s with the proof %s", status, protocol.HostLost, protocol.ProofNamespaceEnded)
	}
	f.Output("ace-assign", "queue", "wait")
	f.Output("ace-assign", "gc")
	f.verifyState()
	for path, isExpected := range map[string]bool{oldPath: false, filepath.Join(newPath, "notified"): true, filepath.Join(worker.Dir, "draft.txt"): true} {
		if linuxsec.Exists(path) != isExpected {
			t.Errorf("the existence of %s is %t, expected %t", path, !isExpected, isExpected)
		}
	}
}

// pinDaemonAndRunner returns the two processes that serve the repository.
func (f *fixture) pinDaemonAndRunner() (processes []*linuxsec.Process) {
	descendants, err := linuxsec.Descendants(os.Getpid())
	f.Check(err)
	for _, identity := range descendants {
		if args, _ := linuxsec.CommandLine(identity.PID); len(args) > 2 && args[1] == "--local" && args[2] == f.Layout.GitDir {
			process, err := linuxsec.Adopt(identity)
			f.Check(err)
			f.T.Cleanup(func() { process.Close() })
			processes = append(processes, process)
		}
	}
	if len(processes) != 2 {
		f.T.Fatalf("%d processes serve %s, expected a daemon and a runner", len(processes), f.Layout.GitDir)
	}
	return processes
}
