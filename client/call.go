package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ace-authority/ace/linuxsec/crashpoint"
	"github.com/ace-authority/ace/protocol"
)

// maxRetryDelay bounds the exponential delay between two tries of a call.
const maxRetryDelay = time.Second / 4

// Reply is the result of an operation.
type Reply[T any] struct {
	Body T
	protocol.Position
	// Parts declares what Options.Download received.
	Parts []protocol.Part
}

// Call sends op and returns its reply. After a connection error it sends the identical request again, so a mutation
// applies at most once. If a mutation was sent and no reply arrived, the error is protocol.OutcomeUnknown.
// A nil c is equivalent to the zero Client.
func Call[Req, Rep any](ctx context.Context, c *Client, op protocol.Op[Req, Rep], body Req, options Options) (reply Reply[Rep], err error) {
	if op.Spec == nil {
		return reply, newNilArgumentError("op.Spec")
	}
	if index := slices.IndexFunc(options.Upload, func(source protocol.Source) bool { return source.Open == nil }); index >= 0 {
		return reply, protocol.Invalid("part %d of %s has a nil Open", index, op.Name).WithNext("create it with protocol.BytesSource or protocol.FileSource")
	}
	request := protocol.Request{
		Op: op.Name, Mapping: options.Mapping, AssignmentID: options.Assignment, AttemptID: options.Attempt, MutationID: options.Mutation,
		ExpectedGeneration: options.Generation, Parts: protocol.Declare(options.Upload),
	}
	if op.Guard.Replayable() && request.MutationID == "" {
		request.MutationID = protocol.NewMutationID()
	}
	if err := op.Check(&request); err != nil {
		return reply, err
	}
	if request.Body, err = protocol.Encode(body); err != nil {
		return reply, err
	}
	if !op.OnAttempt { // CallAttempt has the crash points of the others, outside its loop over stale generations.
		crashpoint.Reach("before", op.Name)
		defer crashpoint.Reach("after", op.Name)
	}
	var response protocol.Response[*Rep]
	if err := cmp.Or(c, &defaultClient).roundTrip(ctx, &pendingCall{
		Options: options, spec: op.Spec, request: request, response: &response, envelope: &response.Envelope,
		hasBody: func() bool { return response.Body != nil }, resetResponse: func() { response = protocol.Response[*Rep]{} },
	}); err != nil {
		return reply, err
	}
	if options.position != nil {
		*options.position = response.Position
	}
	return Reply[Rep]{*response.Body, response.Position, response.Parts}, nil
}

// pendingCall is the state of one Call across its tries.
type pendingCall struct {
	Options
	spec    *protocol.Spec
	request protocol.Request
	// response points to the operation's protocol.Response, and envelope into that.
	response      any
	envelope      *protocol.Envelope
	hasBody       func() bool
	resetResponse func()
	// maxDownloadedBytes is the most that one interrupted try has written to Download.
	maxDownloadedBytes int64
}

// roundTrip sends the request until a reply arrives or the retry timeout expires.
func (c *Client) roundTrip(ctx context.Context, call *pendingCall) error {
	var outageStart time.Time
	isSent, isHalted := false, false
	for delay := time.Duration(0); ; delay = min(2*delay+time.Millisecond, maxRetryDelay) {
		downloadedBytes := call.maxDownloadedBytes
		err := c.tryCall(ctx, call)
		switch refusal := call.envelope.Error; {
		case err != nil:
		case refusal == nil:
			return nil
		case refusal.Reason == protocol.JournalHalted && c.OnJournalHalt != nil:
			if !isHalted {
				c.OnJournalHalt(refusal)
			}
			err, isHalted, outageStart = &connectionError{cause: refusal, isSent: true}, true, time.Time{}
		default:
			// The first release gives no reason for this refusal.
			if refusal.FromAuthority = true; strings.HasPrefix(refusal.Message, "there is no operation ") {
				refusal.Next = "the daemon is of an earlier release; run ace-assign authority stop, or on a server sudo ace-deploy apply --drain"
			}
			return refusal
		}
		failure, isConnectionError := errors.AsType[*connectionError](err)
		if isConnectionError && failure.isPermanent {
			isSent, err = true, failure.cause
		} else if isConnectionError {
			isSent = isSent || failure.isSent
			if outageStart.IsZero() || call.maxDownloadedBytes > downloadedBytes {
				outageStart = time.Now()
			}
			// The comparison of two durations cannot overflow, as a deadline computed from UnlimitedRetryTimeout could.
			if sleep(ctx, delay) == nil && crashpoint.MeasureOutage(outageStart) < c.getRetryTimeout() {
				continue
			}
			err = cmp.Or(ctx.Err(), c.describeOutage(failure))
		}
		if isSent && call.spec.Guard.Replayable() {
			return &outcomeUnknownError{describeUnknownOutcome(&call.request, err), ctx.Err()}
		}
		return err
	}
}

// describeOutage returns the error of a call whose last try ended with failure.
func (c *Client) describeOutage(failure *connectionError) error {
	if failure.isAtLimit {
		return failure.cause
	}
	return protocol.Errorf(protocol.Busy, "no authority answers at %s: %v", c.getSocketPath(), failure.cause).
		WithNext("in local mode, ace-assign status in the repository starts it; in protected mode, run ace-assign doctor")
}

func (c *Client) tryCall(ctx context.Context, call *pendingCall) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	conn, err := c.acquireConnection(ctx)
	if err != nil {
		return err
	}
	stopWatching := context.AfterFunc(ctx, conn.close)
	err = conn.exchange(call)
	if !stopWatching() || err != nil || conn.isBroken {
		conn.close()
		return err
	}
	c.releaseConnection(conn)
	return nil
}

// sleep returns after duration, or earlier with the error of ctx.
func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// callForBody is Call without the position and the parts of the reply.
func callForBody[Req, Rep any](ctx context.Context, c *Client, op protocol.Op[Req, Rep], body Req, options Options) (Rep, error) {
	reply, err := Call(ctx, c, op, body, options)
	return reply.Body, err
}

// dropReply returns the error of a call whose reply has no fields.
func dropReply(_ protocol.Empty, err error) error { return err }

// toPointer returns the address of body, or nil if err is set.
func toPointer[T any](body T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return &body, nil
}
