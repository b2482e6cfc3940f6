package follow

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

const (
	// retryInterval separates the calls to a daemon that does not answer.
	retryInterval = time.Second
	// journalCheckInterval separates the checks for a halted journal, which no read of a task shows.
	journalCheckInterval = 2 * time.Second
)

// Observer reads one task, through an outage of the daemon of any length.
type Observer struct {
	Client *client.Client
	Task   protocol.TaskID
	// OnProgress receives one line for each stage. It may be called from several goroutines.
	OnProgress func(line string)

	isOutageReported atomic.Bool
}

func (o *Observer) reportf(format string, args ...any) { o.OnProgress(fmt.Sprintf(format, args...)) }

func (o *Observer) awaitTask(ctx context.Context, isDone func(*protocol.Task) bool) (*protocol.Task, error) {
	return retryDuringOutage(ctx, o, func() (*protocol.Task, error) { return o.Client.AwaitTask(ctx, o.Task, isDone) })
}

// retryDuringOutage repeats read until the daemon answers or ctx ends. It reports each outage once.
func retryDuringOutage[T any](ctx context.Context, o *Observer, read func() (T, error)) (T, error) {
	for {
		result, err := read()
		if err == nil {
			o.isOutageReported.Store(false)
		}
		if err == nil || ctx.Err() != nil || !o.isOutage(err) {
			return result, err
		}
		if !o.isOutageReported.Swap(true) {
			o.reportf("waiting: %v", err)
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
		}
	}
}

// isOutage reports whether err means that the daemon cannot answer now, and may later.
func (o *Observer) isOutage(err error) bool {
	refusal, isRefusal := errors.AsType[*protocol.Error](err)
	switch {
	case !isRefusal:
		return true // The connection broke during a download.
	case refusal.Code == protocol.PolicyUnmet && !refusal.FromAuthority && o.Client.StartDaemon != nil:
		// A local daemon did not start. It never will once its repository has been removed.
		_, statErr := os.Stat(filepath.Dir(o.Client.Socket))
		return statErr == nil
	}
	return refusal.Code == protocol.Busy || refusal.Reason == protocol.JournalHalted
}

// watchJournal passes each halt of the journal to the client's OnJournalHalt, until ctx ends.
func (o *Observer) watchJournal(ctx context.Context) {
	for wasHalted := false; o.Client.OnJournalHalt != nil; {
		select {
		case <-time.After(journalCheckInterval):
		case <-ctx.Done():
			return
		}
		info, err := o.Client.GetAuthorityInfo(ctx)
		if err != nil {
			continue
		}
		if info.Halted != "" && !wasHalted {
			o.Client.OnJournalHalt(fmt.Errorf("the journal takes no writes: %s", info.Halted))
		}
		wasHalted = info.Halted != ""
	}
}
