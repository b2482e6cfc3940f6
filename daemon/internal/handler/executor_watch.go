package handler

import (
	"context"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// WatchExecutors watches the executors that an earlier daemon dispatched, until ctx ends. wait blocks until every watch has returned.
func (h *Handler) WatchExecutors(ctx context.Context) (wait func()) {
	for _, attempt := range h.Engine.ListActiveAttempts() {
		if effect := attempt.FindUnresolvedEffect(); effect != nil && effect.Busy {
			h.watchExecutor(ctx, attempt.ID, effect.Executor)
		}
	}
	return h.executorWatchers.Wait
}

// watchExecutor records the exit of executor once the kernel reports it. It has no timeout, because a slow executor may still act.
func (h *Handler) watchExecutor(ctx context.Context, id protocol.AttemptID, executor protocol.Process) {
	release := h.Scopes.Hold()
	h.executorWatchers.Go(func() {
		defer release()
		for ctx.Err() == nil {
			err := linuxsec.AwaitExit(ctx, linuxsec.Identity(executor))
			if err == nil {
				err = h.Engine.MutateInternal("watch_executor", id, func(a *ledger.Attempt) (record.Events, error) { return a.RecordExecutorExit(executor) })
			}
			if err == nil {
				err = h.Scopes.EndIfRebooted(id)
			}
			if err == nil || ctx.Err() != nil {
				return
			}
			h.Scopes.Log.Error().Err(err).Str("attempt", string(id)).Msg("watch an executor")
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
	})
}
