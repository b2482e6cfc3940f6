package client

import (
	"errors"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// connectionError is a failure of the connection, after which the identical request may be sent again.
type connectionError struct {
	cause error
	// isSent is set if the authority may have received the whole request.
	isSent bool
	// isPermanent is set if a reply arrived that cannot be decoded. A retry would receive the same reply.
	isPermanent bool
	// isAtLimit is set if cause is the refusal of an authority that has its limit of connections.
	isAtLimit bool
}

func (e *connectionError) Error() string { return e.cause.Error() }

func newMalformedReplyError(cause *protocol.Error) error {
	return &connectionError{cause: cause.WithNext("use the commands of the authority's release"), isSent: true, isPermanent: true}
}

// errDownloadInterrupted is a connection failure after Options.Download, which cannot be rewound, has received bytes.
var errDownloadInterrupted = errors.New("the connection closed during the download")

// errDaemonExited means that the daemon exited between its hello and its verification.
var errDaemonExited = errors.New("the daemon has exited")

// outcomeUnknownError matches protocol.OutcomeUnknown and, if a context ended the call, that context's error.
type outcomeUnknownError struct {
	refusal    *protocol.Error
	contextErr error
}

func (e *outcomeUnknownError) Error() string { return e.refusal.Error() }

func (e *outcomeUnknownError) Unwrap() error { return errors.Join(e.refusal, e.contextErr) }

// describeUnknownOutcome returns the error for a mutation that was sent and has no reply because of cause.
func describeUnknownOutcome(request *protocol.Request, cause error) *protocol.Error {
	refusal := protocol.Errorf(protocol.OutcomeUnknown, "%s was sent, but no reply was read: %s", request.Op, protocol.AsError(cause, protocol.Busy).Message)
	subject := "the attempt's status"
	if request.AttemptID == "" {
		subject = "the current status"
	}
	refusal = refusal.WithNext("read %s, or send the same request with mutation id %s", subject, request.MutationID)
	if request.ExpectedGeneration != 0 {
		refusal = refusal.WithNext("%s and expected generation %d", refusal.Next, request.ExpectedGeneration)
	}
	return refusal
}

func newNilArgumentError(parameter string) error {
	return protocol.Invalid("%s must not be nil", parameter)
}

// GetRefusal classifies an error from Client.OpenSocket, or from a read of that socket. It returns the refusal if the
// error is permanent, and nil if a new connection may succeed.
func GetRefusal(err error) *protocol.Error {
	if errors.Is(err, linuxsec.ErrWrongSender) && !errors.Is(err, errDaemonExited) {
		return protocol.Errorf(protocol.PolicyUnmet, "the socket is not served by the authority: %v", err).WithNext("run as the account that owns it, or see ace-assign doctor")
	}
	refusal, _ := errors.AsType[*protocol.Error](err)
	return refusal
}
