package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/daemon/internal/forge"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// delivery is one step of an assignment's pull request.
type delivery struct {
	*Executor
	order dispatch.Order

	server   config.Forge
	route    forge.Route
	provider forge.Provider
	// pull is the pull request as the claim saw it, or nil if there was none.
	pull *forge.Pull
}

func (d *delivery) token() string { return string(d.credentials[d.server.Credential]) }

// resolveForge sets server, route and provider from the policy. It sends no request.
func (d *delivery) resolveForge() (claim dispatch.Claim, err error) {
	if claim.Target, err = selectForge(d.Policy, d.order); err != nil {
		return claim, err
	}
	d.server = d.Policy.Forges[claim.Target]
	if strings.ContainsFunc(d.token(), unicode.IsSpace) {
		return claim, &config.Error{Cause: fmt.Sprintf("the credential %s has more than one word, so it is no token", d.server.Credential), Next: "leave only the token in its file"}
	}
	d.secrets = d.secrets.With(protocol.Secret{Value: []byte(forge.BasicCredential(d.token()))})
	if d.route, err = resolveRoute(d.server, d.order); err != nil {
		return claim, err
	}
	claim.Route = d.route.Digest()
	d.provider, err = forge.New(d.server.Provider, d.route, d.token())
	return claim, err
}

func (d *delivery) claim(ctx context.Context) (claim dispatch.Claim, err error) {
	if claim, err = d.resolveForge(); err != nil || d.order.Kind == dispatch.Inspect {
		return claim, err
	}
	for _, operation := range d.operations() {
		if !d.server.Grants[operation].Admit(d.order.Roles) {
			return claim, notGranted(d.order, operation)
		}
	}
	if d.pull, err = d.current(ctx); err == nil && d.order.Kind == dispatch.Query {
		claim.Report, err = d.buildReport(ctx, claim.Target)
	}
	if _, refused := errors.AsType[*protocol.Error](err); err != nil && !refused {
		err = protocol.Errorf(protocol.PolicyUnmet, "forge %s cannot be read, so nothing was sent to it: %v", claim.Target, err).WithNext("check its address and its token, and try again")
	}
	switch {
	case err != nil:
	case d.order.Kind == dispatch.Perform:
		claim.NeedsReview, err = d.vet()
	case d.order.Kind == dispatch.Check && d.pull != nil && !d.pull.Open:
		err = closed(d.pull)
	case d.order.Kind == dispatch.Check:
		base := d.route.Base
		claim.BaseBranch = fmt.Sprintf("%s/%s:%s on %s", base.Owner, base.Repository, base.Name, claim.Target)
	}
	return claim, err
}

// operations are those that the order needs grants for.
func (d *delivery) operations() []string {
	if d.order.Kind == dispatch.Perform {
		return []string{d.order.Binding.Operation}
	}
	steps := d.order.Goal.Steps()
	if i := slices.Index(steps, protocol.PullCreate); i >= 0 && d.order.Earlier.Pull != 0 {
		steps[i] = protocol.PullUpdate
	}
	return steps
}

// current returns the pull request that the assignment has, or else the route's one open one, or nil.
func (d *delivery) current(ctx context.Context) (*forge.Pull, error) {
	if number := d.order.Earlier.Pull; number != 0 {
		pull, err := d.provider.Get(ctx, number)
		return &pull, err
	}
	pulls, err := d.provider.Find(ctx, time.Time{})
	switch {
	case err != nil || len(pulls) == 0:
		return nil, err
	case len(pulls) > 1:
		return nil, conflict("%d pull requests are open from %s", len(pulls), d.route.Head.Name).WithNext("close all but one")
	}
	return &pulls[0], nil
}

// text is what the order wants a pull request to say, which is what it says now unless the input changes that.
func (d *delivery) text(now forge.Text) forge.Text {
	if body, given := d.order.Input[protocol.InputBody]; given {
		now.Body = body
	}
	return forge.Text{Title: cmp.Or(d.order.Input[protocol.InputTitle], now.Title), Body: now.Body}
}

func conflict(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.Conflict, format, args...)
}

func closed(pull *forge.Pull) error {
	return conflict("pull request %d is closed or merged", pull.Number).WithNext("reopen it, or use another assignment id")
}

// vet refuses an operation that does not fit the pull request as it is, before anything is journaled.
func (d *delivery) vet() (needsReview bool, err error) {
	operation, head, pull := d.order.Binding.Operation, d.order.Binding.Head, d.pull
	if err := d.checkInput(); err != nil || pull == nil && operation == protocol.PullCreate {
		return false, err
	}
	if pull == nil || d.order.Earlier.Pull == 0 && operation != protocol.PullCreate {
		return false, conflict("the assignment has no pull request").WithReason(protocol.CurrentEffectRequired).WithNext("make one with --operation create")
	}
	name := fmt.Sprintf("pull request %d", pull.Number)
	switch {
	case !pull.ToBase || pull.Open && !pull.FromHead:
		return false, conflict("%s no longer leads from %s to %s", name, d.route.Head.Name, d.route.Base.Name).WithNext("change that back on the forge")
	case operation == protocol.PullMerge && pull.Merged && pull.Head == head:
		return false, nil
	case !pull.Open:
		return false, closed(pull)
	case operation == protocol.PullCreate && (!pull.Draft || !pull.Says(d.text(forge.Text{}))):
		return false, conflict("%s exists, and is not a draft with this title and body", name).WithReason(protocol.CurrentEffectRequired).
			WithNext("if it is this assignment's, change it with --operation update; otherwise close it")
	case operation == protocol.PullCreate || operation == protocol.PullUpdate:
		// What is ready for people to merge must not move to a commit that nobody has reviewed.
		return !pull.Draft && pull.Head != head, nil
	case pull.Head != head:
		return false, conflict("%s is at %s, not at the reviewed candidate %s", name, pull.Head.Short(), head.Short()).
			WithNext("push the candidate with --operation update, or have the other commit reviewed")
	case operation == protocol.PullMerge && pull.Draft:
		return false, conflict("%s is a draft", name).WithReason(protocol.CurrentEffectRequired).WithNext("run --operation ready first")
	}
	return false, nil
}

func (d *delivery) checkInput() error {
	operation := d.order.Binding.Operation
	takesText := operation == protocol.PullCreate || operation == protocol.PullUpdate
	for name, value := range d.order.Input {
		var err error
		switch {
		case name == protocol.InputTitle && takesText:
			err = cmp.Or(protocol.CheckTitle(value), d.provider.CheckTitle(value))
		case name == protocol.InputBody && takesText:
		case name == protocol.InputBaseHead && (operation == protocol.PullMerge || operation == protocol.ForgeFetch):
			err = protocol.Commit(value).Check(name)
		default:
			err = protocol.Invalid("%s takes no input %s", operation, name).WithNext("leave it out")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// getBaseHead returns the input base_head, or "" if the order has none.
func (d *delivery) getBaseHead() protocol.Commit {
	return protocol.Commit(d.order.Input[protocol.InputBaseHead])
}
