//go:build soak

package crash

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ace-authority/ace/integration/internal/sandbox"
)

var soak = flag.Duration("soak", 10*time.Minute, "how long the soak lasts")

// One daemon serves whole runs and a stream of notes. Once it has warmed up, nothing that it holds may grow.
func TestSoak(t *testing.T) {
	sandbox.Timeout += *soak
	box := sandbox.New(t)
	pid, end := box.Authority().PID, time.Now().Add(*soak)
	var load sync.WaitGroup
	var runs, notes int
	load.Go(func() {
		for ; time.Now().Before(end); runs++ {
			if result := box.Run("ace-assign", "run", "--task", "task.md", "--review", "true", "--", "./worker.sh", fmt.Sprint(runs)); result.Code != 0 {
				t.Errorf("run %d: %+v", runs, result)
				return
			}
		}
	})
	attempt := box.Client.Attempt(unscoped(box, "notes"))
	load.Go(func() {
		for tick := time.Tick(2 * time.Millisecond); time.Now().Before(end); notes++ {
			if err := attempt.RecordNote(box.Context, fmt.Sprint(<-tick)); err != nil {
				t.Error(err)
				return
			}
		}
	})

	count := func(pattern string) int {
		names, _ := filepath.Glob(pattern)
		return len(names)
	}
	samples := map[string][]int{}
	for tick := time.Tick(*soak / 300); time.Now().Before(end); <-tick {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		box.Check(err)
		_, anonymous, _ := strings.Cut(string(status), "RssAnon:")
		var kibibytes int
		_, err = fmt.Sscan(anonymous, &kibibytes)
		box.Check(err)
		for name, value := range map[string]int{
			"memory in KiB": kibibytes, "descriptors": count(fmt.Sprintf("/proc/%d/fd/*", pid)),
			"journal packs": count(box.Layout.Journal() + "/objects/pack/*.pack"), "store packs": count(box.Layout.Store() + "/objects/pack/*.pack"),
		} {
			samples[name] = append(samples[name], value)
		}
	}
	load.Wait()
	t.Logf("%d runs and %d notes", runs, notes)
	for name, values := range samples {
		third := len(values) / 3
		middle, last := slices.Max(values[third:2*third]), slices.Max(values[2*third:])
		if t.Logf("%s: at most %d in the middle third, and %d in the last", name, middle, last); last > middle*5/4+8 {
			t.Errorf("%s grew", name)
		}
	}
	box.Output("ace-assign", "journal", "verify")
}
