// Command ace-executor performs one outside effect for the authority. systemd or the local daemon starts it; people do not.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/daemon/internal/executor"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

const usage = `Usage:
  ace-executor --project ID --service ID   an installed receiver
  ace-executor --local GIT_DIR             the user's own, for one repository

It is started for you, with the authority's connection as standard input. Example:
  sudo ace-deploy init --project web --services services.json --apply
`

// restartDelay follows a failed start of the local daemon.
const restartDelay = time.Second

func main() {
	flags := flag.NewFlagSet("ace-executor", flag.ExitOnError)
	flags.Usage = func() { fmt.Fprint(os.Stderr, usage) }
	project, service, gitDir := flags.String("project", "", ""), flags.String("service", "", ""), flags.String("local", "", "")
	help, version := flags.Bool("help", false, ""), flags.Bool("version", false, "")
	_ = flags.Parse(os.Args[1:])
	var err error
	switch {
	case *help:
		fmt.Print(usage)
	case *version:
		fmt.Println("ace-executor", protocol.Release)
	case (*project == "") == (*gitDir == "") || (*project == "") != (*service == "") || flags.NArg() > 0:
		flags.Usage()
		os.Exit(2)
	case *project != "":
		err = serveInstalled(*project, *service)
	default:
		err = serve(uint32(os.Geteuid()), func() (*executor.Executor, error) { return local(config.Local{GitDir: *gitDir}) })
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "ace-executor:", err)
		os.Exit(1)
	}
}

// serve takes an order only from the authority's account.
func serve(authority uint32, load func() (*executor.Executor, error)) error {
	if peer, err := unix.GetsockoptUcred(unix.Stdin, unix.SOL_SOCKET, unix.SO_PEERCRED); err != nil || peer.Uid != authority {
		return errors.Join(errors.New("standard input is not a connection from the authority"), err)
	}
	return executor.Serve(context.Background(), os.Stdin, func() (*executor.Executor, error) {
		e, err := load()
		if err == nil {
			e.Authority.RetryTimeout = client.UnlimitedRetryTimeout
			e.Authority.OnJournalHalt = func(cause error) { fmt.Fprintln(os.Stderr, "ace-executor: waiting:", cause) }
		}
		return e, err
	})
}

func serveInstalled(project, service string) error {
	deployment, err := config.Load()
	if err != nil {
		return err
	}
	installed, err := deployment.Select(config.Selector{Project: project})
	if err != nil {
		return err
	}
	receiver := installed.Project.ServiceReceivers[service]
	if int(receiver.ExecutorUID) != os.Geteuid() || receiver.StagingRoot == "" {
		return fmt.Errorf("uid %d is not the executor of service %q; let its unit start this command", os.Geteuid(), service)
	}
	return serve(installed.Authority.UID, func() (*executor.Executor, error) {
		policy, err := config.ReadServicePolicy(project)
		if err != nil {
			return nil, err
		}
		// Only root can read the files themselves. systemd gives this process copies.
		for name := range policy.Credentials {
			policy.Credentials[name] = filepath.Join(os.Getenv("CREDENTIALS_DIRECTORY"), name)
		}
		authority, err := client.Protected(installed)
		return &executor.Executor{Authority: authority, Policy: policy, Staging: receiver.StagingRoot, CheckProgram: config.CheckProtected}, err
	})
}

func local(layout config.Local) (*executor.Executor, error) {
	policy, err := layout.ReadServicePolicy()
	if err != nil {
		return nil, err
	}
	if policy == nil {
		return nil, &config.Error{Cause: "this repository has no policy for outside effects", Next: "write " + layout.Services() + ", as ace-assign delivery --help shows"}
	}
	authority, err := client.Local(layout.GitDir, func() (string, error) { return config.Sibling("ace-authorityd") })
	if err != nil {
		return nil, err
	}
	startDaemon := authority.StartDaemon
	// A daemon that cannot start, as on a full disk, is an outage too. Only the removal of its state ends the retries.
	authority.StartDaemon = func(ctx context.Context) error {
		if _, err := os.Stat(layout.Journal()); err != nil {
			return err
		}
		if startDaemon(ctx) != nil {
			time.Sleep(restartDelay)
		}
		return nil
	}
	return &executor.Executor{Authority: authority, Policy: policy, Staging: layout.Staging(), CheckProgram: func(string) error { return nil }}, nil
}
