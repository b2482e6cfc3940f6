package follow

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// attemptFollower derives one attempt's stage lines from its timeline, so their order does not depend on when it is read.
type attemptFollower struct {
	*follower
	handle *client.Attempt
	// status is the latest that was read. lastSequence is the last record that was reported.
	status       *protocol.Status
	lastSequence uint64
	// candidateGeneration is that of the last candidate that was reported.
	candidateGeneration int
	reportedQuestions   []protocol.EventID
	reportedRequests    []protocol.RequestID
	outputs             map[protocol.ScopeID]*outputCopier
	stopWatching        context.CancelFunc
	// checks names the steps of the latest review. It is nil until a review has been planned.
	checks *protocol.CheckReport
}

func (f *follower) startAttempt(ctx context.Context, id protocol.AttemptID) *attemptFollower {
	watchCtx, stopWatching := context.WithCancel(ctx)
	a := &attemptFollower{follower: f, handle: f.Client.Attempt(id), status: &protocol.Status{}, outputs: map[protocol.ScopeID]*outputCopier{}, stopWatching: stopWatching}
	go func() {
		// If this fails, so does the update that the last signal causes.
		_, _ = retryDuringOutage(watchCtx, f.Observer, func() (*protocol.Status, error) {
			return f.Client.Attempt(id).AwaitStatus(watchCtx, func(*protocol.Status) bool {
				f.signalChange()
				return false
			})
		})
		f.signalChange()
	}()
	return a
}

func (a *attemptFollower) stop() {
	a.stopWatching()
	for _, output := range a.outputs {
		output.abort()
	}
}

// update reports the records up to the attempt's current status, and returns that.
func (a *attemptFollower) update(ctx context.Context) (*protocol.Status, error) {
	status, err := a.readStatus(ctx, 0)
	if err != nil {
		return nil, err
	}
	previous := a.status
	if a.status = status; status.AuthorityGeneration == previous.AuthorityGeneration || isOnlyTakingPieces(previous, status) {
		return status, nil
	}
	records, err := retryDuringOutage(ctx, a.Observer, func() ([]protocol.RecordSummary, error) { return a.listNewRecords(ctx) })
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		for _, event := range record.Events {
			if err := a.reportEvent(ctx, record, event); err != nil {
				return nil, err
			}
		}
		a.lastSequence = record.Sequence
	}
	if status.State.Ended() {
		// A scope that was lost is never closed.
		for _, output := range a.outputs {
			output.drain(ctx)
		}
	}
	return status, ctx.Err()
}

// isOnlyTakingPieces saves reading the timeline twice for each piece. A skipped record is reported by a later update.
func isOnlyTakingPieces(previous, current *protocol.Status) bool {
	return previous.Delivery == protocol.Delivering && current.Delivery == protocol.Delivering &&
		current.WaitingFor == protocol.WaitDelivery && len(current.OpenQuestions) == 0
}

func (a *attemptFollower) readStatus(ctx context.Context, candidateGeneration int) (*protocol.Status, error) {
	return retryDuringOutage(ctx, a.Observer, func() (*protocol.Status, error) {
		return a.handle.GetCandidateStatus(ctx, candidateGeneration)
	})
}

// listNewRecords returns the records after lastSequence that a.status includes, oldest first.
func (a *attemptFollower) listNewRecords(ctx context.Context) (records []protocol.RecordSummary, err error) {
	for record, err := range a.handle.ListTimeline(ctx) {
		if err != nil {
			return nil, err
		}
		if record.Sequence <= a.lastSequence {
			break
		}
		if record.Generation <= a.status.AuthorityGeneration {
			records = append(records, record)
		}
	}
	slices.Reverse(records)
	return records, nil
}

func (a *attemptFollower) reportEvent(ctx context.Context, record protocol.RecordSummary, event protocol.TimelineEvent) error {
	switch status := a.status; event.Type {
	case "attempt_reserved":
		a.reportf("attempt %s of assignment %s, at %s, with %s", status.AttemptID, status.AssignmentID, status.BaseHead.Short(), statustext.FormatCount(status.Pieces, "piece"))
	case "candidate_adopted":
		a.reportf("checking candidate %s of attempt %s again", status.Head.Short(), status.RetryOf)
	case "checks_planned":
		a.checks, _ = a.handle.FetchCheckReport(ctx) // Without it, each step is called the review.
	case "note_recorded":
		a.reportLauncherNote(ctx, record, event)
	case "child_released":
		return a.reportScopeStart(ctx, protocol.ScopeID(event.Detail))
	case "reservation_released":
		return a.reportScopeEnd(ctx, protocol.ScopeID(event.Detail))
	case "work_begun":
		if a.checks == nil {
			a.reportf("delivered: %s acknowledged", statustext.FormatCount(status.Pieces, "piece"))
		}
	case "expansion_declined":
		a.reportf("expansion declined: %s", event.Detail)
	case "pieces_appended":
		// A retry's feedback is appended by the record that reserves the attempt.
		if count, err := strconv.Atoi(strings.TrimPrefix(event.Detail, "pieces: ")); err == nil && a.lastSequence != 0 {
			a.reportf("expansion: %s added", statustext.FormatCount(count, "piece"))
		}
	case "inbox_bound":
		a.reportQuestions(ctx)
	case "candidate_submitted", "result_submitted":
		return a.reportSubmission(ctx, event.Type == "candidate_submitted")
	case "review_recorded":
		if status.Review != nil && status.Review.Verdict != "" {
			a.reportf("review: %s", status.Review.Verdict)
		}
	case "service_completed":
		return a.reportDeliveredRequests(ctx)
	case "stop_requested":
		if protocol.Cause(event.Detail) == protocol.Idle {
			a.reportf("stopping: no output, submission or changed file for %s", a.Spec.IdleTimeout)
		} else {
			a.reportf("stopping: %s", event.Detail)
		}
	}
	return nil
}

// reportLauncherNote reports the runner's remarks about a checkout, and its launch errors.
func (a *attemptFollower) reportLauncherNote(ctx context.Context, record protocol.RecordSummary, event protocol.TimelineEvent) {
	if record.Role != protocol.Launcher.String() {
		return
	}
	text := event.Detail
	// The timeline quotes only the start of a note.
	key := protocol.EvidenceKey{Kind: protocol.NoteEvidence, PurposeID: fmt.Sprint(record.Sequence), ArtifactID: protocol.NoteFile}
	if _, content, err := a.handle.FetchEvidence(ctx, key); err == nil {
		text = string(content)
	}
	for line := range strings.Lines(text) {
		a.OnProgress(strings.TrimSuffix(line, "\n"))
	}
}

// getCommandName returns the name of the command that runs in scope.
func (a *attemptFollower) getCommandName(scope protocol.ScopeObservation) string {
	name := "review"
	switch key := scope.Check; {
	case scope.Scope == protocol.WorkerScope:
		return "worker"
	case key.Target == protocol.ByAgent:
		return "reviewing agent"
	case a.checks != nil && a.checks.Count > 1 && key.Number >= 1 && key.Number <= a.checks.Count:
		name = "check " + a.checks.FindCheck(key).Name
	}
	if scope.Check.Target == protocol.OnBaseline {
		name += " on the baseline tree"
	}
	return name
}

func (a *attemptFollower) observeScope(ctx context.Context, id protocol.ScopeID) (protocol.ScopeObservation, error) {
	return retryDuringOutage(ctx, a.Observer, func() (protocol.ScopeObservation, error) {
		return a.handle.ObserveScope(ctx, id)
	})
}

func (a *attemptFollower) reportScopeStart(ctx context.Context, id protocol.ScopeID) error {
	scope, err := a.observeScope(ctx, id)
	if err != nil {
		return err
	}
	line := fmt.Sprintf("%s started as pid %d in %s", a.getCommandName(scope), scope.Child.PID, scope.Location)
	if scope.IsSandboxed() {
		line += fmt.Sprintf(" (sandbox: %s)", scope.Isolation)
	}
	a.OnProgress(line)
	a.outputs[id] = a.startOutputCopier(ctx, id)
	return nil
}

func (a *attemptFollower) reportScopeEnd(ctx context.Context, id protocol.ScopeID) error {
	// A scope that was never released has its host's error as its output.
	if a.outputs[id] == nil {
		a.outputs[id] = a.startOutputCopier(ctx, id)
	}
	a.outputs[id].waitForEnd()
	switch scope, err := a.observeScope(ctx, id); {
	case err != nil:
		return err
	case scope.SetupFailed:
		a.reportf("the set-up for the %s failed", a.getCommandName(scope))
	case scope.Exit != nil:
		a.reportf("%s ended with %s; its scope is proved empty", a.getCommandName(scope), scope.Exit)
	case scope.Proof == protocol.ProofNamespaceEnded:
		a.reportf("the slot host of the %s was lost; its scope is proved empty", a.getCommandName(scope))
	}
	return nil
}

// reportSubmission reports the next candidate, or the result of the last one.
func (a *attemptFollower) reportSubmission(ctx context.Context, isCandidate bool) (err error) {
	if isCandidate {
		a.candidateGeneration++
	}
	status := a.status
	if status.ResultCandidateGeneration != a.candidateGeneration {
		if status, err = a.readStatus(ctx, a.candidateGeneration); err != nil {
			return err
		}
	}
	if result := status.SubmittedResult; isCandidate {
		a.reportf("candidate %s", status.Head.Short())
	} else if result != nil {
		a.reportf("result: %s, says the worker, with %s", result.Verdict, statustext.FormatCount(result.ArtifactCount, "artifact"))
	}
	return nil
}

// reportQuestions reports each open question once.
func (a *attemptFollower) reportQuestions(ctx context.Context) {
	for _, id := range a.status.OpenQuestions {
		if slices.Contains(a.reportedQuestions, id) {
			continue
		}
		a.reportedQuestions = append(a.reportedQuestions, id)
		if question, err := a.handle.FetchInboxText(ctx, id, protocol.QuestionFile); err == nil {
			a.reportf("the worker asks: %s", question)
		}
		selector := statustext.FormatSelector(a.status)
		if len(a.status.OpenQuestions) > 1 {
			selector += " --event " + string(id)
		}
		a.reportf("to answer: ace-assign answer %s TEXT", selector)
	}
}

// reportDeliveredRequests reports each step of the attempt's goal once it has succeeded.
func (a *attemptFollower) reportDeliveredRequests(ctx context.Context) error {
	if a.status.Goal.Steps() == nil {
		return nil
	}
	requests, err := retryDuringOutage(ctx, a.Observer, func() ([]protocol.Service, error) { return client.Collect(a.handle.ListServices(ctx)) })
	for _, request := range requests {
		if request.AttemptID != a.handle.ID || request.State != protocol.ServiceSucceeded || slices.Contains(a.reportedRequests, request.RequestID) {
			continue
		}
		report, err := retryDuringOutage(ctx, a.Observer, func() (*protocol.ServiceReport, error) { return a.handle.GetService(ctx, request.RequestID) })
		if err != nil {
			return err
		}
		a.reportedRequests = append(a.reportedRequests, request.RequestID)
		a.OnProgress(statustext.ExplainRequest(report))
	}
	return err
}
