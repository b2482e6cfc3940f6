package daemon

import (
	"context"
	"errors"
	"os/exec"
	"time"

	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/subprocess"
)

// A runner that has not connected minRunnerDelay after its start is started again. The delay doubles up to maxRunnerDelay.
const (
	minRunnerDelay = 500 * time.Millisecond
	maxRunnerDelay = 10 * time.Second
)

// superviseRunner starts a runner whenever one is needed and none is connected.
func (l Local) superviseRunner(ctx context.Context, s *scheduler.Scheduler) {
	for delay := minRunnerDelay; ; {
		if _, err := s.Await(ctx, func(e *scheduler.Evaluation) bool { return e.NeedsRunner() && e.RunnerCount == 0 }); err == nil {
			if err := l.startRunner(ctx); err != nil && ctx.Err() == nil {
				l.Log.Error().Err(err).Msg("start a runner")
			}
		}
		waitCtx, cancel := context.WithTimeout(ctx, delay)
		if _, err := s.Await(waitCtx, func(e *scheduler.Evaluation) bool { return e.RunnerCount > 0 }); err == nil {
			delay = minRunnerDelay
		} else {
			<-waitCtx.Done()
			delay = min(2*delay, maxRunnerDelay)
		}
		if cancel(); ctx.Err() != nil {
			return
		}
	}
}

// isRunnerAlive reports whether a process holds the runner's lock. A runner that starts during the check exits.
func (l Local) isRunnerAlive() bool {
	lock, err := linuxsec.TryLock(l.Layout.Runtime())
	if err == nil {
		_ = lock.Close()
	}
	return errors.Is(err, linuxsec.ErrLocked)
}

// startRunner starts a process that exits at once if the runner of an earlier daemon is still there.
func (l Local) startRunner(ctx context.Context) error {
	program, err := config.Sibling("ace-runner")
	if err != nil {
		return err
	}
	return subprocess.StartDetached(ctx, exec.Command(program, "--local", l.Layout.GitDir))
}
