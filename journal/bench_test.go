package journal

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func cpuTime(who int) time.Duration {
	var usage unix.Rusage
	check(unix.Getrusage(who, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// load makes total entries of 600 bytes, each with a payload of 1 KiB, durable.
func load(j *Journal, clients, total int) {
	var started atomic.Int64
	var wg sync.WaitGroup
	for range clients {
		wg.Go(func() {
			data, payload := noise(1, 600), noise(2, 1024)
			for n := started.Add(1); n <= int64(total); n = started.Add(1) {
				binary.BigEndian.PutUint64(data, uint64(n))
				binary.BigEndian.PutUint64(payload, uint64(n))
				_, ticket, err := j.Append(Entry{Data: data, Summary: "submit_result attempt-0123456789", Payloads: []*Payload{stage(j, payload)}})
				check(err)
				must(ticket.Wait())
			}
		})
	}
	wg.Wait()
	check(j.Publish())
}

func BenchmarkAppend(b *testing.B) {
	for _, clients := range []int{1, 64} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			j := open(b, newDir(b))
			own, repacks := cpuTime(unix.RUSAGE_SELF), cpuTime(unix.RUSAGE_CHILDREN)
			b.ResetTimer()
			load(j, clients, b.N)
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "entries/s")
			b.ReportMetric(float64(cpuTime(unix.RUSAGE_SELF)-own)/float64(b.N), "cpu-ns/op")
			b.ReportMetric(float64(cpuTime(unix.RUSAGE_CHILDREN)-repacks)/float64(b.N), "git-ns/op")
		})
	}
}

func BenchmarkSession(b *testing.B) {
	session := func(dir string, entries int) {
		j := must(Open(dir, Options{}))
		if entries > 0 {
			write(j, entries)
		}
		check(j.Close())
	}
	b.Run("create", func(b *testing.B) {
		parent := b.TempDir()
		for i := 0; b.Loop(); i++ {
			session(filepath.Join(parent, fmt.Sprint(i)), 0)
		}
	})
	for name, entries := range map[string]int{"reopen": 0, "reopen and write": 1} {
		b.Run(name, func(b *testing.B) {
			dir := newDir(b)
			session(dir, 1000)
			for b.Loop() {
				session(dir, entries)
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	const entries = 100_000
	j := open(b, newDir(b))
	load(j, 64, entries)
	b.Run("random", func(b *testing.B) {
		for b.Loop() {
			must(j.Read(1 + rand.N[Seq](entries)))
		}
	})
	b.Run("scan", func(b *testing.B) {
		for b.Loop() {
			check(j.Scan(0, func(Record) error { return nil }))
		}
		b.ReportMetric(float64(b.N*entries)/b.Elapsed().Seconds(), "entries/s")
	})
}

func BenchmarkStageLarge(b *testing.B) {
	const size = 64 << 20
	j := open(b, newDir(b))
	b.SetBytes(size)
	for b.Loop() {
		must(j.Stage(endless{}, size)).Discard()
	}
}
