package main

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// side does its work once, and returns how long the part that counts took.
type side func() (time.Duration, error)

// compare gives each side one turn to warm up, and then so many that count. Its ratio is our time over the peer's.
func compare(rounds int, ours, peer side) (result, error) {
	sides, times := [2]side{ours, peer}, [2][]time.Duration{}
	for round := range rounds + 1 {
		for _, i := range inTurn(round, 0, 1) {
			took, err := sides[i]()
			if err != nil {
				return result{}, err
			}
			times[i] = append(times[i], took)
		}
	}
	row := result{Ours: millis(median(times[0][1:])), Peer: millis(median(times[1][1:])), Unit: "ms"}
	row.Ratio = row.Ours / row.Peer
	return row, nil
}

// timed is a side all of whose work counts.
func timed(work func() error) side {
	return func() (time.Duration, error) {
		start := time.Now()
		err := work()
		return time.Since(start), err
	}
}

// per divides a side's time by the size of its job, so that jobs of two sizes can be compared.
func (s side) per(size int) side {
	return func() (time.Duration, error) {
		took, err := s()
		return took / time.Duration(size), err
	}
}

// inTurn orders the two sides for a round, so that neither always goes first.
func inTurn[T any](round int, ours, peer T) []T {
	if round%2 == 0 {
		return []T{ours, peer}
	}
	return []T{peer, ours}
}

// quantile returns the sample of nearest rank. There must be at least one.
func quantile[T cmp.Ordered](samples []T, q float64) T {
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[int(math.Ceil(q*float64(len(sorted))))-1]
}

func median[T cmp.Ordered](samples []T) T { return quantile(samples, 0.5) }

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
