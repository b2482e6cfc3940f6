package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ace-authority/ace/daemon/internal/forge"
	"github.com/ace-authority/ace/protocol"
)

const (
	// forgeTimeout bounds one step, with its push and any waits for a rate limit.
	forgeTimeout = 15 * time.Minute
	// clockSkew is how far a forge's clock may be behind the authority's.
	clockSkew = 5 * time.Minute
)

// perform reports success only for what it then sees on the forge.
func (d *delivery) perform(ctx context.Context, j *job) finding {
	ctx, cancel := context.WithTimeout(ctx, forgeTimeout)
	defer cancel()
	if j.Operation == protocol.PullCreate || j.Operation == protocol.PullUpdate {
		if err := j.checkOut(ctx); err != nil {
			return found(protocol.ServiceFailed, "check the candidate out: %v", err)
		}
		err := forge.Push(ctx, d.route, d.token(), j.getGitDir(), j.Head, d.order.Earlier.Heads)
		if err != nil && d.pull == nil {
			return found(protocol.ServiceFailed, "no pull request was asked for, because the push failed: %v", err)
		}
		if err != nil {
			return failure(err)
		}
	}
	if err := d.write(ctx, j); err != nil {
		return failure(err)
	}
	var result finding
	forge.Await(ctx, func() bool {
		result = d.observe(ctx, j, d.pull.Number)
		return result.state != protocol.ServiceSettled
	})
	if result.state != protocol.ServiceSucceeded {
		return found(protocol.ServiceUncertain, "the forge accepted it, but %s", result.detail)
	}
	return result
}

func failure(err error) finding {
	if refusal, isRefusal := errors.AsType[*forge.Refusal](err); isRefusal {
		return finding{state: protocol.ServiceFailed, detail: err.Error(), obstacle: refusal.Obstacle}
	}
	return found(protocol.ServiceUncertain, "no clear answer came: %v", err)
}

// write makes the operation's one call, unless the pull request is already as it should be.
func (d *delivery) write(ctx context.Context, j *job) error {
	switch pull := d.pull; {
	case pull == nil:
		created, err := d.provider.Create(ctx, d.text(forge.Text{}))
		d.pull = &created
		return err
	case j.Operation == protocol.PullUpdate && !pull.Says(d.text(pull.Text)):
		err := d.provider.Edit(ctx, *pull, d.text(pull.Text))
		if forge.IsRefusal(err) && pull.Head != j.Head {
			return fmt.Errorf("the candidate is pushed, but %w", err)
		}
		return err
	case j.Operation == protocol.PullReady && pull.Draft:
		return d.provider.Ready(ctx, *pull)
	case j.Operation == protocol.PullMerge && !pull.Merged:
		return d.merge(ctx, j, *pull)
	}
	return nil
}

// inspect finds a pull request whose creation was not confirmed by its route. Any other has a number.
func (d *delivery) inspect(ctx context.Context, j *job, request protocol.Service) finding {
	ctx, cancel := context.WithTimeout(ctx, forgeTimeout)
	defer cancel()
	if d.order.Earlier.Pull != 0 {
		return d.observe(ctx, j, d.order.Earlier.Pull)
	}
	pulls, err := d.provider.Find(ctx, request.RequestedAt.Add(-clockSkew))
	if err != nil {
		return found(protocol.ServiceUncertain, "the forge cannot be read: %v", err)
	}
	var exact, others []int64
	for _, pull := range pulls {
		if d.shows(j, pull) {
			exact = append(exact, pull.Number)
		} else if pull.Open {
			others = append(others, pull.Number)
		}
	}
	switch {
	case len(exact) == 1 && len(others) == 0:
		return d.observe(ctx, j, exact[0])
	case len(exact) > 0 || len(others) > 0 && request.State == protocol.ServiceUncertain:
		return found(protocol.ServiceUncertain, "the pull requests %v are from %s, and not exactly the one requested; restore or close them", append(exact, others...), d.route.Head.Name)
	}
	return found(protocol.ServiceSettled, "no such pull request is from %s, though that branch may have been pushed", d.route.Head.Name)
}

func (d *delivery) observe(ctx context.Context, j *job, number int64) finding {
	pull, err := d.provider.Get(ctx, number)
	if err != nil {
		return found(protocol.ServiceUncertain, "the forge cannot be read: %v", err)
	}
	result := finding{state: protocol.ServiceSucceeded, detail: fmt.Sprintf("pull request %d is %s at %s", number, pull.Stage(), pull.Head.Short()), pull: &pull.PullRequest}
	if !pull.ToBase {
		result.detail += ", for another base than " + d.route.Base.Name
	}
	if !d.shows(j, pull) {
		result.state, result.detail = protocol.ServiceSettled, result.detail+", and not as "+j.Operation+" would leave it"
	}
	return result
}

// shows reports whether a pull request has exactly the effect that was requested.
func (d *delivery) shows(j *job, pull forge.Pull) bool {
	if pull.Head != j.Head || !pull.ToBase {
		return false
	}
	switch j.Operation {
	case protocol.PullCreate:
		return pull.Says(d.text(forge.Text{}))
	case protocol.PullUpdate:
		return pull.Says(d.text(pull.Text))
	case protocol.PullReady:
		return !pull.Draft
	}
	return pull.Merged
}
