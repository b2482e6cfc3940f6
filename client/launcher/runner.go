// Package launcher performs the actions that a runner claims from the authority: it launches workers and review commands,
// expands contexts, requests effects, cleans up checkouts and runs notification commands.
//
// It keeps no state that the next runner would need, and uses neither the current directory nor a terminal.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// retryDelay separates the tries of a call that the authority has refused.
const retryDelay = time.Second

// Runner claims actions and performs them concurrently.
type Runner struct {
	// Client must retry through an outage, and have the launcher's role.
	Client  *client.Client
	Backend Backend
	// IdleTimeout, unless zero, ends Run after so long with no action and no environment to hold.
	IdleTimeout time.Duration
	// OnError, if set, receives each error that the Runner goes on after.
	OnError func(error)

	mu           sync.Mutex
	actions      map[protocol.ActionID]bool
	environments map[protocol.EnvironmentID]protocol.Environment
}

// ErrIdle can be returned by Client.StartDaemon to end an idle Runner, rather than start a daemon for it.
var ErrIdle = errors.New("the runner has nothing to do")

// IsIdle reports whether the Runner has no action in progress and holds no environment.
func (r *Runner) IsIdle() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.actions)+len(r.environments) == 0
}

// Run returns when ctx ends or the Runner has been idle. It does not report the actions that this cuts short:
// their claims end with the process, and the authority then derives them again.
func (r *Runner) Run(ctx context.Context) {
	r.actions, r.environments = map[protocol.ActionID]bool{}, map[protocol.EnvironmentID]protocol.Environment{}
	var performers sync.WaitGroup
	defer performers.Wait()
	for ctx.Err() == nil {
		update, err := r.claim(ctx)
		if errors.Is(err, ErrIdle) {
			return
		}
		if err != nil {
			r.delayRetry(ctx, fmt.Errorf("claim actions: %w", err))
			continue
		}
		r.updateEnvironments(ctx, update)
		for _, action := range update.Actions {
			if environment, isNew := r.beginAction(action); isNew {
				performers.Go(func() { r.performAndReport(ctx, action, environment) })
			}
		}
	}
}

func (r *Runner) claim(ctx context.Context) (*protocol.RunnerUpdate, error) {
	r.mu.Lock()
	state := protocol.RunnerState{Actions: slices.Collect(maps.Keys(r.actions)), Environments: slices.Collect(maps.Keys(r.environments))}
	r.mu.Unlock()
	if r.IdleTimeout > 0 && len(state.Actions)+len(state.Environments) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.IdleTimeout, ErrIdle)
		defer cancel()
	}
	update, err := r.Client.ClaimActions(ctx, state)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return update, err
}

func (r *Runner) updateEnvironments(ctx context.Context, update *protocol.RunnerUpdate) {
	r.mu.Lock()
	for _, id := range update.Unused {
		delete(r.environments, id)
	}
	maps.Copy(r.environments, update.Environments)
	environments := maps.Clone(r.environments)
	r.mu.Unlock()
	for _, id := range update.Lost {
		if _, err := r.Client.ProvideEnvironment(ctx, protocol.ProvideEnvironmentRequest{ID: id}, environments[id]); err != nil {
			r.delayRetry(ctx, fmt.Errorf("provide environment %s: %w", id, err))
		}
	}
}

// beginAction reports false for an action in progress, which a new daemon offers again.
func (r *Runner) beginAction(action protocol.Action) (environment protocol.Environment, isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	isNew = !r.actions[action.ActionID]
	r.actions[action.ActionID] = true
	return r.environments[action.EnvironmentID], isNew
}

func (r *Runner) performAndReport(ctx context.Context, action protocol.Action, environment protocol.Environment) {
	report := protocol.ActionReport{ActionID: action.ActionID, Error: Perform(ctx, r.Client, r.Backend, action, environment)}
	// Until the report arrives, a scope that this process has reserved waits for it.
	for ctx.Err() == nil {
		err := r.Client.ReportAction(ctx, report)
		if err == nil || errors.Is(err, protocol.Missing) {
			break
		}
		r.delayRetry(ctx, fmt.Errorf("report the %s action of task %s: %w", action.Kind, action.Task, err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.actions, action.ActionID)
}

func (r *Runner) delayRetry(ctx context.Context, err error) {
	if r.OnError != nil && ctx.Err() == nil {
		r.OnError(err)
	}
	select {
	case <-time.After(retryDelay):
	case <-ctx.Done():
	}
}
