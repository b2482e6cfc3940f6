package linuxsec_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/linuxsec"
)

func requireWrongSender(t *testing.T, conn io.Reader) {
	t.Helper()
	if n, err := conn.Read(make([]byte, 64)); n != 0 || !errors.Is(err, linuxsec.ErrWrongSender) {
		t.Errorf("read %d bytes and %v, want none and %v", n, err, linuxsec.ErrWrongSender)
	}
}

func TestPeerThatExitsIsGoneThoughItsSocketLivesOn(t *testing.T) {
	listener, path := listenIn(t, t.TempDir())
	cmd := child("bequeath", path)
	stdin := start(t, cmd)
	conn := accept(t, listener)
	peer, err := conn.Peer()
	check(t, err)
	defer peer.Close()
	if peer.PID != cmd.Process.Pid || int(peer.UID) != os.Geteuid() || peer.Lineage.Chain[1].PID != os.Getpid() || !peer.Alive() {
		t.Fatalf("the peer is %+v, want the live child %d", peer, cmd.Process.Pid)
	}

	// Until it is waited for it is a zombie, which still has its pid and its entry in /proc.
	check(t, stdin.Close())
	check(t, peer.Wait(bounded(t)))
	for _, state := range []string{"a zombie", "reaped"} {
		if _, err := conn.Peer(); peer.Alive() || linuxsec.IsAlive(peer.Identity) || !errors.Is(err, linuxsec.ErrGone) {
			t.Errorf("a peer that is %s is still alive, or can be pinned: %v", state, err)
		}
		_ = cmd.Wait()
	}

	// Its heir has the socket, and that confers nothing.
	_, err = conn.Write([]byte("speak\n"))
	check(t, err)
	requireWrongSender(t, conn)
}

func TestInheritedSocketConfersNothingWhileItsOwnerLives(t *testing.T) {
	listener, path := listenIn(t, t.TempDir())
	start(t, child("bequeath", path))
	conn := accept(t, listener)
	_, err := conn.Write([]byte("speak\n"))
	check(t, err)
	requireWrongSender(t, conn)
}

func TestPassedDescriptorIsRefusedAndNotKept(t *testing.T) {
	listener, path := listenIn(t, t.TempDir())
	sender, err := dialPlainly(path)
	check(t, err)
	defer sender.Close()
	reader, writer, err := os.Pipe()
	check(t, err)
	defer reader.Close()
	_, _, err = sender.WriteMsgUnix([]byte("x"), unix.UnixRights(int(writer.Fd())), nil)
	check(t, errors.Join(err, writer.Close()))

	requireWrongSender(t, accept(t, listener))
	check(t, reader.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("the pipe does not end, so the receiver holds its descriptor: %v", err)
	}
}

func TestClientHearsOnlyTheAccountThatItDialled(t *testing.T) {
	listener, path := listenIn(t, t.TempDir())
	conn, err := linuxsec.Dial(bounded(t), path, uint32(os.Geteuid()+1))
	check(t, err)
	defer conn.Close()
	_, err = accept(t, listener).Write([]byte("hello"))
	check(t, err)
	requireWrongSender(t, conn)
}

// overdue is a context whose deadline has passed, and whose timer has yet to fire.
type overdue struct{ context.Context }

func (overdue) Deadline() (time.Time, bool) { return time.Unix(1, 0), true }

func TestDialDoesNotTimeOutBeforeItsContextDoes(t *testing.T) {
	_, path := listenIn(t, t.TempDir())
	conn, err := linuxsec.Dial(overdue{t.Context()}, path, uint32(os.Geteuid()))
	check(t, err)
	check(t, conn.Close())
}

func TestImpostorAtAProcesssSocketIsSentNothing(t *testing.T) {
	_, path := listenIn(t, t.TempDir())
	parent, err := linuxsec.ReadStat(os.Getppid())
	check(t, err)
	err = linuxsec.Converse(bounded(t), path, parent.Identity, uint32(os.Geteuid()), func(io.ReadWriter) error { return nil })
	if !errors.Is(err, linuxsec.ErrWrongSender) {
		t.Errorf("got %v, want %v", err, linuxsec.ErrWrongSender)
	}
}

func TestSocketWorksAtAPathTooLongForAnAddress(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long é/", 40))
	check(t, os.MkdirAll(dir, 0o700))
	listener, path := listenIn(t, dir)
	conn, err := linuxsec.Dial(bounded(t), path, uint32(os.Geteuid()))
	check(t, err)
	_, err = conn.Write([]byte("hello"))
	check(t, errors.Join(err, conn.Close()))
	if got, err := io.ReadAll(accept(t, listener)); err != nil || string(got) != "hello" {
		t.Errorf("read %q, %v", got, err)
	}
}
