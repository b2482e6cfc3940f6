// Command ace-runner launches the workers and review commands of an authority's tasks. It keeps no state of its own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/launcher"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

const usage = `Usage:
  ace-runner --project ID       for an installed project; its unit runs this as the launcher's account
  ace-runner --local GIT_DIR    for one repository; its daemon starts this when it is needed

Flags:
`

const (
	// idleTimeout ends a local runner that has nothing to do.
	idleTimeout = 5 * time.Second
	// daemonRetryDelay separates the tries to start a local daemon that does not start.
	daemonRetryDelay = time.Second
)

func main() {
	project := flag.String("project", "", "the `id` of an installed project")
	gitDir := flag.String("local", "", "the git common `directory` of the repository")
	showVersion := flag.Bool("version", false, "print the release")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	if *showVersion {
		fmt.Println("ace-runner", protocol.Release)
		return
	}
	if (*project == "") == (*gitDir == "") || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	var err error
	if *project != "" {
		err = runProtected(ctx, *project)
	} else {
		err = runLocal(ctx, *gitDir)
	}
	if stop(); err == nil {
		return
	}
	logError(err)
	if _, isPolicy := errors.AsType[*config.Error](err); isPolicy {
		os.Exit(3)
	}
	os.Exit(1)
}

func logError(err error) { fmt.Fprintln(os.Stderr, "ace-runner:", err) }

func newRunner(c *client.Client, backend launcher.Backend) *launcher.Runner {
	c.RetryTimeout, c.OnJournalHalt = client.UnlimitedRetryTimeout, func(error) {}
	return &launcher.Runner{Client: c, Backend: backend, OnError: logError}
}

func runProtected(ctx context.Context, project string) error {
	deployment, err := config.Load()
	if err != nil {
		return err
	}
	installed, err := deployment.Select(config.Selector{Project: project})
	if err != nil {
		return err
	}
	c, err := client.Protected(installed)
	if err != nil {
		return err
	}
	newRunner(c, launcher.Slots{Installed: installed, Converse: linuxsec.Converse}).Run(ctx)
	return nil
}

// runLocal signals that it is ready by closing standard error. It returns at once if the repository has a runner.
func runLocal(ctx context.Context, gitDir string) error {
	gitDir, err := filepath.Abs(gitDir)
	if err != nil {
		return err
	}
	layout := config.Local{GitDir: gitDir}
	c, err := client.Local(gitDir, nil)
	if err != nil {
		return err
	}
	lock, err := linuxsec.TryLock(layout.Runtime())
	if errors.Is(err, linuxsec.ErrLocked) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := linuxsec.ReopenStderr(layout.Log()); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		if linuxsec.AwaitRemoval(ctx, layout.Runtime()) == nil {
			stop()
		}
	}()
	runner, startDaemon := newRunner(c, &launcher.Local{Layout: layout}), c.StartDaemon
	runner.IdleTimeout = idleTimeout
	// While it holds environments the runner outlives any daemon, and starts the next one, so that deadlines keep holding.
	c.StartDaemon = func(ctx context.Context) error {
		if runner.IsIdle() || !linuxsec.Exists(layout.Runtime()) {
			stop()
			return launcher.ErrIdle
		}
		if err := startDaemon(ctx); err != nil && ctx.Err() == nil {
			time.Sleep(daemonRetryDelay) // The next command that a person types reports the cause.
		}
		return nil
	}
	runner.Run(ctx)
	return nil
}
