// Command bench measures the shipped commands beside their peers, taking turns
// within one run so that both see the same machine. See docs/performance.md.
//
// It is a module of its own so that the product does not depend on etcd.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ace-authority/ace/protocol"
)

// benchmark is one row of the report.
type benchmark struct {
	name    string
	mode    protocol.Mode
	goal    goal
	measure func(context.Context, workspace) (result, error)
}

var benchmarks = []benchmark{
	{"cas-1", protocol.Protected, goal{AtLeast: 2}, throughput{connections: 1}.measure},
	{"cas-64", protocol.Protected, goal{AtLeast: 3}, throughput{connections: 64}.measure},
	{"status-64", protocol.Protected, goal{AtLeast: 3}, throughput{connections: 64, read: true}.measure},
	{"cli", protocol.Protected, goal{AtMost: 2.5}, measureCLI},
	{"launch", protocol.Protected, goal{AtMost: 2}, measureLaunch},
	{"close", protocol.Protected, goal{AtMost: 3}, measureClose},
	{"local-run", protocol.Local, goal{AtMost: 2}, localRun{}.measure},
	{"sandbox", protocol.Local, goal{}, measureSandbox},
	{"artifact-64m", protocol.Protected, goal{AtMost: 3}, measureArtifact},
	{"history-write", protocol.Protected, goal{AtMost: 1.2}, measureHistoryWrite},
	{"history-start", protocol.Protected, goal{AtMost: 2}, measureHistoryStart},

	{"cli-local", protocol.Local, goal{}, measureLocalCLI},
	{"local-review", protocol.Local, goal{}, localRun{reviewed: true}.measure},
	{"merge-32", protocol.Local, goal{}, measureMerge},
	{"mcp", protocol.Local, goal{}, measureMCP},
	{"idle", protocol.Protected, goal{}, measureIdle},
	{"source-1g", protocol.Protected, goal{}, measureLongHistory},
	{"pieces-1000", protocol.Protected, goal{}, measurePieces},
	{"artifacts-256", protocol.Protected, goal{}, measureArtifacts},
	{"slots-64", protocol.Protected, goal{}, measureSlots},
	{"status-100k", protocol.Local, goal{}, measureManyAttempts},
	{"verify", protocol.Protected, goal{}, measureVerify},

	{"context-100", protocol.Local, goal{AtLeast: 10}, contextBenchmark{items: 100}.measure},
	{"context-1k", protocol.Local, goal{AtLeast: 10}, contextBenchmark{items: 1_000}.measure},
	{"context-10k", protocol.Local, goal{AtLeast: 10}, contextBenchmark{items: 10_000}.measure},
}

// workspace is what a benchmark may use. Both paths are absolute.
type workspace struct {
	bin     string // the shipped commands
	scratch string // empty, and removed afterwards
}

// errNoPeer marks a row that this machine lacks the programs or the rights to measure.
var errNoPeer = errors.New("it cannot run here")

func main() {
	if playPart(os.Args[1:]) {
		return
	}
	bin := flag.String("bin", "bin", "the `directory` that make build filled")
	out := flag.String("out", "build/bench.json", "the `file` for the results; both sides keep their data beside it")
	only := flag.String("only", "", "measure only these `rows`, separated by commas")
	flag.Parse()
	if flag.NArg() > 0 {
		exitOn(fmt.Errorf("unexpected argument %q; name rows with -only", flag.Arg(0)), 2)
	}
	chosen, err := choose(*only)
	exitOn(err, 2)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	rows, err := measureAll(ctx, chosen, *only != "", *bin, filepath.Dir(*out))
	stop()
	exitOn(errors.Join(err, printTable(os.Stdout, rows), writeJSON(*out, rows)), 1)
}

// playPart reports whether the arguments made this process one of a row's helpers, which has then ended.
func playPart(args []string) bool {
	switch {
	case len(args) == 3 && args[0] == serveEtcdCommand:
		exitOn(serveEtcd(args[1], args[2]), 1)
	case len(args) == 2 && args[0] == inBedCommand:
		exitOn(measureHere(args[1]), 1)
	case len(args) == 1 && args[0] == driveCommand:
		exitOn(drive(), 1)
	case len(args) == 1 && args[0] == hostCommand:
		exitOn(playHost(context.Background()), 1)
	default:
		return false
	}
	return true
}

func exitOn(err error, code int) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(code)
	}
}

func choose(only string) ([]benchmark, error) {
	if only == "" {
		return benchmarks, nil
	}
	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	var chosen []benchmark
	for name := range strings.SplitSeq(only, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("there is no row %q; choose from %s", name, strings.Join(names, ", "))
		}
		chosen = append(chosen, benchmarks[i])
	}
	return chosen, nil
}

// measureAll goes on after a row fails, so that one fault does not hide the other
// figures. A missing peer is a failure only if its row was asked for by name.
func measureAll(ctx context.Context, chosen []benchmark, byName bool, bin, dataDir string) ([]result, error) {
	rows := []result{}
	var failures []error
	for _, b := range chosen {
		fmt.Fprintln(os.Stderr, "measuring", b.name)
		row, err := measureOne(ctx, b, bin, dataDir)
		switch {
		case ctx.Err() != nil:
			return rows, context.Cause(ctx)
		case err == nil:
			row.Name, row.goal = b.name, b.goal
			rows = append(rows, row)
		case errors.Is(err, errNoPeer) && !byName:
			fmt.Fprintf(os.Stderr, "skipped %s: %v\n", b.name, err)
		default:
			failures = append(failures, fmt.Errorf("%s: %w", b.name, err))
		}
	}
	return rows, errors.Join(failures...)
}

func measureOne(ctx context.Context, b benchmark, bin, dataDir string) (row result, err error) {
	var w workspace
	if w.bin, err = filepath.Abs(bin); err != nil {
		return row, err
	}
	if _, err := os.Stat(w.command("ace-assign")); err != nil {
		return row, fmt.Errorf("%w; run make build, or set -bin", err)
	}
	if dataDir, err = filepath.Abs(dataDir); err != nil {
		return row, err
	}
	if err := os.MkdirAll(dataDir, 0o755); err != nil {
		return row, err
	}
	if w.scratch, err = os.MkdirTemp(dataDir, "bench-data-"); err != nil {
		return row, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(w.scratch)) }()
	if b.mode == protocol.Protected {
		return measureInBed(ctx, b.name, w)
	}
	return b.measure(ctx, w)
}

func (w workspace) command(name string) string { return filepath.Join(w.bin, name) }
