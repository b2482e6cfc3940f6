package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const (
	longHistory, shortHistory = 1_000_000, 10_000
	historyWriters            = 50
)

// aged is a project whose journal has so many records.
type aged struct {
	*project
	driver
	records int
}

// installAged returns a project with a long history, and one with a short one.
func installAged() (projects [2]aged, err error) {
	for i, records := range []int{longHistory, shortHistory} {
		a := &projects[i]
		if a.project, err = install(fmt.Sprint("p", records), 1); err != nil {
			return projects, err
		}
		attempts, err := a.leaveWaiting(historyWriters)
		if err != nil {
			return projects, err
		}
		if a.driver, err = a.driveAuthority(attempts); err != nil {
			return projects, err
		}
		a.records = records
		if _, err = a.turn(Order{Each: records / historyWriters}); err != nil {
			return projects, err
		}
	}
	return projects, nil
}

// compareAged measures the same thing on both.
func compareAged(rounds int, measure func(aged) side) (long aged, row result, err error) {
	projects, err := installAged()
	if err == nil {
		row, err = compare(rounds, measure(projects[0]), measure(projects[1]))
	}
	return projects[0], row, err
}

// measureHistoryWrite takes the mean over a turn with its publication, since that is the part which could grow.
func measureHistoryWrite(context.Context, workspace) (result, error) {
	const each = 300 // so that the short history stays short
	_, row, err := compareAged(15, func(a aged) side {
		return side(func() (time.Duration, error) {
			turn, err := a.turn(Order{Each: each, Connections: 1})
			return turn.Elapsed, err
		}).per(each)
	})
	return row, err
}

// measureHistoryStart compares starts after a clean stop, and then after a kill with records to recover.
func measureHistoryStart(context.Context, workspace) (result, error) {
	projects, err := installAged()
	if err != nil {
		return result{}, err
	}
	long, short := projects[0], projects[1]
	row, err := compare(15, long.start(false), short.start(false))
	if err != nil {
		return row, err
	}
	killed, err := compare(9, long.start(true), short.start(true))
	if err != nil {
		return row, err
	}
	pid, err := long.daemonPID()
	if err != nil {
		return row, err
	}
	peak, err := statusMiB(pid, "VmHWM")
	row.Also = []figure{{"peak resident MiB", peak, goal{AtMost: 150}}, {"ratio after a kill", killed.Ratio, goal{}}}
	return row, err
}

// start ends the daemon, and times the request that has systemd start the next one.
func (a aged) start(kill bool) side {
	return func() (time.Duration, error) {
		script := "systemctl stop %[1]s"
		if kill {
			if _, err := a.turn(Order{Each: 2, Unpublished: true}); err != nil {
				return 0, err
			}
			script = "systemctl kill --signal=KILL %[1]s; " + script
		}
		if err := shell("/", script, a.daemonUnit()); err != nil {
			return 0, err
		}
		return timed(func() error {
			_, err := a.turn(Order{Each: 1, Connections: 1, Read: true, Unpublished: true})
			return err
		})()
	}
}

func measureVerify(context.Context, workspace) (result, error) {
	long, row, err := compareAged(1, func(a aged) side {
		return timed(func() error { return run(a.assign("journal", "verify")) }).per(a.records)
	})
	if err != nil {
		return row, err
	}
	row.Also = []figure{{"seconds for all", row.Ours * float64(long.records) / 1000, goal{}}}
	row.Ours, row.Peer, row.Unit = 1000*row.Ours, 1000*row.Peer, "µs"
	return row, nil
}

// measureIdle compares the memory of a daemon that has a worker running and nothing to do with that of an idle etcd.
func measureIdle(context.Context, workspace) (row result, err error) {
	const watched = 30 * time.Second
	p, err := install("web", 4)
	if err != nil {
		return row, err
	}
	if _, _, err := p.launch(obey); err != nil {
		return row, err
	}
	daemon, err := p.daemonPID()
	if err != nil {
		return row, err
	}
	_, etcd, err := p.driveEtcd(1)
	if err != nil {
		return row, err
	}
	time.Sleep(3 * time.Second) // Both finish their deferred work.
	pids := []int{daemon, etcd}
	var busy [2]time.Duration
	var memory [2]float64
	err = atOnce(context.Background(), len(pids), func(_ context.Context, i int) error {
		before, beforeErr := cpuTime(pids[i])
		time.Sleep(watched)
		after, afterErr := cpuTime(pids[i])
		resident, err := statusMiB(pids[i], "VmRSS")
		busy[i], memory[i] = after-before, resident
		return errors.Join(beforeErr, afterErr, err)
	})
	perMinute := func(d time.Duration) float64 { return millis(d) / watched.Minutes() }
	return result{Ours: memory[0], Peer: memory[1], Unit: "MiB", Ratio: memory[0] / memory[1],
		Also: []figure{{"CPU ms a minute", perMinute(busy[0]), goal{AtMost: perMinute(busy[1])}}}}, err
}

// cpuTime adds up a process's threads.
func cpuTime(pid int) (total time.Duration, err error) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		text, readErr := os.ReadFile(thread)
		var running time.Duration
		_, scanErr := fmt.Sscan(string(text), &running)
		total, err = total+running, errors.Join(err, readErr, scanErr)
	}
	return total, err
}
