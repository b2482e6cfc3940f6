package slot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// host is the root of one scope. It starts one command, adopts every orphan
// below it, and outlives both that command and any daemon.
type host struct {
	Options
	attempt *client.Attempt
	// abandoned ends when nobody will take its reports. stopping ends then too, and when it is asked to stop the scope.
	abandoned, stopping context.Context
	stop                context.CancelFunc
	launches            chan launch
	secrets             secret.Set
	terms               protocol.Terms
	// awaitCheckout returns once the checkout is complete. No reaper may run before that, since it would collect git.
	awaitCheckout func() error
	// started is closed once pid is set.
	started chan struct{}
	pid     int
	// unavailable is closed once no command can be started any more.
	unavailable chan struct{}
	// empty is closed once the host has no children, will start none, and has nothing left to report.
	empty chan struct{}
}

// launch is a request to start the command.
type launch struct {
	pane   *native.Node
	result chan error
}

// Host serves the native protocol until it is signalled or, in local mode, its socket is removed. It returns its exit status.
func Host(options Options) (int, error) {
	// The command dies with the thread that started it, so that must be one that lasts.
	runtime.LockOSThread()
	if err := linuxsec.BecomeSubreaper(); err != nil {
		return 0, err
	}
	// Catching these also gives the command their default actions, whatever the daemon inherited.
	ending, end := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	defer end()
	stopping, stop := context.WithCancel(ending)
	defer stop()
	h := &host{
		Options: options, attempt: options.client().Attempt(options.Attempt), abandoned: ending, stopping: stopping, stop: stop,
		launches: make(chan launch), started: make(chan struct{}), unavailable: make(chan struct{}), empty: make(chan struct{}),
	}
	h.attempt.Client.OnJournalHalt = func(error) {}
	listener, err := h.listen()
	if err != nil {
		return 0, err
	}
	go h.serve(listener)
	if h.protected() {
		// There SIGTERM is how the authority stops a scope, and it wants the last output. systemd bounds the wait.
		h.abandoned = context.Background()
	} else {
		go func() {
			if linuxsec.AwaitRemoval(ending, h.Listen) == nil {
				end()
			}
		}()
		if err := linuxsec.ReopenStderr(os.DevNull); err != nil {
			return 0, err
		}
	}
	exit, err := h.live()
	if err != nil {
		return 0, err
	}
	close(h.empty)
	<-ending.Done()
	if h.ExitWithCommand {
		return exit.Code, nil
	}
	return 0, nil
}

// live returns without an error only with the scope empty.
func (h *host) live() (exit protocol.Exit, err error) {
	checkout, pack, err := h.enter()
	if errors.Is(err, protocol.Unauthorized) || errors.Is(err, protocol.Missing) {
		return exit, err
	}
	if err == nil {
		h.terms, err = h.attempt.FetchTerms(h.stopping)
	}
	if err == nil {
		err = createCheckoutDirectory(checkout)
	}
	creationErr := err
	h.awaitCheckout = sync.OnceValue(func() error {
		defer pack.Close()
		if creationErr != nil {
			return creationErr
		}
		if err := fillCheckout(h.stopping, checkout, h.terms.Checkout, io.NewSectionReader(pack, 0, math.MaxInt64)); err != nil {
			return err
		}
		return h.addCheckFiles(checkout)
	})
	go h.awaitCheckout() //nolint:errcheck // The launch gets the same result.
	cmd, output := h.awaitLaunch(checkout, creationErr)
	close(h.unavailable)
	if cmd == nil {
		<-h.stopping.Done()
		_ = h.awaitCheckout()
		return exit, reap(0).stop()
	}
	select {
	case <-cmd.getExited():
	case <-h.stopping.Done():
	}
	job := &snapshotJob{Start: checkout.Head, Terms: h.terms}
	stopped, reported := !closed(cmd.getExited()), make(chan struct{})
	go func() {
		defer close(reported)
		<-cmd.getExited()
		exit = cmd.getExit()
		exit.Stopped = stopped
		// A refusal means that the attempt is over, and has no use for the report.
		job.Leftovers, job.SavedDigests, _ = h.attempt.ReportExit(h.abandoned, exit)
	}()
	if err := cmd.stop(); err != nil {
		return protocol.Exit{}, err
	}
	<-reported
	remark, err := cmd.finish(job, output)
	output.finish(remark)
	return exit, err
}

// awaitLaunch starts the command when the launcher asks, unless the checkout failed. It returns nil if none was started.
func (h *host) awaitLaunch(checkout protocol.Checkout, err error) (cmd command, output *recorder) {
	select {
	case <-h.stopping.Done():
		return nil, nil
	case request := <-h.launches:
		if err == nil && !h.protected() {
			err = h.loadLauncherSecrets(checkout.Plan, request.pane.Secrets)
		}
		if err == nil {
			cmd, output, err = h.spawn(request.pane, checkout)
		}
		request.result <- err
		return cmd, output
	}
}

func (h *host) spawn(pane *native.Node, checkout protocol.Checkout) (command, *recorder, error) {
	if checkout.Plan.IsSandboxed() != (pane.Sandbox != nil) {
		return nil, nil, fmt.Errorf("the pane's sandbox does not match the plan's isolation %q", checkout.Plan.Isolation)
	}
	reader, writer, err := openOutput(checkout.Plan.Terminal)
	if err != nil {
		return nil, nil, err
	}
	defer writer.Close()
	variables := map[string]string{}
	maps.Copy(variables, pane.Env)
	checkoutPath := checkout.Plan.Checkout
	if pane.Sandbox != nil {
		checkoutPath = pane.Cwd
	}
	setCheckVariables(variables, checkout, checkoutPath)
	// Standard input is /dev/null. Nobody is there to type, so a command that asks gets an end of file and does not hang.
	process := &exec.Cmd{Path: pane.Command[0], Args: pane.Command, Env: []string{}, Stdout: writer, Stderr: writer}
	for name, value := range variables {
		process.Env = append(process.Env, name+"="+value)
	}
	start := h.startDirect
	if pane.Sandbox != nil {
		start = h.startSandboxed
	}
	cmd, err := start(process, pane, checkout)
	if err != nil {
		return nil, nil, err
	}
	h.pid = process.Process.Pid
	close(h.started)
	return cmd, record(h.abandoned, h.attempt, reader, h.secrets), nil
}
