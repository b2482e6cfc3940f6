// Package puppet lets a test act from inside another process. The puppet
// command runs wherever a worker, a review command or a reviewer would, connects
// to its test, and does what it is told. Its connecting says that it has started.
package puppet

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// EnvSocket names the socket on which a test waits for its puppets.
const EnvSocket = "PUPPET_SOCKET"

// Hello is what a puppet says first.
type Hello struct {
	// Attempt is empty outside a scope.
	Attempt protocol.AttemptID
}

// Order is one thing to do: run a command, probe an operation, or else exit.
type Order struct {
	Command []string
	Probe   *Probe
	Exit    int
}

// Result is what a command did. For a probe, Stdout is the refusal's code and Stderr its message.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Probe is a request with a valid header and a body that no operation takes.
// The authority checks the role first, so the refusal says whether the caller
// was let in, and no probe has any effect.
type Probe struct {
	Socket, Operation string
	Attempt           protocol.AttemptID
}

// Serve obeys the test at socket, and returns the status to exit with.
func Serve(socket string, attempt protocol.AttemptID) (int, error) {
	conn, err := linuxsec.Dial(context.Background(), socket, uint32(os.Geteuid()))
	if err != nil {
		return 0, err
	}
	orders, replies := gob.NewDecoder(conn), gob.NewEncoder(conn)
	for err = replies.Encode(Hello{attempt}); err == nil; {
		var order Order
		switch err = orders.Decode(&order); {
		case err != nil:
		case order.Command != nil:
			err = replies.Encode(Run(exec.Command(order.Command[0], order.Command[1:]...)))
		case order.Probe != nil:
			err = replies.Encode(order.Probe.send())
		default:
			return order.Exit, nil
		}
	}
	return 0, err
}

// Run runs cmd to its end. One that cannot start has the code -1.
func Run(cmd *exec.Cmd) Result {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 10*time.Second
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return Result{stdout.String(), stderr.String() + err.Error(), -1}
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (p *Probe) send() Result {
	spec := protocol.Operations[slices.IndexFunc(protocol.Operations, func(s *protocol.Spec) bool { return s.Name == p.Operation })]
	var opts client.Options
	if spec.OnAttempt {
		opts.Attempt = p.Attempt
	}
	if spec.Guard == protocol.ByGeneration {
		opts.Generation = 1
	}
	for _, rule := range spec.Upload {
		opts.Upload = append(opts.Upload, slices.Repeat([]protocol.Source{protocol.BytesSource([]byte("x"))}, rule.Min)...)
	}
	c := &client.Client{Socket: p.Socket}
	defer c.Close()
	_, err := client.Call(context.Background(), c, protocol.Op[map[string]bool, any]{Spec: spec}, map[string]bool{"probe": true}, opts)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.FromAuthority {
		return Result{Stdout: string(refusal.Code), Stderr: refusal.Message}
	}
	return Result{Stderr: fmt.Sprint("the authority did not refuse: ", err)}
}
