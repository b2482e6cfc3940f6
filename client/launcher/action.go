package launcher

import (
	"context"
	"io"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/mergequeue"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// The names of an attempt's commands.
const (
	workerName      = "worker"
	reviewName      = "review"
	reviewAgentName = "reviewing agent"
)

// Backend is where a mode runs commands: *Local or Slots.
type Backend interface {
	// open returns the backend for one launch. The caller closes it.
	open(context.Context, *performer) (executionBackend, error)
	// locateRepository returns a repository that has the task's base, and a function that the caller calls when it is done.
	locateRepository(context.Context, *performer) (repo git.Git, release func(), err error)
	cleanupCheckouts(context.Context, *performer) error
	notify(context.Context, *performer) error
	// findSecrets returns those of the task's secrets that the runner can read.
	findSecrets(context.Context, *performer) []protocol.Secret
}

// executionBackend is where the commands of one attempt run: a directory of the launcher's making, or an installed slot.
type executionBackend interface {
	// prepareCommand returns what the authority must be told about the named command. In a slot that is nothing.
	prepareCommand(name string) (plan protocol.Plan, wrapper []byte, err error)
	// getCheckoutTerms returns the terms that come from the user's repository.
	getCheckoutTerms() protocol.Terms
	// buildGate returns the pane that the command's host is to start.
	buildGate(name string) (*native.Node, error)
	converse(ctx context.Context, name string, scope protocol.ScopeObservation, talk func(io.ReadWriter) error) error
	// populateCheckout completes a checkout, after its host has made it and before the command is released.
	populateCheckout(ctx context.Context, name string) error
	close(context.Context)
}

// performer performs one action.
type performer struct {
	protocol.Action
	attempt     *client.Attempt
	backend     Backend
	environment protocol.Environment
}

// Perform performs one claimed action. environment is the task's, in local mode. Performing an action again is harmless,
// except that a notification command runs again. It returns nil, or the failure to report, with the task's secrets masked.
func Perform(ctx context.Context, c *client.Client, backend Backend, action protocol.Action, environment protocol.Environment) *protocol.Error {
	p := &performer{Action: action, backend: backend, environment: environment}
	p.attempt = &client.Attempt{Client: c, ID: action.AttemptID, Assignment: action.AssignmentID}
	if err := p.performAction(ctx); err != nil {
		return p.describeFailure(ctx, err)
	}
	return nil
}

func (p *performer) performAction(ctx context.Context) error {
	switch p.Kind {
	case protocol.LaunchWorker:
		return p.launchWorker(ctx)
	case protocol.LaunchCheck:
		return p.launchCheck(ctx)
	case protocol.ExpandContext:
		return p.answerExpansion(ctx)
	case protocol.DeliverCandidate:
		return p.deliverCandidate(ctx)
	case protocol.AdvanceMerge:
		return p.advanceMerge(ctx)
	case protocol.CleanupCheckouts:
		return p.backend.cleanupCheckouts(ctx, p)
	case protocol.Notify:
		return p.backend.notify(ctx, p)
	}
	return protocol.Errorf(protocol.PolicyUnmet, "the runner does not know the action %.40q", p.Kind).WithNext("restart it, so that it is of the daemon's release")
}

func (p *performer) launchWorker(ctx context.Context) error {
	backend, err := p.backend.open(ctx, p)
	if err != nil {
		return err
	}
	defer backend.close(ctx)
	request := protocol.ReserveRequest{
		Task: p.Task, AttemptID: p.AttemptID, AssignmentID: p.AssignmentID, Step: p.Spec.WithDefaults().Step, BaseHead: p.Base, Mapping: p.Mapping, Adapter: protocol.Direct,
	}
	if p.Spec.Host != nil {
		request.Adapter, request.Host = protocol.MCP, p.Spec.Host
	}
	if err := p.reserveAttempt(ctx, backend, request); err != nil || p.IsRerun {
		return err
	}
	return p.launchScope(ctx, backend, protocol.WorkerScope, workerName)
}

func (p *performer) reserveAttempt(ctx context.Context, backend executionBackend, request protocol.ReserveRequest, options ...client.MutationOption) error {
	terms := backend.getCheckoutTerms()
	terms.Protect = p.Spec.Protect
	if err := terms.Validate(); err != nil {
		return err
	}
	var wrapper []byte
	if !p.IsRerun {
		var err error
		if request.Plan, wrapper, err = backend.prepareCommand(workerName); err != nil {
			return err
		}
	}
	reservation, err := p.attempt.Client.ReserveAttempt(ctx, request, &terms, wrapper, options...)
	if err == nil {
		p.attempt.ID, p.attempt.Mapping = reservation.AttemptID, reservation.Mapping
	}
	return err
}

// launchCheck returns once the check is released. The authority derives the verdict.
func (p *performer) launchCheck(ctx context.Context) error {
	p.attempt.Mapping = p.Mapping
	backend, err := p.backend.open(ctx, p)
	if err != nil {
		return err
	}
	defer backend.close(ctx)
	status, err := p.attempt.GetStatus(ctx)
	if err != nil || status.State.Ended() || status.ReviewScope != nil && !status.ReviewScope.Closed {
		return err
	}
	name := reviewName
	if p.Check.Target == protocol.ByAgent {
		name = reviewAgentName
	}
	plan, wrapper, err := backend.prepareCommand(name)
	if err != nil {
		return err
	}
	ref, err := p.attempt.OpenCheckScope(ctx, protocol.OpenCheckScopeRequest{ScopeCount: p.Ordinal, Check: p.Check, Mapping: p.Mapping, Plan: plan}, wrapper)
	if err != nil {
		return err
	}
	return p.launchScope(ctx, backend, ref.Scope, name)
}

// answerExpansion grants the worker's request for more context, or declines it with the cause.
func (p *performer) answerExpansion(ctx context.Context) error {
	status, err := p.attempt.GetStatus(ctx)
	if err != nil || status.Expansion != protocol.ExpansionRequested {
		return err
	}
	if err = p.expandContext(ctx, status.Host); err != nil && ctx.Err() == nil {
		reason := p.newMasker(ctx).Replace(err.Error())
		return p.attempt.DeclineExpansion(ctx, reason[:min(len(reason), protocol.MaxNoteBytes)])
	}
	return err
}

func (p *performer) expandContext(ctx context.Context, host *protocol.Conformance) error {
	if len(p.Spec.Compilation) == 0 {
		return protocol.Invalid("the launcher did not compile this context, so it cannot expand it").WithNext("work with the pieces you have")
	}
	compilation, err := prepare.DecodeCompilation(p.Spec.Compilation)
	if err != nil {
		return err
	}
	key := protocol.EvidenceKey{Kind: protocol.ContextEvidence, PurposeID: string(protocol.WorkerScope), ArtifactID: protocol.ExpansionRequestFile}
	_, data, err := p.attempt.FetchEvidence(ctx, key)
	if err != nil {
		return err
	}
	var request protocol.Expansion
	if err := protocol.DecodeJSON("request", data, &request); err != nil {
		return err
	}
	repo, release, err := p.backend.locateRepository(ctx, p)
	if err != nil {
		return err
	}
	defer release()
	compiled, files, err := compilation.Expand(ctx, repo, request.Items, host)
	if err != nil {
		return err
	}
	manifest, err := prepare.Manifest("expansion", files, nil)
	if err != nil {
		return err
	}
	pieces := make([]protocol.Source, len(files))
	for i, file := range files {
		pieces[i] = protocol.BytesSource(file.Content)
	}
	_, err = p.attempt.AppendPieces(ctx, protocol.AppendPiecesRequest{Expansion: compiled}, protocol.BytesSource(manifest.Encode()), pieces)
	return err
}

// deliverCandidate has an unresolved request inspected, and then makes those that the attempt's goal still lacks.
func (p *performer) deliverCandidate(ctx context.Context) error {
	report, err := p.attempt.InspectUnresolvedService(ctx, false)
	if err != nil {
		return err
	}
	if report != nil && !report.State.Resolved() {
		return client.CheckServiceOutcome(report)
	}
	status, err := p.attempt.GetStatus(ctx)
	if err != nil || status.WaitingFor != protocol.WaitEffect {
		return err
	}
	return p.attempt.DeliverCandidate(ctx, nil)
}

// advanceMerge takes the step that the action's merge queue needs. On a server the authority offers only those on a forge.
func (p *performer) advanceMerge(ctx context.Context) error {
	release := func() {}
	defer func() { release() }()
	return (&mergequeue.Performer{
		Client: p.attempt.Client, Queue: p.Queue, ForgeTimeout: time.Duration(p.Spec.WithDefaults().Timeout),
		DescribeFailure: func(err error) *protocol.Error { return p.describeFailure(ctx, err) },
		OpenRepository: func(ctx context.Context) (repo git.Git, err error) {
			repo, release, err = p.backend.locateRepository(ctx, p)
			return repo, err
		},
	}).Advance(ctx)
}

// recordNote leaves text where show and a following run find it. A remark is not worth failing a launch for.
func (p *performer) recordNote(ctx context.Context, text string) {
	_ = p.attempt.RecordNote(ctx, text[:min(len(text), protocol.MaxNoteBytes)])
}
