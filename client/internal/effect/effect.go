// Package effect requests outside effects for an attempt's current candidate.
package effect

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/candidate"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// Request is a service request whose id and candidate may be left out.
type Request struct {
	protocol.ServiceRequest
	Input   protocol.ServiceInput
	Options []client.MutationOption
	// OnProgress receives a line for each earlier request that affects this one.
	OnProgress func(line string)
}

// Send fills in the id and the candidate, and waits for the outcome.
func (r Request) Send(ctx context.Context, attempt *client.Attempt) (*protocol.ServiceReport, error) {
	status, err := attempt.GetStatus(ctx)
	if err != nil {
		return nil, err
	}
	current := candidate.GetCurrent(status)
	r.Head, r.CandidateGeneration = cmp.Or(r.Head, current.Head), cmp.Or(r.CandidateGeneration, current.CandidateGeneration)
	r.RequestID = cmp.Or(r.RequestID, protocol.NewID[protocol.RequestID]("req"))
	if err := r.Validate(); err != nil {
		return nil, err
	}
	report, err := attempt.RequestAndAwaitService(ctx, r.ServiceRequest, r.Input, r.Options...)
	if err == nil && report.RequestID != r.RequestID {
		r.OnProgress(fmt.Sprintf("nothing was run: this repeats request %s, which has the same commit, target and input", report.RequestID))
	}
	return report, err
}

// ReconcileAndSend is Send, after looking for the effect of an earlier request whose reply was lost.
func (r Request) ReconcileAndSend(ctx context.Context, attempt *client.Attempt) (*protocol.ServiceReport, error) {
	switch earlier, err := attempt.InspectUnresolvedService(ctx, false); {
	case err != nil:
		return nil, err
	case earlier == nil:
	case !earlier.State.Resolved():
		return nil, client.CheckServiceOutcome(earlier)
	default:
		r.OnProgress(fmt.Sprintf("the earlier request %s is resolved: %s", earlier.RequestID, statustext.ExplainRequest(earlier)))
	}
	return r.Send(ctx, attempt)
}

// CheckMerge returns the request id. It returns Conflict unless that merges the current candidate, whose result each of evidence names.
func CheckMerge(ctx context.Context, attempt *client.Attempt, id protocol.RequestID, evidence []protocol.EvidenceRef) (*protocol.ServiceReport, error) {
	status, err := attempt.GetStatus(ctx)
	if err != nil {
		return nil, err
	}
	report, err := attempt.GetService(ctx, id)
	if err != nil {
		return nil, err
	}
	isCurrent := report.Operation == protocol.PullMerge && report.AttemptID == attempt.ID && report.Candidate == candidate.GetCurrent(status)
	for _, ref := range evidence {
		isCurrent = isCurrent && ref == protocol.EvidenceRef{AttemptID: attempt.ID, ReceiptDigest: status.SubmittedResult.Normalized}
	}
	if !isCurrent {
		return nil, protocol.Errorf(protocol.Conflict, "request %s is not a merge of this attempt's current candidate and result", report.RequestID).
			WithReason(protocol.CurrentEffectRequired).WithNext("ace-assign service status lists the requests")
	}
	return report, nil
}

// CompleteGoal makes the requests that the attempt's goal still lacks, and finishes the attempt. onReport gets each that succeeds.
func CompleteGoal(ctx context.Context, attempt *client.Attempt, onReport func(*protocol.ServiceReport)) (*protocol.Status, error) {
	status, err := attempt.GetStatus(ctx)
	if err != nil {
		return nil, err
	}
	if status.Goal.Steps() == nil {
		return nil, protocol.Invalid("attempt %s was not started with --deliver pr or merge", attempt.ID).WithNext("name a step with --operation")
	}
	if status.State != protocol.Succeeded {
		if err := attempt.DeliverCandidate(ctx, onReport); err != nil {
			return nil, err
		}
	}
	if status.ForgeQueue != "" && !status.State.Ended() {
		task, err := attempt.Client.AwaitTask(ctx, status.Task, func(task *protocol.Task) bool { return task.Error != nil || task.GetLatestAttemptID() != attempt.ID })
		if err != nil {
			return nil, err
		}
		if task.Error != nil {
			return nil, task.Error
		}
		if err := reportQueuedMerge(ctx, attempt, onReport); err != nil {
			return nil, err
		}
	}
	return attempt.WaitAndFinish(ctx)
}

// reportQueuedMerge calls onReport with the attempt's succeeded merge request, if any. The runner makes that for the merge queue.
func reportQueuedMerge(ctx context.Context, attempt *client.Attempt, onReport func(*protocol.ServiceReport)) error {
	for service, err := range attempt.ListServices(ctx) {
		if err != nil {
			return err
		}
		if service.AttemptID == attempt.ID && service.Operation == protocol.PullMerge && service.State == protocol.ServiceSucceeded {
			report, err := attempt.GetService(ctx, service.RequestID)
			if err == nil {
				onReport(report)
			}
			return err
		}
	}
	return nil
}
