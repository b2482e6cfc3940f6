package main

import (
	"context"
	"errors"
	"time"
)

const (
	loadRounds = 7
	// turnLength spans the background work that each side does at least once a second.
	turnLength = 2 * time.Second
)

// throughput compares requests a second with etcd's.
type throughput struct {
	connections int
	read        bool
}

func (b throughput) measure(context.Context, workspace) (row result, err error) {
	p, err := install("web", 1)
	if err != nil {
		return row, err
	}
	attempts, err := p.leaveWaiting(b.connections)
	if err != nil {
		return row, err
	}
	authority, err := p.driveAuthority(attempts)
	if err != nil {
		return row, err
	}
	etcd, _, err := p.driveEtcd(b.connections)
	if err != nil {
		return row, err
	}
	drivers := [2]driver{authority, etcd}
	for _, d := range drivers {
		// This warms up, and leaves something to read.
		if _, err := d.turn(Order{Length: turnLength / 4, Each: 1}); err != nil {
			return row, err
		}
	}
	var rates [2][]float64
	var latencies [2][]time.Duration
	for round := range loadRounds {
		for _, i := range inTurn(round, 0, 1) {
			turn, err := drivers[i].turn(Order{Length: turnLength, Read: b.read})
			if err == nil {
				err = p.awaitRepack()
			}
			if err != nil {
				return row, err
			}
			rates[i], latencies[i] = append(rates[i], turn.rate()), append(latencies[i], turn.Latencies...)
		}
	}
	row = result{Ours: median(rates[0]), Peer: median(rates[1]), Unit: "ops/s", Ratio: median(rates[0]) / median(rates[1])}
	row.Also = []figure{{"p99 ms", millis(quantile(latencies[0], 0.99)), goal{AtMost: millis(quantile(latencies[1], 0.99))}}}
	return row, errors.Join(authority.verify(), etcd.verify())
}
