package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ace-authority/ace/client/projectcontext/contexttest"
)

const (
	contextMemoryGoal = 0.5
	// A row takes more than the fewest rounds only while it is within its time.
	contextMinRounds, contextMaxRounds = 3, 15
	contextTime                        = 15 * time.Second
)

// contextBenchmark compares whole processes that compile one prompt from a contract of so many items.
type contextBenchmark struct{ items int }

func (b contextBenchmark) measure(ctx context.Context, w workspace) (result, error) {
	peerCommand, err := installContextPeer(ctx)
	if err != nil {
		return result{}, err
	}
	project, err := contexttest.Write(filepath.Join(w.scratch, "project"), b.items)
	if err != nil {
		return result{}, err
	}
	query := append(project.QueryArgs(), "--prompt")
	ours := &compiler{dir: project.Dir, argv: slices.Concat([]string{w.command("project-context")}, query)}
	peer := &compiler{dir: project.Dir, argv: slices.Concat(peerCommand, query)}

	if err := checkPrompts(ctx, project, ours, peer); err != nil {
		return result{}, err
	}
	if err := compareCompilers(ctx, ours, peer); err != nil {
		return result{}, err
	}
	return result{
		Ours: millis(median(ours.times)), Peer: millis(median(peer.times)), Unit: "ms",
		Ratio: median(peer.times).Seconds() / median(ours.times).Seconds(),
		Also:  []figure{{"peak MiB", ours.peakMiB, goal{AtMost: contextMemoryGoal * peer.peakMiB}}},
	}, nil
}

// checkPrompts makes sure that both sides do the same job. It also warms the page cache.
func checkPrompts(ctx context.Context, project contexttest.Project, ours, peer *compiler) error {
	items, err := readContract(project.Dir)
	if err != nil {
		return err
	}
	for _, c := range []*compiler{ours, peer} {
		if c.prompt, err = c.run(ctx); err != nil {
			return err
		}
		if !slices.Contains(promptContent(c.prompt, items), project.Delivered+": "+project.Statement) {
			return fmt.Errorf("%s left out item %s, which the task always gets", c, project.Delivered)
		}
	}
	return sameContent(ours.prompt, peer.prompt, items)
}

func compareCompilers(ctx context.Context, ours, peer *compiler) (err error) {
	// Tracing slows a process, so memory has a run of its own.
	for _, c := range []*compiler{ours, peer} {
		if c.peakMiB, err = peakMemory(c.command(ctx)); err != nil {
			return fmt.Errorf("measure the memory of %s: %w", c, err)
		}
	}
	start := time.Now()
	for round := 0; round < contextMinRounds || round < contextMaxRounds && time.Since(start) < contextTime; round++ {
		for _, c := range inTurn(round, ours, peer) {
			if err := c.time(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// compiler is one side's command line and what was measured of it.
type compiler struct {
	dir     string
	argv    []string
	prompt  string // from its first run
	times   []time.Duration
	peakMiB float64
}

func (c *compiler) String() string { return strings.Join(c.argv, " ") }

func (c *compiler) command(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.argv[0], c.argv[1:]...)
	// With no environment, nothing like NODE_OPTIONS or GOGC can tune either side.
	cmd.Dir, cmd.Env = c.dir, []string{}
	return cmd
}

func (c *compiler) run(ctx context.Context) (string, error) {
	var complaints bytes.Buffer
	cmd := c.command(ctx)
	cmd.Stderr = &complaints
	prompt, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", c, err, &complaints)
	}
	return string(prompt), nil
}

// time counts a run only if it did the same work as every other.
func (c *compiler) time(ctx context.Context) error {
	start := time.Now()
	prompt, err := c.run(ctx)
	elapsed := time.Since(start)
	if err != nil {
		return err
	}
	if prompt != c.prompt {
		return fmt.Errorf("%s printed another prompt than in its first run", c)
	}
	c.times = append(c.times, elapsed)
	return nil
}
