package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

const (
	takePieces   = "ace-assign piece all --into /tmp/pieces >/dev/null"
	submitResult = "ace-assign submit --verdict succeeded --check nothing=passed"
)

// working is a side that launches an obedient worker, gives it one order to get ready, and times a second.
func (p *project) working(ready, counted string, flags ...string) side {
	return func() (time.Duration, error) {
		id, _, err := p.launch(obey, flags...)
		if err == nil {
			err = p.order("%s", ready)
		}
		if err != nil {
			return 0, err
		}
		took, err := timed(func() error { return p.order("%s", counted) })()
		return took, errors.Join(err, p.terminate(id))
	}
}

func measureArtifact(context.Context, workspace) (row result, err error) {
	const size = 64 << 20
	p, err := install("web", 1)
	if err != nil {
		return row, err
	}
	waiting, err := p.leaveWaiting(1)
	if err != nil {
		return row, err
	}
	pid, err := p.daemonPID()
	if err != nil {
		return row, err
	}
	before, err := statusMiB(pid, "VmRSS")
	if err != nil {
		return row, err
	}
	ready := fmt.Sprintf("%s && head -c %d /dev/urandom >/tmp/large", takePieces, size)
	upload := p.working(ready, submitResult+" --artifact /tmp/large")
	content, files := make([]byte, size), 0
	_, _ = rand.Read(content)
	if row, err = compare(9, upload, timed(func() error {
		files++
		return writeAndSync(fmt.Sprint(bedDisk, "/copy-", files), content)
	})); err != nil {
		return row, err
	}
	peak, err := statusMiB(pid, "VmHWM")
	if err != nil {
		return row, err
	}

	// The small mutations have a round of their own, as they would take a core from the upload and not from the peer.
	notes, err := p.driveAuthority(waiting)
	if err != nil {
		return row, err
	}
	if _, _, err = p.launch(obey); err == nil {
		err = p.order("%s", ready)
	}
	if err != nil {
		return row, err
	}
	var turn Turn
	flowing := notes.Go("Driven.Turn", Order{Length: 4 * time.Duration(row.Ours*float64(time.Millisecond))}, &turn, nil)
	if err := errors.Join(p.order("%s --artifact /tmp/large", submitResult), (<-flowing.Done).Error); err != nil {
		return row, err
	}
	row.Also = []figure{
		{"daemon grows MiB", peak - before, goal{AtMost: 32}},
		{"slowest note meanwhile, ms", millis(quantile(turn.Latencies, 1)), goal{AtMost: row.Ours / 2}},
	}
	return row, nil
}

func writeAndSync(path string, content []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}

// measureArtifacts compares what an artifact of 16 KiB costs among 256, and among 16.
func measureArtifacts(context.Context, workspace) (result, error) {
	p, err := install("web", 1)
	if err != nil {
		return result{}, err
	}
	among := func(count int) side {
		var flags strings.Builder
		for i := range count {
			fmt.Fprintf(&flags, " --artifact /tmp/a%03d", i)
		}
		return p.working(fmt.Sprintf("%s && head -c %dK /dev/urandom | split -b 16K -d -a 3 - /tmp/a", takePieces, 16*count), submitResult+flags.String()).per(count)
	}
	return compare(7, among(256), among(16))
}

// writePieces makes a directory of distinct files of 4 KiB in a repository.
func writePieces(repository, dir string, count int) error {
	return shell(repository, "mkdir %[1]s; base64 /dev/urandom | head -c %dK | split -b 4K -d -a 4 - %[1]s/piece", dir, 4*count)
}

// measurePieces compares what a piece costs among 1,000 and among 50, from prepare to the open gate.
func measurePieces(context.Context, workspace) (result, error) {
	p, err := install("web", 1)
	if err != nil {
		return result{}, err
	}
	var sides []side
	for _, count := range []int{1000, 50} {
		dir := fmt.Sprint("context-", count)
		if err := writePieces(p.dir, dir, count); err != nil {
			return result{}, err
		}
		sides = append(sides, timed(func() error {
			_, err := p.working("true", takePieces, "--context="+dir)()
			return err
		}).per(count))
	}
	return compare(5, sides[0], sides[1])
}

// measureLongHistory compares a whole attempt, with a candidate of one small change, on 1 GB of history and on the same files with none.
func measureLongHistory(context.Context, workspace) (result, error) {
	const commit = "echo more >>task.md && git commit -qam more"
	var sides []side
	for _, commits := range []int{1000, 1} {
		p, err := install(fmt.Sprint("p", commits), 1)
		if err != nil {
			return result{}, err
		}
		// Each commit replaces one file of 1 MB that does not compress.
		if err := shell(p.dir, `for n in $(seq %d); do
			printf 'commit %%s\ncommitter Bench <bench@example.invalid> %%s +0000\ndata 0\n' $(git symbolic-ref HEAD) $(date +%%s)
			test $n -gt 1 || echo from $(git rev-parse HEAD)
			printf 'M 644 inline data\ndata 1000000\n'
			head -c 1000000 /dev/urandom
		done | git -c pack.compression=0 fast-import --quiet --depth=0; git reset -q --hard`, commits); err != nil {
			return result{}, err
		}
		sides = append(sides, timed(func() error {
			// A new base each time, which the authority must be sent.
			if err := shell(p.dir, commit); err != nil {
				return err
			}
			_, err := p.working(takePieces+" && "+commit, submitResult+" --artifact task.md")()
			return err
		}))
	}
	return compare(5, sides[0], sides[1])
}
