package output

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// blockedWriteTimeout is how long a write may block after an interrupt, before its stream is abandoned.
const blockedWriteTimeout = time.Second

// IgnoreReaderFailures makes writes to a closed pipe succeed without effect. Once ctx has ended, so do blocked writes.
func (p *Printer) IgnoreReaderFailures(ctx context.Context) {
	// Without a handler, SIGPIPE on a standard stream ends the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	p.Stdout = &bestEffortWriter{destination: p.Stdout, interrupted: ctx.Done()}
	p.Stderr = &bestEffortWriter{destination: p.Stderr, interrupted: ctx.Done()}
}

// bestEffortWriter discards what it cannot write to destination.
type bestEffortWriter struct {
	destination io.Writer
	interrupted <-chan struct{}
	isAbandoned atomic.Bool
}

func (w *bestEffortWriter) Write(data []byte) (int, error) {
	if w.isAbandoned.Load() {
		return len(data), nil
	}
	// An abandoned write outlives this call, so it needs its own copy.
	written, pending := make(chan struct{}), bytes.Clone(data)
	go func() {
		defer close(written)
		_, _ = w.destination.Write(pending)
	}()
	select {
	case <-written:
	case <-w.interrupted:
		select {
		case <-written:
		case <-time.After(blockedWriteTimeout):
			w.isAbandoned.Store(true)
		}
	}
	return len(data), nil
}
