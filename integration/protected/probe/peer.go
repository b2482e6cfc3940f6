package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// ask [main-thread|every-thread] asks for the authority's status, after setting NoNewPrivs there.
func ask(ctx context.Context, args []string) error {
	if len(args) > 0 {
		call := syscall.RawSyscall6
		if args[0] == "every-thread" {
			call = syscall.AllThreadsSyscall6
		}
		if _, _, errno := call(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0); errno != 0 {
			return errno
		}
	}
	c, err := authority()
	if err != nil {
		return err
	}
	return status(ctx, c)
}

func status(ctx context.Context, c *client.Client) error {
	_, err := c.GetAuthorityInfo(ctx)
	if err == nil {
		fmt.Println("answered")
	}
	return err
}

// handOver keep|stay|exit connects and is admitted. Then it uses the socket
// itself, or leaves it to a child and stays, or leaves it to a child and exits.
func handOver(ctx context.Context, args []string) error {
	c, err := authority()
	if err != nil {
		return err
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: c.Socket})
	if err != nil {
		return err
	}
	socket, err := conn.File()
	if err != nil {
		return err
	}
	// The greeting comes after the authority's check. It stays unread, for whoever asks.
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(socket.Fd()), Events: unix.POLLIN}}, -1)
	}
	if args[0] == "keep" {
		return askOver(ctx, socket)
	}
	child := exec.Command("/proc/self/exe", "heir")
	child.ExtraFiles, child.Stdout, child.Stderr = []*os.File{socket}, os.Stdout, os.Stderr
	if args[0] == "stay" {
		return child.Run()
	}
	child.Args = append(child.Args, strconv.Itoa(os.Getpid()))
	return child.Start()
}

// heir [PID] asks over the socket that it inherited, once that process has exited.
func heir(ctx context.Context, args []string) error {
	if len(args) > 0 {
		pid, _ := strconv.Atoi(args[0])
		if parent, err := linuxsec.Pin(pid); err == nil {
			if err := parent.Wait(ctx); err != nil {
				return err
			}
		}
	}
	return askOver(ctx, os.NewFile(3, "socket"))
}

func askOver(ctx context.Context, socket *os.File) error {
	conn, err := net.FileConn(socket)
	if err != nil {
		return err
	}
	fmt.Println("asking")
	return status(ctx, &client.Client{RetryTimeout: client.NoRetry, Dial: func(context.Context) (linuxsec.Socket, error) { return conn.(*net.UnixConn), nil }})
}

// greet serves the listener on descriptor 3, with a refusal that a client repeats only if it believes it.
func greet(context.Context, []string) error {
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			_ = protocol.WriteFrame(conn, protocol.Hello{Version: protocol.Version, Error: protocol.Errorf(protocol.Conflict, "the probe was believed")})
			defer conn.Close()
		}
	}
	return err
}

// hoard opens connections until it is refused one, and keeps them until it is killed.
func hoard(ctx context.Context, _ []string) error {
	var kept []*client.Client
	for scope, _ := client.GetEnclosingScope(); len(kept) <= protocol.MaxConnections; {
		c := &client.Client{RetryTimeout: client.NoRetry}
		if _, err := c.Attempt(scope.Attempt).GetStatus(ctx); err != nil {
			fmt.Printf("refused after %d: %v\n", len(kept), err)
			break
		}
		kept = append(kept, c)
	}
	defer runtime.KeepAlive(kept)
	for {
		_ = syscall.Pause()
	}
}
