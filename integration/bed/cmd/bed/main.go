// Command bed builds the test beds and runs scripts in them.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/ace-authority/ace/integration/bed"
)

const usage = `usage: bed build [KIND...]   build the beds ahead of their first use (default: all)
       bed run KIND DIR      run DIR/run.sh as root in a fresh bed, with DIR at /bed

KIND is one of %v.
The exit status is that of run.sh, or 125 if the bed itself failed.
`

const (
	exitUsage       = 2
	exitBedFailed   = 125
	exitInterrupted = 130
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()

	var status int
	var err error
	switch {
	case len(args) >= 1 && args[0] == "build":
		err = build(ctx, args[1:])
	case len(args) == 3 && args[0] == "run":
		status, err = bed.Run(ctx, bed.Kind(args[1]), args[2], os.Stdout)
	default:
		fmt.Fprintf(os.Stderr, usage, bed.Kinds())
		return exitUsage
	}
	if err == nil {
		return status
	}
	fmt.Fprintln(os.Stderr, "bed:", err)
	if ctx.Err() != nil {
		return exitInterrupted
	}
	return exitBedFailed
}

func build(ctx context.Context, names []string) error {
	var kinds []bed.Kind
	for _, name := range names {
		kinds = append(kinds, bed.Kind(name))
	}
	if len(kinds) == 0 {
		kinds = bed.Kinds()
	}
	for _, kind := range kinds {
		if err := bed.Build(ctx, kind); err != nil {
			return fmt.Errorf("%s: %w", kind, err)
		}
		fmt.Println(kind, "is ready")
	}
	return nil
}
