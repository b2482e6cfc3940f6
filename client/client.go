// Package client calls an authority over its Unix socket.
//
// [OpenRepository] and [OpenProject] return a [Client], and [OpenScope] returns the [Attempt] of the calling worker.
// The two types have one method for each operation in [protocol.Operations]. [Call], [CallAttempt] and [Do] send any
// operation with explicit parts.
//
// # Errors
//
// A refusal is a [*protocol.Error]. Test its code or reason with errors.Is(err, protocol.Conflict). Each method lists
// the codes that are specific to it, with their reasons in parentheses. Every method can also return:
//   - InvalidInput if an argument is malformed or exceeds a limit.
//   - Unauthorized if the process has none of the operation's roles, or may not connect to the socket.
//   - PolicyUnmet if the daemon fails verification, cannot be started, or has another protocol version.
//   - Busy if the authority is unreachable for [Client.RetryTimeout], or is short of resources.
//   - EvidenceUnavailable if the authority's storage fails, and Internal for a defect in the authority.
//   - The error of ctx.
//
// Every method of [Attempt] can return Missing if the attempt does not exist. Every mutation can return:
//   - OutcomeUnknown if it was sent and no reply arrived. Repeat it with [WithMutationID].
//   - Conflict (MutationReused) if the id from [WithMutationID] was used with other input.
//   - Conflict (StaleGeneration) if the generation from [WithGeneration] is not the current one.
//   - Conflict (AttemptFinished) if its attempt has ended, unless the operation has [protocol.Spec.AfterEnd].
//   - An error with the reason JournalHalted, unless [Client.OnJournalHalt] is set.
//
// A worker's mutation can also return Conflict (ScopeSealed) once its scope is sealed, and InvalidInput (SecretFound)
// if an upload contains a secret.
package client

import (
	"cmp"
	"context"
	"math"
	"os"
	"sync"
	"time"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Values of Client.RetryTimeout.
const (
	// DefaultRetryTimeout applies outside a scope.
	DefaultRetryTimeout = 30 * time.Second
	// UnlimitedRetryTimeout makes a call retry until its context ends.
	UnlimitedRetryTimeout time.Duration = math.MaxInt64
	// NoRetry makes a call fail at the first connection error, as does any negative value.
	NoRetry time.Duration = -1
)

// Client calls one authority. It is safe for concurrent use and reuses its connections. Set its fields before the first call.
// The zero value works inside a scope, where the environment names the socket.
type Client struct {
	// Socket is the path of the authority's socket. It defaults to $ACE_SOCKET.
	Socket string
	// AuthorityUID is the account that every reply must come from. It defaults to
	// $ACE_AUTHORITY_UID, and then to the effective uid of this process.
	AuthorityUID uint32
	// Dial, if set, replaces OpenSocket.
	Dial func(context.Context) (linuxsec.Socket, error)
	// StartDaemon, if set, is called when no daemon listens on Socket.
	StartDaemon func(context.Context) error
	// RetryTimeout is how long a call retries while the authority is unreachable or has its limit of connections.
	// It defaults to UnlimitedRetryTimeout if the socket comes from $ACE_SOCKET, and otherwise to DefaultRetryTimeout.
	RetryTimeout time.Duration
	// OnJournalHalt, if set, makes a call retry while the journal is halted, as on a full disk. It receives the cause once per call.
	OnJournalHalt func(error)
	// OnTransfer, if set, receives the progress of a large upload or download.
	OnTransfer func(operation string, doneBytes, totalBytes int64)

	// verifyDaemon, if set, must accept the daemon's process.
	verifyDaemon func(pid int) error
	// permissionHint, if set, is the next step after EACCES on Socket.
	permissionHint string

	mu              sync.Mutex
	idleConnections []*connection
}

// defaultClient serves calls whose *Client is nil.
var defaultClient Client

// Close closes the idle connections. The client remains usable.
func (c *Client) Close() {
	c = cmp.Or(c, &defaultClient)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.idleConnections {
		conn.close()
	}
	c.idleConnections = nil
}

func (c *Client) getSocketPath() string { return cmp.Or(c.Socket, os.Getenv(protocol.EnvSocket)) }

func (c *Client) getRetryTimeout() time.Duration {
	if c.Socket == "" && c.Dial == nil {
		return cmp.Or(c.RetryTimeout, UnlimitedRetryTimeout)
	}
	return cmp.Or(c.RetryTimeout, DefaultRetryTimeout)
}

// acquireConnection returns an idle connection, or else a new one.
func (c *Client) acquireConnection(ctx context.Context) (*connection, error) {
	c.mu.Lock()
	if last := len(c.idleConnections) - 1; last >= 0 {
		defer c.mu.Unlock()
		conn := c.idleConnections[last]
		c.idleConnections = c.idleConnections[:last]
		return conn, nil
	}
	c.mu.Unlock()
	return c.connect(ctx)
}

func (c *Client) releaseConnection(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idleConnections = append(c.idleConnections, conn)
}
