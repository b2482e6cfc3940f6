package project

import (
	"math"
	"sync"
	"time"
)

// idleTimer calls a function once it has had no hold for timeout.
type idleTimer struct {
	mu        sync.Mutex
	holdCount int
	timeout   time.Duration
	timer     *time.Timer
}

// newIdleTimer returns a timer that never fires if timeout is zero.
func newIdleTimer(timeout time.Duration, fire func()) *idleTimer {
	if timeout == 0 {
		timeout = math.MaxInt64
	}
	return &idleTimer{timeout: timeout, timer: time.AfterFunc(timeout, fire)}
}

func (t *idleTimer) hold() (release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.holdCount++
	t.timer.Stop()
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.holdCount--; t.holdCount == 0 {
			t.timer.Reset(t.timeout)
		}
	}
}
