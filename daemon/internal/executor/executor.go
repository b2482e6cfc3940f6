// Package executor carries out one order of the authority with credentials that
// no worker has. Its policy says what may be done; a requester supplies only input.
package executor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/crashpoint"
	"github.com/ace-authority/ace/protocol"
)

// Executor is one process's settings.
type Executor struct {
	Authority *client.Client
	// Policy has the paths at which this process can read the credentials.
	Policy  *config.ServicePolicy
	Staging string
	// CheckProgram refuses a program of the policy that somebody else could have changed.
	CheckProgram func(path string) error

	credentials map[string][]byte
	secrets     secret.Set
}

// effect is one kind of outside effect, for one order.
type effect interface {
	// claim checks the order against the policy and the target, and changes nothing.
	claim(context.Context) (dispatch.Claim, error)
	perform(context.Context, *job) finding
	// inspect looks at the target as it is now. It finds the effect succeeded, settled for absent, or uncertain.
	inspect(context.Context, *job, protocol.Service) finding
}

// finding is what a dispatch or an inspection came to.
type finding struct {
	state    protocol.ServiceState
	detail   string
	pull     *protocol.PullRequest
	obstacle protocol.Obstacle
}

func found(state protocol.ServiceState, format string, args ...any) finding {
	return finding{state: state, detail: fmt.Sprintf(format, args...)}
}

// Serve answers the one order on conn. If load fails, its error is the answer.
func Serve(ctx context.Context, conn io.ReadWriter, load func() (*Executor, error)) error {
	codec := dispatch.NewCodec(conn)
	var order dispatch.Order
	if err := codec.Receive(&order); err != nil {
		return fmt.Errorf("receive the order: %w", err)
	}
	var work effect
	var claim dispatch.Claim
	e, err := load()
	if err == nil {
		work, claim, err = e.claim(ctx, order)
	}
	if err != nil {
		work, claim = nil, dispatch.Claim{Refusal: e.refusal(err)}
	}
	if err := codec.Send(claim); err != nil {
		return fmt.Errorf("send the claim: %w", err)
	}
	// After a refusal it stays too, as the authority checks the process that an answer came from.
	if !codec.AwaitPermission(order.Binding.RequestID) || work == nil {
		return nil
	}
	crashpoint.Reach("after", "permission")
	order.Binding.Target, order.Binding.RouteSHA256 = claim.Target, claim.Route
	return e.newJob(order.Binding).run(ctx, work, order.Kind == dispatch.Perform)
}

func (e *Executor) claim(ctx context.Context, order dispatch.Order) (work effect, claim dispatch.Claim, err error) {
	namesForge := order.Parameters != protocol.DeliveryParameters{} || order.Earlier.Forge != ""
	if order.Kind == dispatch.Check && order.Goal == protocol.GoalMerge && len(e.Policy.Forges) == 0 && !namesForge {
		return nil, dispatch.Claim{HasNoForge: true}, nil
	}
	if err := errors.Join(linuxsec.MakePrivateDir(e.Staging), e.readCredentials()); err != nil {
		return nil, claim, err
	}
	switch {
	case order.Kind == dispatch.Check && order.Goal == protocol.GoalManual:
		return nil, claim, nil
	case order.Kind == dispatch.Check, order.Kind == dispatch.Query, protocol.IsDelivery(order.Binding.Operation):
		work = &delivery{Executor: e, order: order}
	case order.Binding.Operation == protocol.ForgeFetch:
		work = &baseFetch{delivery{Executor: e, order: order}}
	default:
		work = &script{Executor: e, order: order}
	}
	ctx, cancel := context.WithTimeout(ctx, protocol.RequestService.Deadline*2/3)
	defer cancel()
	claim, err = work.claim(ctx)
	return work, claim, err
}

func (e *Executor) readCredentials() error {
	e.credentials = map[string][]byte{}
	for name, path := range e.Policy.Credentials {
		content, err := os.ReadFile(path)
		if content = bytes.TrimSpace(bytes.TrimPrefix(content, []byte("\ufeff"))); err == nil && len(content) == 0 {
			err = fmt.Errorf("%s is empty", filepath.Base(path))
		}
		if err != nil {
			return &config.Error{Cause: fmt.Sprintf("the credential %s cannot be used: %v", name, err), Next: "correct the file, or its path in the policy"}
		}
		e.credentials[name] = content
	}
	e.secrets = secret.ParseCredentials(slices.Collect(maps.Values(e.credentials))...)
	return nil
}

// refusal is what the requester is told. e may be nil.
func (e *Executor) refusal(err error) *protocol.Error {
	refusal := protocol.AsError(err, protocol.PolicyUnmet)
	if policy, ok := errors.AsType[*config.Error](err); ok {
		refusal = protocol.Errorf(protocol.PolicyUnmet, "%s", policy.Cause).WithNext("%s", policy.Next)
		for _, detail := range policy.Details {
			refusal.Message += "; " + detail
		}
	}
	if e != nil {
		refusal.Message = e.mask(refusal.Message)
	}
	return refusal
}

// mask comes before any text leaves this process, since a server or a script may quote a credential.
func (e *Executor) mask(text string) string {
	var masked bytes.Buffer
	masker := secret.Masker{Set: e.secrets, To: &masked}
	_, _ = io.WriteString(&masker, text) // A buffer does not fail.
	_ = masker.Close()
	return masked.String()
}

func notGranted(order dispatch.Order, operation string) error {
	return protocol.Errorf(protocol.Unauthorized, "the policy does not grant %s to the role %s", operation, order.Roles).WithNext("ask in a role that has it, or add this one to its grants")
}
