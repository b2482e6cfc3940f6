package journal

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/ace-authority/ace/journal/internal/disk"
)

func observeSyncs(t *testing.T, observer func(*os.File) error) (stop func()) {
	disk.Observer.Store(&observer)
	stop = func() { disk.Observer.Store(nil) }
	t.Cleanup(stop)
	return stop
}

// eventfulLife takes a journal through creation, writes, both segments, a large
// payload, a purge and a reopening. It stops at the first error, and tells acked what is acknowledged.
func eventfulLife(dir string, acked func(Seq)) (err error) {
	var j *Journal
	reopen := func() error {
		if j != nil {
			j.publishing.Unlock()
			if err := j.Close(); err != nil {
				j = nil
				return err
			}
		}
		if j, err = Open(dir, Options{Mode: testMode}); err == nil {
			j.publishing.Lock() // Only this goroutine publishes, so that the steps are the same each time.
		}
		return err
	}
	defer func() {
		if j != nil {
			j.publishing.Unlock()
			j.Close()
		}
	}()
	add := func(count int, content []byte, purge ...ObjectID) func() error {
		return func() error {
			var last Seq
			var ticket *Ticket
			for range count {
				entry := Entry{Data: entryData(j.appended + 1), Payloads: []*Payload{stage(j, payloadData(j.appended+1))}, Purge: purge}
				if content != nil {
					extra, err := j.Stage(bytes.NewReader(content), int64(len(content)))
					if err != nil {
						return err
					}
					entry.Payloads = append(entry.Payloads, extra)
				}
				if last, ticket, err = j.Append(entry); err != nil {
					return err
				}
			}
			if _, err := ticket.Wait(); err != nil {
				return err
			}
			acked(last)
			return nil
		}
	}
	publish := func() error { return j.publish() }
	for _, step := range []func() error{
		reopen, add(1, []byte(leak)), add(17, nil), publish, add(1, largePayload), add(2, nil), publish,
		add(1, nil, leakID), publish, add(1, nil), reopen, add(3, nil),
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

var outageRounds = flag.Int("outage-rounds", 1, "how many random outcomes of each power loss to try")

var largePayload = noise(7, maxInlinePayload+1)

// expectSurvivors requires all that was acknowledged, and a journal that goes on.
func expectSurvivors(t *testing.T, dir string, acked Seq) {
	t.Helper()
	j := open(t, dir)
	head, _ := j.Head()
	if head < acked {
		t.Fatalf("entry %d was acknowledged, and the journal ends at %d", acked, head)
	}
	expectEntries(t, j, head)
	if head >= 19 {
		expectPayload(t, j, largePayload)
	}
	write(j, 1)
	check(j.Close())
	git(t, dir, "fsck", "--strict")
}

func TestAnAcknowledgedEntrySurvivesPowerLossAtEveryStep(t *testing.T) {
	type outage struct {
		name, dir string
		acked     Seq
	}
	var outages []outage
	var acked Seq
	live, images := t.TempDir(), t.TempDir()
	model := newDiskModel(live)
	defer model.close()
	cut := func(before string) {
		model.scan(live)
		// Nothing lands; names and sectors land at random; nearly all do.
		for _, chance := range slices.Concat([]float64{0}, slices.Repeat([]float64{0.5, 0.9}, *outageRounds)) {
			dir := filepath.Join(images, fmt.Sprint(len(outages)))
			model.cutPower(dir, rand.New(rand.NewPCG(1, uint64(len(outages)))), chance)
			outages = append(outages, outage{fmt.Sprintf("%.24s with chance %v", before, chance), filepath.Join(dir, "journal.git"), acked})
		}
	}
	stop := observeSyncs(t, func(f *os.File) error {
		cut("sync of " + filepath.Base(f.Name()))
		model.sync(f)
		return nil
	})
	check(eventfulLife(filepath.Join(live, "journal.git"), func(seq Seq) {
		acked = seq
		cut("acknowledgement")
	}))
	cut("end")
	stop()
	if len(outages) < 200 {
		t.Fatalf("only %d outages", len(outages))
	}
	for _, o := range outages {
		t.Run(o.name, func(t *testing.T) { expectSurvivors(t, o.dir, o.acked) })
	}
}

func TestAFailedSyncAtAnyStepStopsWritesAndLosesNothing(t *testing.T) {
	for failing, reached := 1, true; reached; failing++ {
		dir, syncs := newDir(t), 0
		var acked, ackedAtFailure Seq
		stop := observeSyncs(t, func(*os.File) error {
			if syncs++; syncs != failing {
				return nil
			}
			ackedAtFailure = acked
			return syscall.EIO
		})
		err := eventfulLife(dir, func(seq Seq) { acked = seq })
		stop()
		if reached = syncs >= failing; reached && (acked != ackedAtFailure || err != nil && !errors.Is(err, syscall.EIO)) {
			t.Errorf("sync %d failed after entry %d, and entry %d was acknowledged; the error is %v", failing, ackedAtFailure, acked, err)
		}
		expectSurvivors(t, dir, acked)
	}
}
