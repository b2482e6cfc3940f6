package scope

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// hostTimeout bounds each call of a Driver.
const hostTimeout = 60 * time.Second

// errDaemonStopped is the error of a launch whose service was admitted by an earlier daemon.
var errDaemonStopped = errors.New("the daemon that was starting it has stopped")

// controller advances one scope from its state in the ledger until it is closed. Each step
// is journaled before its effect, so a new controller can resume after any crash.
type controller struct {
	*Manager
	ref   Ref
	spool *Spool
	// rebooted is set if the scope was reserved in an earlier boot, so that nothing of it can run.
	rebooted bool
	// lastMessage is the last text that logMessage wrote.
	lastMessage string
}

// run takes the step that the ledger's state calls for, until there is none.
func (c *controller) run(ctx context.Context) error {
	for {
		view, err := c.Engine.GetView(engine.NewInternalRequest(c.ref.Attempt))
		if err != nil {
			return err
		}
		switch scope := view.Attempt.GetScope(c.ref.Scope); {
		case ctx.Err() != nil:
			return ctx.Err()
		case scope.Closed && c.rebooted:
			return c.endAfterReboot(c.ref.Attempt)
		case scope.Closed:
			return nil
		case scope.Lost && !c.rebooted:
			return c.release(ctx, scope)
		case scope.Proof != "":
			err = c.release(ctx, scope)
		case scope.Sealed:
			err = c.proveEmpty(ctx, scope)
		case c.rebooted:
			err = c.seal()
		case scope.Native != protocol.Native{}:
			err = c.waitUntilSealed(ctx, scope.Native)
		default:
			if err = c.launch(ctx, scope.Stage); err != nil && ctx.Err() == nil {
				err = c.abortLaunch(err)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (c *controller) mutateAttempt(operation string, decide func(*ledger.Attempt) (record.Events, error)) error {
	return c.Engine.MutateInternal(operation, c.ref.Attempt, decide)
}

// logMessage appends text to the scope's log, unless it repeats lastMessage. The slot host must not be writing to the log.
func (c *controller) logMessage(text string) {
	if text != c.lastMessage {
		c.lastMessage = text
		c.spool.appendMessage(formatMessage(text))
	}
}

// formatMessage returns text as a line of the authority in a scope's log.
func formatMessage(text string) string { return "ace: " + text + "\n" }

// launch starts and binds the slot host. It returns errDaemonStopped if the service is already admitted, so that none starts twice.
func (c *controller) launch(ctx context.Context, stage protocol.Stage) error {
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	if err := c.spool.open(); err != nil {
		return err
	}
	id := c.ref.Scope
	if stage == protocol.StageReserved {
		parent, err := c.Driver.BindParent(ctx, c.ref)
		if err != nil {
			return err
		}
		if err := c.mutateAttempt("scope_parent_binding", func(a *ledger.Attempt) (record.Events, error) { return a.BindParent(id, parent) }); err != nil {
			return err
		}
	}
	if stage == protocol.StageAdmitted {
		return errDaemonStopped
	}
	if err := c.mutateAttempt("scope_service_admission", func(a *ledger.Attempt) (record.Events, error) { return a.AdmitService(id) }); err != nil {
		return err
	}
	host, err := c.Driver.Start(ctx, c.ref)
	if err != nil {
		return err
	}
	if host.proceed != nil {
		defer host.proceed.Close()
	}
	return c.mutateAttempt("scope_native_binding", func(a *ledger.Attempt) (record.Events, error) { return a.BindNative(id, host.Native) })
}

// abortLaunch seals a scope that could not be launched.
func (c *controller) abortLaunch(cause error) error {
	if errors.Is(cause, protocol.ScopeSealed) {
		return nil
	}
	c.Log.Error().Err(cause).Stringer("scope", c.ref).Msg("launch a scope")
	c.logMessage("the scope could not be launched: " + cause.Error())
	return c.mutateAttempt("scope_abort", func(a *ledger.Attempt) (record.Events, error) {
		if errors.Is(cause, errDaemonStopped) {
			return a.InterruptLaunch(c.ref.Scope)
		}
		return a.Abort(c.ref.Scope)
	})
}

func (c *controller) seal() error {
	return c.mutateAttempt("scope_abort", func(a *ledger.Attempt) (record.Events, error) { return a.CloseScope(c.ref.Scope) })
}

// waitUntilSealed returns once the scope is sealed. If its host dies first, that seals it.
func (c *controller) waitUntilSealed(ctx context.Context, host protocol.Native) error {
	watchCtx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		_, _ = c.Engine.Await(watchCtx, engine.NewInternalRequest(c.ref.Attempt), func(v engine.View) bool { return v.Attempt.GetScope(c.ref.Scope).Sealed })
	}()
	if err := linuxsec.AwaitExit(watchCtx, linuxsec.Identity(host.Server)); err != nil {
		if watchCtx.Err() != nil {
			return ctx.Err()
		}
		return err
	}
	return c.seal()
}

// proveEmpty stops a sealed scope, and journals its proof or that it is lost.
func (c *controller) proveEmpty(ctx context.Context, scope *ledger.Scope) error {
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	closure, err := record.Closure{Proof: protocol.ProofRebooted}, error(nil)
	if !c.rebooted {
		closure, err = c.Driver.ProveEmpty(ctx, c.ref, scope)
	}
	cause, lost := errors.AsType[UnprovableError](err)
	if err != nil && !lost {
		if scope.Cell != "" && !errors.Is(err, context.Canceled) {
			c.logMessage("the scope cannot be proved empty yet: " + err.Error())
		}
		return err
	}
	if scope.Lost {
		return c.mutateAttempt("scope_closure", func(a *ledger.Attempt) (record.Events, error) { return a.ProveEmpty(c.ref.Scope, closure, *scope.Log) })
	}
	log, err := c.stageLog(scope)
	if err != nil {
		return err
	}
	defer log.Discard()
	return c.Engine.MutateInternal("scope_closure", c.ref.Attempt, func(a *ledger.Attempt) (record.Events, error) {
		if lost {
			return a.MarkScopeLost(c.ref.Scope, protocol.Cause(cause), engine.ToBlob(log))
		}
		return a.ProveEmpty(c.ref.Scope, closure, engine.ToBlob(log))
	}, log)
}

// stageLog stages the scope's output. If the spool cannot be opened and there is no
// output to lose, the log is only the controller's last message, so that the scope can still close.
func (c *controller) stageLog(scope *ledger.Scope) (*journal.Payload, error) {
	err := c.spool.open()
	if err == nil {
		return c.spool.stage(c.Journal)
	}
	if scope.Native != (protocol.Native{}) && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text := formatMessage(cmp.Or(c.lastMessage, err.Error()))
	return c.Journal.Stage(strings.NewReader(text), int64(len(text)))
}

// release removes the resources of a scope whose log is in the journal, and then closes it unless it is lost.
func (c *controller) release(ctx context.Context, scope *ledger.Scope) error {
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	if err := errors.Join(c.spool.close(true), c.Driver.RemoveResources(ctx, c.ref, scope)); err != nil || scope.Lost {
		return err
	}
	defer c.notifyRelease()
	return c.mutateAttempt("scope_reservation_release", func(a *ledger.Attempt) (record.Events, error) { return a.ReleaseReservation(c.ref.Scope) })
}
