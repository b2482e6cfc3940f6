package project

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/metrics"
	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/protocol"
)

const (
	// Any local account can scrape, so the number of connections and the rate of queries to systemd are limited.
	maxScrapers    = 32
	driftCacheTime = 5 * time.Second
)

func checkLoopback(listener net.Listener) error {
	if address, isTCP := listener.Addr().(*net.TCPAddr); !isTCP || !address.IP.IsLoopback() {
		return fmt.Errorf("metrics are served only on loopback, not at %s; use 127.0.0.1:PORT", listener.Addr())
	}
	return nil
}

// serveMetrics returns when ctx ends.
func (p *Project) serveMetrics(ctx context.Context) {
	h := p.Handler
	var mu sync.Mutex
	var drifted int
	var checked time.Time
	getHealth := func() metrics.Health {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(checked) > driftCacheTime {
			drifted, checked = h.CountDriftedCells(ctx), time.Now()
		}
		health := metrics.Health{
			Slots: h.ListSlotStates(), DriftedCellCount: drifted, Halted: h.Journal.Err() != nil, Draining: h.IsDraining(),
			PublicationLag: p.getRecordAge(uint64(h.Journal.Published()) + 1),
		}
		if p.GetMirroredSeq != nil {
			health.MirrorLag = p.getRecordAge(p.GetMirroredSeq() + 1)
		}
		if evaluation, err := h.Scheduler.Evaluate(); err == nil {
			health.Queue = describeQueue(evaluation)
		}
		health.FreeBytes, _, _ = h.GetDiskSpace()
		for _, attempt := range h.Engine.ListActiveAttempts() {
			effect := attempt.FindUnresolvedEffect()
			health.Attempts = append(health.Attempts, metrics.Attempt{
				State: attempt.Outcome.State, WaitingFor: attempt.GetSummary().WaitingFor, MutationAge: time.Since(attempt.UpdatedAt), Unsettled: effect != nil && !effect.Busy,
				StageAge: time.Since(attempt.WaitingSince), IsOverdue: isOverdue(attempt),
			})
		}
		return health
	}
	checkLiveness := func() { _, _ = h.Engine.GetView(engine.NewInternalRequest("")) }
	server := &http.Server{Handler: p.metrics.NewHandler(checkLiveness, getHealth), ReadTimeout: protocol.StallTimeout, WriteTimeout: protocol.StallTimeout}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	_ = server.Serve(netutil.LimitListener(p.MetricsListener, maxScrapers))
}

// getRecordAge is zero for a record that does not exist yet.
func (p *Project) getRecordAge(seq uint64) time.Duration {
	rec, err := p.Handler.Engine.ReadRecord(seq)
	if err != nil {
		return 0
	}
	return time.Since(rec.Time)
}

// isOverdue excludes a worker with an open question, whose deadline does not count the wait.
func isOverdue(attempt *ledger.Attempt) bool {
	deadline := attempt.GetDeadline()
	return !deadline.IsZero() && time.Now().After(deadline) && len(attempt.ListOpenQuestions()) == 0
}

func describeQueue(evaluation *scheduler.Evaluation) metrics.Queue {
	queue := metrics.Queue{RunnerCount: evaluation.RunnerCount, IsPaused: evaluation.Queue.IsPaused, IsBackingOff: evaluation.Queue.BackoffLevel > 0}
	for _, task := range evaluation.ActiveTasks {
		if !task.State.IsEnded() {
			queue.Tasks = append(queue.Tasks, metrics.Task{State: task.State, WaitingFor: evaluation.GetWait(task).For, QueuedFor: time.Since(task.QueuedAt)})
		}
	}
	return queue
}
