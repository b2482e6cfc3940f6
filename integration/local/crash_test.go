package local_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

// note is a mutation that the authority acknowledged.
type note struct {
	attempt protocol.AttemptID
	text    string
	protocol.Position
}

func (n *note) options() client.Options {
	return client.Options{Attempt: n.attempt, Mutation: protocol.MutationID(n.text), Upload: []protocol.Source{protocol.BytesSource([]byte(n.text))}}
}

// load writes notes from many connections. After a crash each retries exactly, as any caller of the library does.
type load struct {
	acked   chan note
	stop    context.CancelFunc
	writers sync.WaitGroup
}

func startLoad(t *testing.T, box *sandbox.Sandbox, attempts []protocol.AttemptID) *load {
	running, stop := context.WithCancel(box.Context)
	l := &load{acked: make(chan note, 1<<16), stop: stop}
	for writer := range 2 * len(attempts) {
		attempt := box.Client.Attempt(attempts[writer/2])
		l.writers.Go(func() {
			for i := 0; running.Err() == nil; i++ {
				n := note{attempt: attempt.ID, text: fmt.Sprintf("note-%d-%d", writer, i)}
				reply, err := client.CallAttempt(box.Context, attempt, protocol.RecordNote, protocol.Empty{}, n.options())
				if err != nil {
					t.Errorf("%s: %v", n.text, err)
					return
				}
				n.Position = reply.Position
				l.acked <- n
			}
		})
	}
	go func() {
		l.writers.Wait()
		close(l.acked)
	}()
	t.Cleanup(func() {
		stop()
		l.writers.Wait()
	})
	return l
}

func TestKillingTheDaemonLosesNothingAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	box := sandbox.New(t)
	var runs []*sandbox.Job
	var workers []*sandbox.Puppet
	var attempts []protocol.AttemptID
	for range 3 {
		run, worker := box.Launch("--context", "docs", "--review", "grep -q hello hello.txt")
		runs, workers, attempts = append(runs, run), append(workers, worker), append(attempts, worker.Attempt)
	}

	l := startLoad(t, box, attempts)
	var acked []note
	for round := range 10 {
		// The workers take their pieces and submit while daemons come and go.
		if round < len(workers) {
			workers[round].Output("sh", "-c", `{ ./worker.sh; echo "worker.sh: $?"; } >/proc/$PPID/fd/1 2>&1 &`)
		}
		for range 20 + 7*round {
			acked = append(acked, <-l.acked)
		}
		box.Kill(box.Authority().PID, syscall.SIGKILL)
	}
	l.stop()
	for n := range l.acked {
		acked = append(acked, n)
	}
	if t.Failed() {
		return
	}

	for i, run := range runs {
		run.Await(`^worker.sh: \d+$`)
		workers[i].Exit(0)
		result := run.Wait()
		if status := statusIn(t, result.Stdout); result.Code != 0 || status.ResultCandidateGeneration != 1 {
			t.Errorf("an adopted worker did not succeed with its one candidate: %+v", result)
		}
		log := box.Output("ace-assign", "evidence", "get", "--attempt", string(attempts[i]), "worker.log")
		if strings.Count(log, "pieces written") != 1 || strings.Count(log, "submitted result-1") != 1 {
			t.Errorf("its output was lost or repeated:\n%s", log)
		}
	}
	checkNotes(t, box, attempts, acked)
}

// checkNotes requires each note once, where its reply said that it is, and no other.
func checkNotes(t *testing.T, box *sandbox.Sandbox, attempts []protocol.AttemptID, acked []note) {
	recorded := map[string][]uint64{}
	for _, attempt := range attempts {
		for moment, err := range box.Client.Attempt(attempt).ListTimeline(box.Context) {
			box.Check(err)
			if moment.Operation == protocol.RecordNote.Name {
				recorded[moment.Events[0].Detail] = append(recorded[moment.Events[0].Detail], moment.Generation)
			}
		}
	}
	if len(recorded) != len(acked) {
		t.Errorf("%d notes were acknowledged, and %d recorded", len(acked), len(recorded))
	}
	history := box.Output("git", "--git-dir", box.Authority().JournalRepository, "rev-list", "ace/execution")
	for _, n := range acked {
		if got := recorded[n.text]; len(got) != 1 || got[0] != n.Generation {
			t.Errorf("%s was acknowledged at generation %d, and is recorded at %v", n.text, n.Generation, got)
		}
		if n.JournalCommit == "" || !strings.Contains(history, string(n.JournalCommit)) {
			t.Errorf("%s was acknowledged in commit %q, which stock git does not find in the history", n.text, n.JournalCommit)
		}
		retry := n.options()
		retry.Generation = n.Generation - 1
		reply, err := client.Call(box.Context, box.Client, protocol.RecordNote, protocol.Empty{}, retry)
		if n.Replayed = true; err != nil || reply.Position != n.Position {
			t.Errorf("an exact retry of %s gave %+v, %v, want %+v", n.text, reply.Position, err, n.Position)
		}
	}
}

// A host cannot start a daemon, so one must be started even while the runner is waiting for that host.
func TestKillingTheDaemonWhileRunWaitsForTheHostIsNoDeadlock(t *testing.T) {
	t.Parallel()
	box := sandbox.New(t)
	// A host asks for its checkout when its standard input ends. This one's ends when the test says so.
	box.Output("sh", "-ec", `cd ..; cp "$0" ace-authorityd; ln -s "${1%/*}/ace-runner" .; mkfifo hold
		printf '#!/bin/sh\nexec "%s" "$@" <"%s/hold"\n' "$1" "$PWD" >ace-slot; chmod +x ace-slot`, sandbox.Daemon, filepath.Join(sandbox.Bin, "ace-slot"))
	hold, err := os.OpenFile(filepath.Join(box.Root, "hold"), os.O_RDWR, 0)
	box.Check(err)
	defer hold.Close()
	box.Start(box.Command(filepath.Join(box.Root, "ace-authorityd"), "--local", box.Layout.GitDir)).Await("serving")

	run := box.Start(box.Command("ace-assign", "run", "--task", "task.md", "--review", "true", "--", "./worker.sh"))
	run.Await(`^ace: attempt `)
	attempts, err := client.Collect(box.Client.ListAttempts(box.Context, protocol.ListRequest{}))
	box.Check(err)
	id := attempts[0].AttemptID
	box.Await(id, func(s *protocol.Status) bool { return s.WorkerScope.Stage == protocol.StageNativeBound })
	// The kernel lists the host's socket a second time once the runner has connected to it.
	for sockets := []byte(nil); strings.Count(string(sockets), string(id)+".worker.sock") < 2; <-time.After(time.Millisecond) {
		sockets, err = os.ReadFile("/proc/net/unix")
		box.Check(err, box.Context.Err())
	}

	box.Kill(box.Authority().PID, syscall.SIGKILL)
	box.Check(hold.Close())
	box.Succeeded(run.Wait(), []string{"ace-assign run"})
}
