package project

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestDaemonIsIdleOnlyAfterItsLastHoldEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fired atomic.Bool
		idle := newIdleTimer(time.Minute, func() { fired.Store(true) })
		connection, scope := idle.hold(), idle.hold()
		connection()
		time.Sleep(time.Hour)
		scope()
		time.Sleep(time.Minute - time.Second)
		if fired.Load() {
			t.Fatal("it stopped while a scope was open, or too soon afterwards")
		}
		time.Sleep(2 * time.Second)
		if !fired.Load() {
			t.Error("it did not stop")
		}
	})
}
