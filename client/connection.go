package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// connection carries one call at a time.
type connection struct {
	stream *linuxsec.Stream
	// nonce is from the server's hello, until the first request has echoed it.
	nonce string
	// isBroken is set if the server replied without reading the whole upload.
	isBroken   bool
	onTransfer func(operation string, doneBytes, totalBytes int64)
}

func (c *connection) close() { _ = c.stream.Close() }

// OpenSocket connects to the authority, and calls StartDaemon if no daemon listens. Every read from the
// socket is verified to come from the authority.
//
// Errors: Unauthorized if the process may not connect, the error of StartDaemon, or a transient error. GetRefusal tells them apart.
func (c *Client) OpenSocket(ctx context.Context) (linuxsec.Socket, error) {
	c = cmp.Or(c, &defaultClient)
	path := c.getSocketPath()
	if path == "" {
		return nil, protocol.Invalid("Client.Socket and %s are both empty", protocol.EnvSocket).WithNext("outside a worker, use client.OpenRepository or client.OpenProject")
	}
	environmentUID, _ := strconv.ParseUint(os.Getenv(protocol.EnvAuthorityUID), 10, 32)
	uid := cmp.Or(c.AuthorityUID, uint32(environmentUID), uint32(os.Geteuid()))
	socket, err := linuxsec.Dial(ctx, path, uid)
	if c.StartDaemon != nil && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)) {
		if err := c.StartDaemon(ctx); err != nil {
			return nil, err
		}
		socket, err = linuxsec.Dial(ctx, path, uid)
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, protocol.Errorf(protocol.Unauthorized, "this process may not connect to %s", path).
			WithNext("%s", cmp.Or(c.permissionHint, "run as an account that may, or in protected mode with sudo"))
	}
	if err != nil {
		return nil, &connectionError{cause: err}
	}
	socket.Verify = c.verifyDaemon
	return socket, nil
}

func (c *Client) connect(ctx context.Context) (*connection, error) {
	dial := c.Dial
	if dial == nil {
		dial = c.OpenSocket
	}
	socket, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	conn := &connection{stream: linuxsec.NewStream(socket, protocol.StallTimeout), onTransfer: c.OnTransfer}
	defer context.AfterFunc(ctx, conn.close)()
	if err := conn.readHello(); err != nil {
		conn.close()
		return nil, err
	}
	return conn, nil
}

func (c *connection) readHello() error {
	var hello protocol.Hello
	switch err := protocol.ReadFrame(c.stream, &hello); {
	case errors.Is(err, linuxsec.ErrWrongSender) && GetRefusal(err) != nil:
		return GetRefusal(err)
	case err != nil:
		return &connectionError{cause: err}
	case hello.Version != protocol.Version:
		return protocol.Errorf(protocol.PolicyUnmet, "the authority has protocol version %d, expected %d", hello.Version, protocol.Version).
			WithNext("use the commands of one release")
	case hello.Error != nil:
		// After an outage, abandoned connections in the socket's backlog can fill the limit for a moment.
		if hello.Error.FromAuthority = true; hello.Error.Code == protocol.Busy {
			return &connectionError{cause: hello.Error, isAtLimit: true}
		}
		return hello.Error
	}
	c.nonce = hello.Nonce
	return nil
}

// exchange sends the request and reads its response, which may be a refusal, into call.
func (c *connection) exchange(call *pendingCall) error {
	call.request.Nonce, c.nonce = c.nonce, ""
	sendErr := c.stream.Send(func(w *bufio.Writer) error {
		return protocol.WriteMessage(c.trackProgress(w, call.spec, call.request.Parts), &call.request, call.Upload)
	})
	if refusal, isRefusal := errors.AsType[*protocol.Error](sendErr); isRefusal {
		return refusal
	}
	// After a failed send, the server may still have written why it closed the connection.
	c.isBroken = sendErr != nil
	call.resetResponse()
	err := c.stream.Await(time.Now().Add(call.spec.Deadline + protocol.StallTimeout))
	if err == nil {
		err = protocol.ReadFrame(c.stream, call.response)
	}
	if decodeErr, isMalformed := errors.AsType[*protocol.Error](err); isMalformed {
		return newMalformedReplyError(decodeErr)
	}
	switch {
	case err != nil:
		return &connectionError{cause: err, isSent: sendErr == nil}
	case call.envelope.Error != nil:
		return c.receiveDetails(call)
	case !call.hasBody():
		return newMalformedReplyError(protocol.Invalid("the reply to %s has no body", call.spec.Name))
	}
	return c.receiveDownload(call)
}

// receiveDetails reads the part that follows a refusal.
func (c *connection) receiveDetails(call *pendingCall) error {
	var details strings.Builder
	err := c.receiveParts(call, &details)
	if details.Len() > 0 {
		call.envelope.Error.Details = strings.Split(details.String(), "\n")
	}
	return err
}

// receiveDownload copies the reply's parts to call.Download. It returns a *connectionError only if the call can be retried.
func (c *connection) receiveDownload(call *pendingCall) error {
	if call.Download == nil {
		return c.receiveParts(call, io.Discard)
	}
	download := &countingWriter{writer: call.Download}
	err := c.receiveParts(call, download)
	if _, isConnectionError := errors.AsType[*connectionError](err); !isConnectionError || download.byteCount == 0 {
		return err
	}
	if call.rewindDownload == nil {
		return fmt.Errorf("receive the reply to %s: %w after %d bytes: %s", call.spec.Name, errDownloadInterrupted, download.byteCount, err.Error())
	}
	call.maxDownloadedBytes = max(call.maxDownloadedBytes, download.byteCount)
	return cmp.Or(call.rewindDownload(), err)
}

// receiveParts copies the reply's parts to w. It returns a *connectionError if the socket failed, and not w or a digest.
func (c *connection) receiveParts(call *pendingCall, w io.Writer) error {
	w = c.trackProgress(w, call.spec, call.envelope.Parts)
	socket := &errorTrackingReader{reader: c.stream}
	for _, part := range call.envelope.Parts {
		switch err := part.Receive(w, socket); {
		case err == nil:
		case socket.err != nil:
			return &connectionError{cause: err, isSent: true}
		default:
			return fmt.Errorf("receive the reply to %s: %w", call.spec.Name, err)
		}
	}
	return nil
}
