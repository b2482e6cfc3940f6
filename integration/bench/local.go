package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// trivialWorker takes its task and submits the base unchanged.
const trivialWorker = `ace-assign piece all --into "$(mktemp -d)" && ace-assign submit --check nothing=passed --artifact task.md --verdict `

// repository is a scratch git repository with one commit, for local mode.
type repository struct {
	workspace
	ctx context.Context
	dir string
}

// newRepository has so many files of 1 KiB, fifty to a directory. The caller stops it.
func newRepository(ctx context.Context, w workspace, name string, files int) (repository, error) {
	r := repository{workspace: w, ctx: ctx, dir: filepath.Join(w.scratch, name)}
	err := errors.Join(os.MkdirAll(r.getTemporaryDirectory(), 0o700), os.Mkdir(r.dir, 0o755), os.WriteFile(filepath.Join(r.dir, "task.md"), []byte("Change nothing.\n"), 0o644))
	for i := 1; err == nil && i < files; i++ {
		path := filepath.Join(r.dir, fmt.Sprintf("dir%d/file%d", i/50, i))
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, payload(0, i), 0o644))
	}
	if err != nil {
		return r, err
	}
	return r, run(r.process("sh", "-ec", "git init -q; git add -A; git -c user.name=Bench -c user.email=bench@example.invalid commit -qm 'Add the files'; git gc -q"))
}

// process keeps the user's git settings out, and every file in the scratch directory.
func (r repository) process(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.ctx, program, args...)
	cmd.Dir = r.dir
	cmd.Env = []string{"PATH=" + r.bin + ":" + os.Getenv("PATH"), "HOME=" + r.scratch, "TMPDIR=" + r.getTemporaryDirectory(), "GIT_CONFIG_NOSYSTEM=1"}
	// Interrupted, ace-assign ends its worker. Killed, it would leave it running.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

func (r repository) getTemporaryDirectory() string { return filepath.Join(r.scratch, "tmp") }

func (r repository) assign(args ...string) *exec.Cmd {
	return r.process(r.command("ace-assign"), args...)
}

func (r repository) stop() {
	r.ctx = context.WithoutCancel(r.ctx)
	_ = r.assign("authority", "stop").Run() // There may be none.
}

func (r repository) connect() (*client.Client, error) {
	return client.Local(filepath.Join(r.dir, ".git"), func() (string, error) { return r.command("ace-authorityd"), nil })
}

// startAttempts makes unscoped attempts, each of an assignment of its own, and calls then with each.
func (r repository) startAttempts(count int, then func(context.Context, *client.Attempt) error) error {
	c, err := r.connect()
	if err != nil {
		return err
	}
	defer c.Close()
	head, err := r.process("git", "rev-parse", "HEAD").Output()
	if err != nil {
		return err
	}
	writers := min(count, 50)
	return atOnce(r.ctx, writers, func(ctx context.Context, writer int) error {
		for i := writer; i < count; i += writers {
			request := protocol.StartRequest{AssignmentID: protocol.NewID[protocol.AssignmentID]("asg"), Step: protocol.DefaultStep, BaseHead: protocol.Commit(strings.TrimSpace(string(head)))}
			reservation, err := c.StartAttempt(ctx, request)
			if err == nil {
				err = then(ctx, c.Attempt(reservation.AttemptID))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// withAttempts returns a repository in which so many attempts have ended.
func withAttempts(ctx context.Context, w workspace, count int) (repository, error) {
	r, err := newRepository(ctx, w, fmt.Sprint("attempts-", count), 1)
	if err != nil {
		return r, err
	}
	return r, r.startAttempts(count, func(ctx context.Context, attempt *client.Attempt) error {
		status, err := attempt.GetStatus(ctx)
		if err == nil {
			receipt := protocol.NewReceipt(status, status.BaseHead, protocol.VerdictFailed)
			_, err = attempt.FinishUnscoped(ctx, protocol.BytesSource(receipt.Encode()), nil)
		}
		return err
	})
}

func (r repository) status(args ...string) side {
	return timed(func() error { return run(r.assign(append([]string{"status"}, args...)...)) })
}

// coldStatus has to start the daemon first.
func (r repository) coldStatus() side {
	return func() (time.Duration, error) {
		r.stop()
		return r.status()()
	}
}

func measureLocalCLI(ctx context.Context, w workspace) (result, error) {
	r, err := withAttempts(ctx, w, cliAttempts)
	defer r.stop()
	if err := errors.Join(err, buildEmptyProgram(ctx, w.scratch)); err != nil {
		return result{}, err
	}
	return compare(cliRounds, r.status(), timed(func() error { return run(r.process(filepath.Join(w.scratch, emptyProgram))) }))
}

func measureManyAttempts(ctx context.Context, w workspace) (row result, err error) {
	many, manyErr := withAttempts(ctx, w, 100_000)
	defer many.stop()
	few, fewErr := withAttempts(ctx, w, 1_000)
	defer few.stop()
	if err := errors.Join(manyErr, fewErr); err != nil {
		return row, err
	}
	if row, err = compare(51, many.status(), few.status()); err != nil {
		return row, err
	}
	all, err := compare(3, many.status("--limit=0"), many.status("--state=running"))
	if err != nil {
		return row, err
	}
	start, err := compare(9, many.coldStatus(), few.coldStatus())
	row.Also = []figure{{"ms to list all", all.Ours, goal{}}, {"ms to list the running", all.Peer, goal{}}, {"ratio with the daemon's start", start.Ratio, goal{}}}
	return row, err
}

// localRun compares run with as many clones, and their removal, as it makes checkouts.
type localRun struct{ reviewed bool }

func (b localRun) measure(ctx context.Context, w workspace) (result, error) {
	r, err := newRepository(ctx, w, "repo", 5000)
	defer r.stop()
	if err != nil {
		return result{}, err
	}
	// With no review only a failure ends the attempt, as a success would wait for a person.
	args, want, clone := []string{"--", "sh", "-c", trivialWorker + "failed"}, protocol.Failed, "git clone -q --shared . ../clone; rm -rf ../clone;"
	if b.reviewed {
		args, want, clone = []string{"--allow-empty", "--review", "true", "--", "sh", "-c", trivialWorker + "succeeded"}, protocol.Succeeded, clone+clone
	}
	return compare(15, timed(func() error {
		return ended(r.assign(append([]string{"run", "--json", "--task", "task.md"}, args...)...), func(s *protocol.Status) bool {
			return s.State == want && s.SubmittedResult != nil
		})
	}), timed(func() error { return run(r.process("sh", "-ec", clone)) }))
}

// ended runs run --json, whose exit status says less than what it prints.
func ended(cmd *exec.Cmd, well func(*protocol.Status) bool) error {
	out, _ := cmd.Output()
	var status protocol.Status
	if err := json.Unmarshal(out, &status); err != nil || !well(&status) {
		return fmt.Errorf("run did not do the whole job, and printed: %s", out)
	}
	return nil
}
