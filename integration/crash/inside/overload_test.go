package inside

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// flood writes notes of a size from inside a scope, as fast as it can and for ever. It prints each outcome once.
func flood(size string) {
	scope, _ := client.GetEnclosingScope()
	length, _ := strconv.Atoi(size)
	var seen sync.Map
	for range 32 {
		go func() {
			attempt, note := (&client.Client{}).Attempt(scope.Attempt), make([]byte, length)
			for {
				_, _ = rand.Read(note)
				reply, err := client.CallAttempt(context.Background(), attempt, protocol.RecordNote, protocol.Empty{}, client.Options{Upload: []protocol.Source{protocol.BytesSource(note)}})
				outcome := fmt.Sprint("noted in generation ", reply.Generation/100*100)
				if refusal, refused := errors.AsType[*protocol.Error](err); refused {
					outcome = fmt.Sprintf("%s: %.30s", refusal.Code, refusal.Message)
				}
				if _, said := seen.LoadOrStore(outcome, true); !said {
					fmt.Println(outcome)
				}
			}
		}()
	}
	select {}
}

func installFlood(t *testing.T) {
	only(t, false)
	inbed.Must(t, "ln -sf inside.test /usr/local/bin/flood")
}

func TestAFloodingWorkerHoldsUpNoTerminate(t *testing.T) {
	installFlood(t)
	flooder, other := inbed.StartJob(t, "flood 1"), inbed.StartJob(t, "pause").Paused()
	flooder.Says("noted in generation 300")
	// Its own too, although it never leaves its generation alone.
	for _, job := range []inbed.Job{other, flooder} {
		inbed.Must(t, inbed.Assign+"terminate "+job.Attempt())
		job.Ends(1, protocol.Stopped, protocol.Terminated)
	}
}

func TestWritesResumeOnceAFullDiskHasRoom(t *testing.T) {
	only(t, false)
	job := inbed.StartJob(t, "pause; while ace-assign note more >/dev/null; do :; done; echo refused; rm /tmp/resume; pause; succeed").Paused()
	inbed.Run(t, "cat /dev/zero >"+dataDir+"/filler").Exits(1, "No space left")
	// The worker is refused first. An operator's writes go on until they do fail.
	job.Resume().Says("^refused$")
	job.Says("disk has only")
	inbed.Run(t, "while "+inbed.Assign+"note --attempt "+job.Attempt()+" \"$(head -c 30000 /dev/urandom | base64)\"; do :; done").Exits(0, "no space left on device")
	inbed.Run(t, inbed.Assign+"authority status").Exits(1, "takes no more writes.*no space left on device")

	inbed.Check(t, os.Remove(dataDir+"/filler"))
	inbed.WaitUntil(t, "the authority is healthy", func() bool { return inbed.Run(t, inbed.Assign+"authority status").Code() == 0 })
	job.Resume().Succeeds()
	inbed.Must(t, inbed.Assign+"journal verify")
}

func TestAKilledLauncherLeavesItsSlotToASupervisor(t *testing.T) {
	only(t, false)
	job := inbed.StartJobWith(t, "exec ace-assign run --mapping web-1", "pause").Paused()
	attempt := job.Attempt()
	job.Kill()
	inbed.Run(t, "ace-assign authority launch --mapping web-1 --dry-run --json").Says(`"free":false`)
	inbed.Run(t, inbed.Assign+"resume").Exits(0, attempt+" .* adopt +live")
	inbed.Run(t, inbed.Assign+"attempt reconcile "+attempt).Exits(0, "running")
	inbed.Must(t, inbed.Assign+"journal rebuild-index")
	inbed.Run(t, inbed.Assign+"terminate "+attempt).Exits(0, "stopped")
	inbed.StartJobWith(t, "exec ace-assign run --mapping web-1", "succeed").Succeeds()
}

// Each scope prints more than the disk holds.
func TestOutputCannotFillTheDisk(t *testing.T) {
	only(t, false)
	const printMuch = "head -c 45000000 /dev/urandom | base64; echo final line; "
	first, second := inbed.StartJob(t, printMuch+"succeed"), inbed.StartJob(t, printMuch+"succeed")
	for _, job := range []inbed.Job{first, second} {
		job.Succeeds()
		inbed.Run(t, inbed.Assign+"evidence get worker.log --attempt "+job.Attempt()+" | grep -a -e runs -e 'ace:' -e 'final line'").
			Exits(0, "the worker runs", "because the authority's disk is low", "final line")
	}
	inbed.Must(t, inbed.Assign+"authority status; "+inbed.Assign+"journal verify")
}

// This one comes last, as it uses up the disk.
func TestAFloodingWorkerCannotFillTheDisk(t *testing.T) {
	installFlood(t)
	flooder := inbed.StartJob(t, "flood 65536")
	flooder.Says("busy: the authority's disk has only")
	inbed.Must(t, inbed.Assign+"authority status")
	inbed.Must(t, inbed.Assign+"terminate "+flooder.Attempt())
	flooder.Ends(1, protocol.Stopped, protocol.Terminated)
	inbed.Must(t, inbed.Assign+"authority status")
}
