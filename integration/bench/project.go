package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// signals holds two pipes that every slot can reach.
const signals = "/srv/signals"

// obedientWorker says that it runs, with its first instruction. Then it does what it is told, and says how that went.
const obedientWorker = `#!/bin/sh
echo 0 >` + signals + `/up
ace-assign piece next | grep -q 'Obey' || exec sh -c '
	ace-assign piece all --into /tmp/pieces && ace-assign submit --verdict succeeded --check nothing=passed --artifact task.md'
while read -r order; do
	eval "$order" >&2
	echo $? >` + signals + `/up
done <` + signals + `/down
`

// Tasks for that worker. One that is not told to obey submits the base, which leaves its attempt waiting for a review.
const (
	obey   = "obey.md"
	submit = "task.md"
)

// project is an installation in a bed, with a repository of its own.
type project struct {
	*config.Installation
	dir      string
	up, down *os.File
	answers  *bufio.Reader
	// launches counts, so that each has ids of its own.
	launches int
}

func install(name string, slots int) (*project, error) {
	p := &project{dir: bedDisk + "/" + name}
	if err := os.WriteFile("/root/worker.sh", []byte(obedientWorker), 0o755); err != nil {
		return nil, err
	}
	if err := shell("/", `
		test -d %[1]s || { mkdir -p %[1]s; mkfifo -m 666 %[1]s/up %[1]s/down; }
		git config --system user.name Bench
		git config --system user.email bench@example.invalid
		git init -q %[2]s && cd %[2]s
		echo Obey. >%[5]s
		echo Change nothing. >%[6]s
		git add -A && git commit -qm 'Add the tasks'
		ace-deploy init --project %[3]s --slots %[4]d --worker /root/worker.sh --ro-bind %[1]s --apply`, signals, p.dir, name, slots, obey, submit); err != nil {
		return nil, err
	}
	var err error
	if p.Installation, err = findProject(name); err != nil {
		return nil, err
	}
	// Held at both ends, a pipe never blocks an open or reports its end.
	if p.up, err = os.OpenFile(signals+"/up", os.O_RDWR, 0); err != nil {
		return nil, err
	}
	p.answers = bufio.NewReader(p.up)
	p.down, err = os.OpenFile(signals+"/down", os.O_RDWR, 0)
	return p, err
}

func findProject(name string) (*config.Installation, error) {
	deployment, err := config.Load()
	if err != nil {
		return nil, err
	}
	return deployment.Select(config.Selector{Project: name})
}

// assign is ace-assign as root runs it in the repository.
func (p *project) assign(args ...string) *exec.Cmd {
	cmd := exec.Command("ace-assign", append([]string{"--project", p.ProjectID}, args...)...)
	cmd.Dir = p.dir
	return cmd
}

// prepare returns the command that launches a new assignment in a slot, which is counted from 0.
func (p *project) prepare(slot int, task string, flags ...string) (*exec.Cmd, error) {
	p.launches++
	id := fmt.Sprint("job-", p.launches)
	out := fmt.Sprintf("/tmp/%s-%s", p.ProjectID, id)
	if err := run(p.assign(append([]string{"prepare", "--assignment", id, "--task", task, "--out", out}, flags...)...)); err != nil {
		return nil, err
	}
	head, err := exec.Command("git", "-C", p.dir, "rev-parse", "HEAD").Output()
	return p.assign("authority", "launch", "--json", "--mapping", p.Slots[slot].Mapping, "--assignment", id, "--mutation", id,
		"--base-head", strings.TrimSpace(string(head)), "--definition", out+"/definition.json", "--prepared-bundle", out+"/prepared.bundle"), err
}

// launch returns once the worker in the first slot has run its first instruction, and how long that took.
func (p *project) launch(task string, flags ...string) (protocol.AttemptID, time.Duration, error) {
	cmd, err := p.prepare(0, task, flags...)
	if err != nil {
		return "", 0, err
	}
	var took time.Duration
	started, start := make(chan error, 1), time.Now()
	go func() {
		err := p.await()
		took = time.Since(start)
		started <- err
	}()
	id, err := launched(cmd)
	if err != nil {
		return "", 0, err
	}
	err = <-started
	return id, took, err
}

// launched runs a command from prepare.
func launched(cmd *exec.Cmd) (protocol.AttemptID, error) {
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &complaints)
	}
	var reply protocol.Reservation
	err = json.Unmarshal(out, &reply)
	return reply.AttemptID, err
}

// await takes a worker's next answer.
func (p *project) await() error {
	if err := p.up.SetReadDeadline(time.Now().Add(5 * time.Minute)); err != nil {
		return err
	}
	answer, err := p.answers.ReadString('\n')
	if err == nil && answer != "0\n" {
		log, _ := exec.Command("sh", "-c", `ace-assign --project $0 logs $(ace-assign --project $0 status | grep -o -m 1 'att-\w*' | head -n 1)`, p.ProjectID).CombinedOutput()
		err = fmt.Errorf("the worker's command exited with %s%s", answer, log)
	}
	return err
}

// order has the one obedient worker run a line of shell.
func (p *project) order(line string, args ...any) error {
	if _, err := fmt.Fprintf(p.down, line+"\n", args...); err != nil {
		return err
	}
	return p.await()
}

func (p *project) terminate(id protocol.AttemptID) error {
	return run(p.assign("terminate", string(id)))
}

// leaveWaiting makes real attempts that take notes and have no process left.
func (p *project) leaveWaiting(count int) (ids []protocol.AttemptID, err error) {
	supervisor, err := p.startDriver()
	if err != nil {
		return nil, err
	}
	defer supervisor.Close()
	for range count {
		id, _, err := p.launch(submit)
		if err == nil {
			err = supervisor.Call("Driven.AwaitClosed", Target{Project: p.ProjectID, Attempts: []protocol.AttemptID{id}}, nil)
		}
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func (p *project) daemonUnit() string { return "ace-" + p.ProjectID + "-authority.service" }

func (p *project) daemonPID() (int, error) {
	out, err := exec.Command("systemctl", "show", "--value", "--property=MainPID", p.daemonUnit()).Output()
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(out)))
}

// awaitRepack returns once the daemon has no child, so that a repack does not slow the peer's turn.
func (p *project) awaitRepack() error {
	return shell("/", `cd "/sys/fs/cgroup$(systemctl show --value --property=ControlGroup %s)"; while [ "$(wc -l <cgroup.procs)" -gt 1 ]; do sleep 0.02; done`, p.daemonUnit())
}
