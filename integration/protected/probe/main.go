// Command probe plays the parts in the acceptance suite that no shipped command
// would. It makes none of the client's own checks, so a refusal is the authority's.
package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"syscall"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// The main thread is the one that /proc/PID/status describes.
func init() { runtime.LockOSThread() }

var commands = map[string]func(ctx context.Context, args []string) error{
	"ask": ask, "hand-over": handOver, "heir": heir, "greet": greet, "hoard": hoard,
	"launch-until": launchUntil, "release": release, "approve": approve, "connect": connect, "call": callOperation, "merge": takeMergeStep,
}

func main() {
	if err := commands[os.Args[1]](context.Background(), os.Args[2:]); err != nil {
		refusal := protocol.AsError(err, "failed")
		fmt.Printf("%s: %v\n", refusal.Code, err)
		os.Exit(1)
	}
}

// socketPath is that of the project that the suite installs.
const socketPath = "/run/ace/authorities/web/socket"

// authority takes the socket's owner for the daemon's account. A user namespace
// shows both as the same stranger, and the configuration as untrustworthy.
func authority() (*client.Client, error) {
	var stat syscall.Stat_t
	err := syscall.Stat(socketPath, &stat)
	return &client.Client{Socket: socketPath, AuthorityUID: stat.Uid}, err
}

// approve HEAD tries, from inside a scope, to record the verdict of the attempt's first review.
func approve(ctx context.Context, args []string) error {
	scope, _ := client.GetEnclosingScope()
	request := protocol.RecordReviewRequest{ReviewID: "review-1", Head: protocol.Commit(args[0]), Verdict: protocol.Approved}
	_, err := new(client.Client).Attempt(scope.Attempt).RecordReview(ctx, request, "", client.WithGeneration(1))
	return err
}

// callOperation SOCKET DAEMON_UID task_list|claim_actions sends that operation to a socket.
func callOperation(ctx context.Context, args []string) error {
	c := &client.Client{Socket: args[0], RetryTimeout: client.NoRetry}
	_, err := fmt.Sscan(args[1], &c.AuthorityUID)
	if err != nil {
		return err
	}
	if args[2] == protocol.ClaimActions.Name {
		_, err = c.ClaimActions(ctx, protocol.RunnerState{})
	} else {
		_, err = client.Call(ctx, c, protocol.TaskList, protocol.TaskListRequest{}, client.Options{})
	}
	return err
}

// takeMergeStep PROJECT build_merge_batch QUEUE BASE, or PROJECT report_merge QUEUE TASK, sends that step of a merge queue.
// The report says that TASK cannot be merged.
func takeMergeStep(ctx context.Context, args []string) error {
	c, err := client.OpenProject(args[0])
	if err != nil {
		return err
	}
	queue := protocol.MergeQueueRef{Queue: protocol.MergeQueueID(args[2])}
	if args[1] == protocol.BuildMergeBatch.Name {
		_, err = c.BuildMergeBatch(ctx, protocol.BuildBatchRequest{MergeQueueRef: queue, Base: protocol.Commit(args[3])})
		return err
	}
	return c.ReportMerge(ctx, protocol.MergeReport{
		BatchRef: protocol.BatchRef{MergeQueueRef: queue}, Result: protocol.StepFailed,
		Tasks: []protocol.TaskID{protocol.TaskID(args[3])}, Error: protocol.Errorf(protocol.Conflict, "reported by the probe"),
	})
}

// connect NETWORK ADDRESS succeeds if something listens there.
func connect(_ context.Context, args []string) error {
	_, err := net.Dial(args[0], args[1])
	return err
}
