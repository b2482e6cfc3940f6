package daemon

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// programSweepInterval is the minimum interval between two calls of sweepPrograms.
const programSweepInterval = time.Second

// removeUnusedPrograms removes each task's copy of its worker once that cannot run again without a submission. It returns when ctx ends.
func (l Local) removeUnusedPrograms(ctx context.Context, s *scheduler.Scheduler) {
	for ctx.Err() == nil {
		if evaluation := l.sweepPrograms(s); evaluation != nil {
			_ = evaluation.AwaitChange(ctx)
		}
		select {
		case <-time.After(programSweepInterval):
		case <-ctx.Done():
		}
	}
}

// sweepPrograms removes the unused copies. It returns the evaluation that it used, or nil if it must be retried.
func (l Local) sweepPrograms(s *scheduler.Scheduler) *scheduler.Evaluation {
	directory := filepath.Dir(l.Layout.Program("task"))
	// A submission holds this lock from before it writes a copy until its task is journaled.
	lock, err := linuxsec.TryLock(directory)
	if err == nil {
		defer lock.Close()
	} else if linuxsec.Exists(directory) {
		return nil
	}
	evaluation, evaluateErr := s.Evaluate()
	if err != nil || evaluateErr != nil {
		return evaluation
	}
	names, _ := lock.Readdirnames(0)
	for _, name := range names {
		if task, err := s.GetTask(protocol.TaskID(name)); errors.Is(err, protocol.Missing) || err == nil && !task.MayStartWorker() {
			_ = os.Remove(filepath.Join(directory, name))
		}
	}
	return evaluation
}
