// Command ace-authorityd is the authority. In local mode, ace-assign starts it when it is needed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/rs/zerolog"
	"github.com/rs/zerolog/journald"

	"github.com/ace-authority/ace/daemon"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

const usage = `Usage:
  ace-authorityd --authority ID                  an installed, protected authority
  ace-authorityd --local GIT_DIR [--on-demand]   the local authority of one repository
  ace-authorityd verify|backup|restore|mirror    what ace-assign journal and the mirror's unit run

It logs JSON to standard error, or to the system journal under systemd.

Example:
  ace-authorityd --local "$(git rev-parse --git-common-dir)"

Flags:
`

const (
	idleExit = 30 * time.Second
	// maxLogBytes is the size at which a starting daemon sets the log aside.
	maxLogBytes = 1 << 20
)

func main() {
	if len(os.Args) > 1 && slices.Contains([]string{"verify", "backup", "restore", "mirror"}, os.Args[1]) {
		exit(offline(os.Args[1], os.Args[2:]))
	}
	authority := flag.String("authority", "", "the `id` of an authority in "+config.InstalledPath)
	gitDir := flag.String("local", "", "the git common `directory` of the repository")
	onDemand := flag.Bool("on-demand", false, "close standard error when ready, log to a file, and exit when idle")
	metrics := flag.String("metrics", "", "with --local, serve Prometheus at this loopback `address`, such as 127.0.0.1:9472")
	version := flag.Bool("version", false, "print the release")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	if *version {
		fmt.Println("ace-authorityd", protocol.Release)
		return
	}
	if (*gitDir == "") == (*authority == "") || (*onDemand || *metrics != "") && *gitDir == "" || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	// The live heap is a few megabytes, so the default would collect many times a second.
	debug.SetGCPercent(400)
	// The log and the publication each keep a processor for part of a sync, which would leave cores idle.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	var err error
	if *authority != "" {
		err = daemon.Protected{AuthorityID: *authority, Log: protectedLog()}.Run(ctx)
	} else {
		err = runLocal(ctx, *gitDir, *metrics, *onDemand)
	}
	stop()
	if !*onDemand || !errors.Is(err, daemon.ErrAlreadyServing) {
		exit(err)
	}
}

func exit(err error) {
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintln(os.Stderr, err)
	if _, policy := errors.AsType[*config.Error](err); policy {
		os.Exit(3)
	}
	os.Exit(1)
}

func protectedLog() zerolog.Logger {
	if underSystemd, _ := journal.StderrIsJournalStream(); underSystemd {
		return zerolog.New(withCause{journald.NewJournalDWriter()})
	}
	return zerolog.New(os.Stderr).With().Timestamp().Logger()
}

func runLocal(ctx context.Context, gitDir, metrics string, onDemand bool) error {
	gitDir, err := filepath.Abs(gitDir)
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(gitDir, "objects")); err != nil {
		return &config.Error{Cause: gitDir + " is not a git directory", Next: "pass what git rev-parse --git-common-dir prints"}
	}
	// Whoever started the daemon may have left it descriptors, such as a lock or a pipe that somebody reads to its end.
	if err := linuxsec.CloseInherited(); err != nil {
		return err
	}
	local := daemon.Local{Layout: config.Local{GitDir: gitDir}, Log: zerolog.New(os.Stderr).With().Timestamp().Logger(), OnReady: func() error { return nil }}
	if metrics != "" {
		if local.Metrics, err = net.Listen("tcp", metrics); err != nil {
			return err
		}
	}
	if onDemand {
		local.IdleExit, local.OnReady = idleExit, func() error { return logTo(local.Layout.Log()) }
	}
	return local.Run(ctx)
}

func logTo(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogBytes {
		_ = os.Rename(path, path+".1")
	}
	return linuxsec.ReopenStderr(path)
}
