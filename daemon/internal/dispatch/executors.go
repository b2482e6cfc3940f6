package dispatch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// maxPendingSessions bounds the concurrent StartSession calls of one uid.
const maxPendingSessions = 4

// Executors are a project's receivers.
type Executors struct {
	receivers  map[string]receiver
	semaphores sync.Map // uid to a semaphore
	// localPolicyPath is empty in protected mode, where a receiver is always installed with a policy.
	localPolicyPath string
}

// receiver starts one executor process. open sets pid no later than the first read from the connection.
type receiver struct {
	uid  uint32
	open func(ctx context.Context, pid *int) (io.ReadWriteCloser, error)
}

// Session is an executor that has made its claim, and waits for permission until Close.
type Session struct {
	Claim
	Process protocol.Process
	UID     uint32

	conn  io.Closer
	codec Codec
}

// IsConfigured reports whether the project has an executor and a policy. An invalid policy counts: its executor reports the error.
func (e *Executors) IsConfigured() bool {
	if e.localPolicyPath == "" {
		return len(e.receivers) > 0
	}
	_, err := os.Lstat(e.localPolicyPath)
	return !errors.Is(err, fs.ErrNotExist)
}

// CheckAvailable refuses under the launch composition, which has neither executors nor an inbox.
func (e *Executors) CheckAvailable() error {
	if len(e.receivers) == 0 {
		return protocol.Errorf(protocol.PolicyUnmet, "this project is installed without services, so it has no outside effects and no inbox").
			WithNext("an administrator adds them with ace-deploy init --services FILE")
	}
	return nil
}

// Select checks a receiver's id, or returns the first.
func (e *Executors) Select(id string) (string, error) {
	if err := e.CheckAvailable(); err != nil {
		return "", err
	}
	ids := slices.Sorted(maps.Keys(e.receivers))
	if id == "" {
		return ids[0], nil
	}
	if !slices.Contains(ids, id) {
		return "", protocol.Errorf(protocol.Missing, "there is no service %s", id).WithNext("use one of %v", ids)
	}
	return id, nil
}

// StartSession sends order to a new executor and returns its claim. After an error, the executor has caused no effect.
func (e *Executors) StartSession(ctx context.Context, requesterUID uint32, order Order) (*Session, error) {
	id, err := e.Select(order.Binding.Receiver)
	if err != nil {
		return nil, err
	}
	stored, _ := e.semaphores.LoadOrStore(requesterUID, make(chan struct{}, maxPendingSessions))
	semaphore := stored.(chan struct{})
	select {
	case semaphore <- struct{}{}:
		defer func() { <-semaphore }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	session, err := e.receivers[id].startSession(ctx, order)
	if err != nil {
		return nil, protocol.Errorf(protocol.PolicyUnmet, "the executor of service %s did not answer, and did nothing: %v", id, err).
			WithNext("try again; if that fails, read the daemon's log or run ace-assign doctor")
	}
	if session.Refusal != nil {
		session.Close()
		return nil, session.Refusal
	}
	return session, nil
}

func (r receiver) startSession(ctx context.Context, order Order) (*Session, error) {
	var pid int
	conn, err := r.open(ctx, &pid)
	if err != nil {
		return nil, err
	}
	s := &Session{UID: r.uid, conn: conn, codec: NewCodec(conn)}
	defer context.AfterFunc(ctx, s.Close)()
	if err = s.codec.Send(order); err == nil {
		err = s.codec.Receive(&s.Claim)
	}
	var stat linuxsec.Stat
	if err == nil {
		// The executor runs until the connection closes. If it has died and its pid was reused, no process gets the permission.
		stat, err = linuxsec.ReadStat(pid)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.Process = protocol.Process(stat.Identity)
	return s, nil
}

// Permit lets the executor proceed. If the message is lost the executor exits, and its watcher records that.
func (s *Session) Permit(id protocol.RequestID) { _ = s.codec.Send(Permission{RequestID: id}) }

// Close ends an executor that has no permission.
func (s *Session) Close() { _ = s.conn.Close() }
