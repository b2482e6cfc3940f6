package bed

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// recipe is a script in recipes/ that fills its working directory. It finds the
// embedded files under $SOURCES, and may leave temporary files in $TMPDIR.
type recipe struct {
	name  string
	args  []string
	reads []string // patterns of the other embedded files that it uses
}

func (r recipe) script() string { return "recipes/" + r.name + ".sh" }

// key changes whenever the recipe's result might. An earlier recipe's directory
// is an argument and has its key in its name, so a change carries through.
func (r recipe) key(files fs.FS) (string, error) {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q", r.args)
	for _, pattern := range append([]string{r.script()}, r.reads...) {
		names, err := fs.Glob(files, pattern)
		if err != nil {
			return "", err
		}
		for _, name := range names {
			content, err := fs.ReadFile(files, name)
			if err != nil {
				return "", err
			}
			fmt.Fprintf(sum, "%q%q", name, content)
		}
	}
	return fmt.Sprintf("%s-%x", r.name, sum.Sum(nil)[:8]), nil
}

// cached returns the directory that holds r's result, building it if need be.
// The directory appears by a rename, so it is complete if it exists.
func cached(ctx context.Context, r recipe) (string, error) {
	userCache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a place to keep the beds: %w; set XDG_CACHE_HOME", err)
	}
	key, err := r.key(sources)
	if err != nil {
		return "", err
	}
	cache := filepath.Join(userCache, "ace-testbed")
	result := filepath.Join(cache, key)
	if exists(result) {
		return result, nil
	}
	// Private, because the guests hold set-uid programs that nobody updates.
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	held, err := lock(ctx, cache)
	if err != nil {
		return "", fmt.Errorf("wait for another build in %s: %w", cache, err)
	}
	defer held.Close()
	if exists(result) {
		return result, nil
	}
	return result, r.run(ctx, filepath.Join(cache, "building"), result)
}

func (r recipe) run(ctx context.Context, scratch, result string) error {
	// A build that was killed may have left its files here.
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	work, tmp, copied := filepath.Join(scratch, "work"), filepath.Join(scratch, "tmp"), filepath.Join(scratch, "sources")
	for _, dir := range []string{work, tmp} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	if err := os.CopyFS(copied, sources); err != nil {
		return err
	}
	// In namespaces of its own, the recipe's mounts and processes end with it.
	const prelude = `umask 022 && mount -t proc proc /proc && exec bash -euo pipefail "$0" "$@"`
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", prelude, filepath.Join(copied, r.script())}, r.args...)...)
	cmd.Dir = work
	cmd.Env = append(cmd.Environ(), "SOURCES="+copied, "TMPDIR="+tmp, "LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	runtime.LockOSThread() // Pdeathsig follows the thread that forked.
	defer runtime.UnlockOSThread()
	log, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return fmt.Errorf("build the bed with %s: %w", r.script(), context.Cause(ctx))
	}
	if err != nil {
		return fmt.Errorf("build the bed with %s: %w; check that apt-get update works. It printed:\n%s", r.script(), err, lastPart(log))
	}
	return os.Rename(work, result)
}

// lock waits for an exclusive lock on dir, which lasts until the file is closed.
func lock(ctx context.Context, dir string) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	locked, abandoned := make(chan error), make(chan struct{})
	go func() {
		select {
		case locked <- unix.Flock(int(file.Fd()), unix.LOCK_EX):
		case <-abandoned:
			// flock cannot be interrupted, so give the lock up when it comes.
			file.Close()
		}
	}()
	select {
	case err := <-locked:
		if err != nil {
			file.Close()
			return nil, err
		}
		return file, nil
	case <-ctx.Done():
		close(abandoned)
		return nil, context.Cause(ctx)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
