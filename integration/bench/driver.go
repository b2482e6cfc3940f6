package main

import (
	"context"
	"errors"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// driveCommand makes this program a driver.
const driveCommand = "drive"

// driver is a child with a supervisor's account and no privilege, as the authority requires of its callers. It makes the load.
type driver struct{ *rpc.Client }

type pipes struct {
	io.Reader
	io.WriteCloser
}

func (p *project) startDriver() (driver, error) {
	cmd := exec.Command(bedBin+"/bench", driveCommand)
	cmd.Dir, cmd.Env, cmd.Stderr = "/", []string{"PATH=" + os.Getenv("PATH")}, os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return driver{}, err
	}
	if err := linuxsec.StartAs(linuxsec.Account(p.Account(p.Project.SupervisorUIDs[0])), cmd); err != nil {
		return driver{}, err
	}
	return driver{rpc.NewClient(pipes{out, in})}, nil
}

// driveAuthority starts a driver with a connection for each attempt.
func (p *project) driveAuthority(attempts []protocol.AttemptID) (driver, error) {
	d, err := p.startDriver()
	if err != nil {
		return d, err
	}
	return d, d.Call("Driven.Connect", Target{Project: p.ProjectID, Attempts: attempts}, nil)
}

// driveEtcd starts etcd, and a driver with so many connections to it.
func (p *project) driveEtcd(connections int) (d driver, pid int, err error) {
	const sockets = "/run/etcd"
	etcd := exec.Command(bedBin+"/bench", serveEtcdCommand, bedDisk+"/etcd", sockets)
	etcd.Stderr = os.Stderr
	if err := errors.Join(os.Mkdir(sockets, 0o755), etcd.Start()); err != nil {
		return d, 0, err
	}
	if d, err = p.startDriver(); err != nil {
		return d, 0, err
	}
	return d, etcd.Process.Pid, d.Call("Driven.Connect", Target{EtcdSockets: sockets, Connections: connections}, nil)
}

func (d driver) turn(order Order) (turn Turn, err error) {
	err = d.Call("Driven.Turn", order, &turn)
	return turn, err
}

func (d driver) verify() error { return d.Call("Driven.Verify", true, nil) }

// command is a side that runs a whole process with the driver's account.
func (d driver) command(argv ...string) side {
	return func() (took time.Duration, err error) {
		err = d.Call("Driven.Time", argv, &took)
		return took, err
	}
}

func drive() error {
	if err := rpc.Register(new(Driven)); err != nil {
		return err
	}
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
	return nil
}

// Driven is a driver from inside. Package rpc needs it exported.
type Driven struct{ load *load }

// Target is a project's authority, or etcd.
type Target struct {
	Project     string
	Attempts    []protocol.AttemptID
	EtcdSockets string
	Connections int
}

// Connect makes every connection.
func (d *Driven) Connect(target Target, _ *bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if target.EtcdSockets != "" {
		etcd, err := connectEtcd(ctx, target.EtcdSockets, target.Connections)
		d.load = newLoad(etcd, target.Connections)
		return err
	}
	installed, err := findProject(target.Project)
	if err != nil {
		return err
	}
	authority, err := connectAuthority(ctx, func() (*client.Client, error) { return client.Protected(installed) }, target.Attempts)
	d.load = newLoad(authority, len(target.Attempts))
	return err
}

// AwaitClosed returns once the first attempt's worker has left its slot free.
func (*Driven) AwaitClosed(target Target, _ *bool) error {
	installed, err := findProject(target.Project)
	if err != nil {
		return err
	}
	c, err := client.Protected(installed)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.Attempt(target.Attempts[0]).AwaitStatus(context.Background(), func(s *protocol.Status) bool { return s.WorkerScope.Closed })
	return err
}

// Turn runs the load once.
func (d *Driven) Turn(order Order, turn *Turn) (err error) {
	*turn, err = d.load.run(context.Background(), order)
	return err
}

// Verify reads back all that was written.
func (d *Driven) Verify(bool, *bool) error { return d.load.verify(context.Background()) }

// Time runs a command, which must succeed.
func (*Driven) Time(argv []string, took *time.Duration) (err error) {
	*took, err = timed(func() error { return run(exec.Command(argv[0], argv[1:]...)) })()
	return err
}
