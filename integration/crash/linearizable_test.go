package crash

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// call is a compare-and-swap on an attempt's generation or, if expected is zero, a read of it.
type call struct {
	attempt  protocol.AttemptID
	expected uint64
}

// The output of a call is the generation that it gave, or zero if it was refused as stale.
var generations = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byAttempt := map[protocol.AttemptID][]porcupine.Operation{}
		for _, operation := range history {
			id := operation.Input.(call).attempt
			byAttempt[id] = append(byAttempt[id], operation)
		}
		for _, part := range byAttempt {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() any { return uint64(1) },
	Step: func(state, input, output any) (bool, any) {
		switch now, expected := state.(uint64), input.(call).expected; expected {
		case 0:
			return output == now, now
		case now:
			return output == now+1, now + 1
		default:
			return output == uint64(0), now
		}
	},
}

// lossy hangs up after one request in eight, so that it is served and its reply is lost.
type lossy struct{ linuxsec.Socket }

func (l lossy) Write(p []byte) (int, error) {
	n, err := l.Socket.Write(p)
	if rand.IntN(8) == 0 {
		var first [1]byte
		_, _ = l.Read(first[:])
		_ = l.Close()
	}
	return n, err
}

func TestMutationsAreLinearizableThroughLostRepliesAndRestarts(t *testing.T) {
	const clients, attemptCount, callsEach, restarts = 64, 16, 60, 6
	box := sandbox.New(t)
	var attempts []protocol.AttemptID
	for i := range attemptCount {
		attempts = append(attempts, unscoped(box, fmt.Sprint("job-", i)))
	}
	var clock, replays atomic.Int64
	finished := make(chan porcupine.Operation)
	var callers sync.WaitGroup
	for id := range clients {
		// Only the test starts daemons, so that 64 clients do not all try at once.
		plain := &client.Client{Socket: box.Layout.Socket()}
		c := &client.Client{RetryTimeout: time.Minute, Dial: func(ctx context.Context) (linuxsec.Socket, error) {
			socket, err := plain.OpenSocket(ctx)
			return lossy{socket}, err
		}}
		callers.Go(func() {
			defer c.Close()
			in, known := call{attempt: attempts[id%attemptCount]}, uint64(1)
			for range callsEach {
				in.expected = known * rand.Uint64N(2)
				operation := porcupine.Operation{ClientId: id, Input: in, Call: clock.Add(1)}
				position, err := send(box.Context, c, in)
				if err != nil && !errors.Is(err, protocol.StaleGeneration) {
					t.Errorf("%+v: %v", in, err)
					return
				}
				if position.Replayed {
					replays.Add(1)
				}
				operation.Output, operation.Return, known = position.Generation, clock.Add(1), max(known, position.Generation)
				finished <- operation
			}
		})
	}
	go func() {
		callers.Wait()
		close(finished)
	}()
	var history []porcupine.Operation
	for operation := range finished {
		if history = append(history, operation); len(history)%(clients*callsEach/(restarts+1)) == 0 {
			box.Kill(box.Authority().PID, syscall.SIGKILL)
			box.Authority()
		}
	}
	if !porcupine.CheckOperations(generations, history) {
		t.Fatal("the history is not linearizable")
	}
	if replays.Load() == 0 {
		t.Error("no reply of a mutation was lost")
	}
	box.Output("ace-assign", "journal", "verify")
}

func send(ctx context.Context, c *client.Client, in call) (protocol.Position, error) {
	if in.expected == 0 {
		reply, err := client.Call(ctx, c, protocol.AttemptStatus, protocol.StatusRequest{}, client.Options{Attempt: in.attempt})
		return reply.Position, err
	}
	reply, err := client.Call(ctx, c, protocol.RecordNote, protocol.Empty{}, client.Options{
		Attempt: in.attempt, Generation: in.expected, Upload: []protocol.Source{protocol.BytesSource([]byte("a note"))},
	})
	return reply.Position, err
}
