package journal

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ace-authority/ace/linuxsec/subprocess"
)

const (
	// A geometric repack leaves about log2(objects) packs, well under this.
	repackThreshold = 32
	repackNiceness  = 10
	// After a failure, git is not run again for this long.
	repackBackOff = time.Minute
	// Close cancels a repack, but waits this long at twice the threshold, so
	// that a series of short-lived writers cannot pile up packs.
	repackGrace = 2 * time.Second
	// A temporary file of git's that nobody has written for this long is dead.
	abandonedAfter = time.Hour
)

// repacker is the latest background repack. It is guarded by publishing.
type repacker struct {
	cancel context.CancelFunc
	done   chan struct{}
	// notBefore belongs to the repack until done is closed.
	notBefore time.Time
}

func (r *repacker) running() bool {
	select {
	case <-r.done:
		return false
	default:
		return r.done != nil
	}
}

func (j *Journal) repackIfCrowded() {
	r := &j.repacker
	if j.store.Packs() <= repackThreshold || r.running() || time.Now().Before(r.notBefore) {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel, r.done = cancel, make(chan struct{})
	go func() {
		defer close(r.done)
		defer cancel()
		if err := j.mergePacks(ctx); err != nil && ctx.Err() == nil {
			r.notBefore = time.Now().Add(repackBackOff)
			j.report(fmt.Errorf("repack %s: %w; writes go on, but check that git is installed and the disk has room", j.repo, err))
		}
	}()
}

// mergePacks repeats while that helps, since packs arrive during a long repack.
func (j *Journal) mergePacks(ctx context.Context) error {
	for {
		before := j.store.Packs()
		j.repo.removeTemporaryFiles(abandonedAfter)
		if err := CheckRepackSpace(string(j.repo)); err != nil {
			return err
		}
		if err := j.repo.repack(ctx, "--geometric=2"); err != nil {
			return err
		}
		if _, err := j.store.Refresh(); err != nil {
			return err
		}
		if after := j.store.Packs(); after <= repackThreshold || after == before {
			return nil
		}
	}
}

func (j *Journal) stopRepacking() {
	r := &j.repacker
	if !r.running() {
		return
	}
	if j.store.Packs() > 2*repackThreshold {
		defer time.AfterFunc(repackGrace, r.cancel).Stop()
	} else {
		r.cancel()
	}
	<-r.done
}

// repack copies entries as they are: a search for deltas would take the processor from the writer.
func (r repository) repack(ctx context.Context, which string) error {
	return r.git(ctx, nil, "repack", which, "-d", "-n", "--quiet", "--window=0", "--threads=1", "--no-write-bitmap-index")
}

func (r repository) git(ctx context.Context, stdout io.Writer, args ...string) error {
	settings := []string{"core.fsync=all", "core.packedGitLimit=128m", "core.packedGitWindowSize=32m"}
	runner := subprocess.Repository{GitDir: string(r), Settings: settings}.NewRunner()
	runner.Dir, runner.Niceness = string(r), repackNiceness
	return runner.Run(ctx, nil, stdout, args...)
}

// removeTemporaryFiles frees what cancelled repacks left. It can wait for the
// next repack, so failures are ignored.
func (r repository) removeTemporaryFiles(age time.Duration) {
	listing, _ := os.ReadDir(r.packDir())
	for _, entry := range listing {
		if !strings.HasPrefix(entry.Name(), "tmp_") && !strings.HasPrefix(entry.Name(), ".tmp-") {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) >= age {
			_ = os.Remove(filepath.Join(r.packDir(), entry.Name()))
		}
	}
}
