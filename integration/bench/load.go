package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const payloadBytes = 1 << 10

// store has one record for each of its connections, which are numbered from 0.
type store interface {
	// swap writes durably, if nobody else changed the record since the last swap.
	swap(ctx context.Context, connection int, payload []byte) error
	// read fails unless it sees the last swap.
	read(ctx context.Context, connection int) error
	// drain finishes deferred work, which would otherwise slow the other side's turn.
	drain(ctx context.Context) error
	// verify reads back that exactly so many swaps landed on the record.
	verify(ctx context.Context, connection, swaps int) error
}

// load keeps one request in flight on each connection to a store.
type load struct {
	store store
	swaps []int // acknowledged so far, by connection
}

func newLoad(s store, connections int) *load { return &load{s, make([]int, connections)} }

// Order is what a load does in one turn.
type Order struct {
	Read bool
	// A turn lasts for Length, and until each connection has made Each requests.
	Length time.Duration
	Each   int
	// Connections, unless zero, is how many of them take part.
	Connections int
	// Unpublished ends the turn without waiting for deferred work.
	Unpublished bool
}

// Turn is how that went.
type Turn struct {
	Elapsed   time.Duration
	Latencies []time.Duration
}

func (t Turn) rate() float64 { return float64(len(t.Latencies)) / t.Elapsed.Seconds() }

func (l *load) run(ctx context.Context, order Order) (Turn, error) {
	latencies := make([][]time.Duration, len(l.swaps))
	if order.Connections > 0 {
		latencies = latencies[:order.Connections]
	}
	start := time.Now()
	err := atOnce(ctx, len(latencies), func(ctx context.Context, connection int) error {
		for time.Since(start) < order.Length || len(latencies[connection]) < order.Each {
			took, err := l.request(ctx, connection, order.Read)
			if err != nil {
				return err
			}
			latencies[connection] = append(latencies[connection], took)
		}
		return nil
	})
	if err == nil && !order.Unpublished {
		err = l.store.drain(ctx)
	}
	return Turn{time.Since(start), slices.Concat(latencies...)}, err
}

func (l *load) request(ctx context.Context, connection int, read bool) (time.Duration, error) {
	if read {
		return timed(func() error { return l.store.read(ctx, connection) })()
	}
	next := payload(connection, l.swaps[connection])
	l.swaps[connection]++
	return timed(func() error { return l.store.swap(ctx, connection, next) })()
}

func (l *load) verify(ctx context.Context) error {
	return atOnce(ctx, len(l.swaps), func(ctx context.Context, connection int) error {
		return l.store.verify(ctx, connection, l.swaps[connection])
	})
}

// atOnce calls do with each number below count.
func atOnce(ctx context.Context, count int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range count {
		group.Go(func() error {
			if err := do(ctx, i); err != nil {
				return fmt.Errorf("number %d of %d: %w", i+1, count, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// payload is the text of a connection's nth swap. No two are alike, because git
// would store a repeated one only once.
func payload(connection, n int) []byte {
	random := rand.NewPCG(uint64(connection), uint64(n))
	text := make([]byte, 0, payloadBytes)
	for len(text) < payloadBytes {
		// Eight printable characters at a time, from "0" to "o".
		text = binary.LittleEndian.AppendUint64(text, random.Uint64()&0x3f3f3f3f3f3f3f3f+0x3030303030303030)
	}
	return text
}
