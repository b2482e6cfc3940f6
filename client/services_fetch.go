package client

import (
	"cmp"
	"context"
	"errors"

	"github.com/ace-authority/ace/protocol"
)

// maxFetchTries bounds the tries of one FetchForgeBase call.
const maxFetchTries = 3

// FetchForgeBase returns the head of the forge's base branch, once the authority's store has it as an imported base.
// It requests protocol.ForgeFetch only if neither the store nor a local authority's repository has that commit.
//
// Errors: those of InspectUnresolvedService, QueryForge, ImportBase, RequestAndAwaitService and CheckServiceOutcome.
func (a *Attempt) FetchForgeBase(ctx context.Context) (protocol.Commit, error) {
	for try := 1; ; try++ {
		if err := a.resolveEarlierRequest(ctx); err != nil {
			return "", err
		}
		base, isRetryable, err := a.tryFetchForgeBase(ctx)
		if err == nil {
			return base, nil
		}
		if !isRetryable || try == maxFetchTries || sleep(ctx, minForgePollInterval<<try) != nil {
			return "", err
		}
	}
}

// tryFetchForgeBase sets isRetryable if the forge could not be read or the fetch had no effect.
func (a *Attempt) tryFetchForgeBase(ctx context.Context) (base protocol.Commit, isRetryable bool, err error) {
	forge, err := a.QueryForge(ctx, protocol.ForgeQuery{MergeState: true})
	if err != nil {
		return "", errors.Is(err, protocol.PolicyUnmet), err
	}
	// A local authority returns InvalidInput for a commit that the repository lacks.
	state, err := a.Client.ImportBase(ctx, protocol.ImportBaseRequest{Head: forge.BaseHead}, nil)
	if state.Imported || err != nil && !errors.Is(err, protocol.InvalidInput) {
		return forge.BaseHead, false, err
	}
	report, err := a.requestForgeOperation(ctx, protocol.ForgeFetch, "", protocol.ServiceInput{protocol.InputBaseHead: string(forge.BaseHead)})
	if err != nil {
		return "", false, err
	}
	return forge.BaseHead, report.State == protocol.ServiceSettled, CheckServiceOutcome(report)
}

// resolveEarlierRequest inspects the assignment's unresolved request, and returns OutcomeUnknown if it remains unresolved.
func (a *Attempt) resolveEarlierRequest(ctx context.Context) error {
	earlier, err := a.InspectUnresolvedService(ctx, false)
	if err != nil || earlier == nil || earlier.State.Resolved() {
		return err
	}
	return CheckServiceOutcome(earlier)
}

// requestForgeOperation requests operation for head, or for the accepted candidate if head is empty, and waits for the outcome.
// It inspects an unresolved outcome once, as the executor may have exited before its own inspection.
func (a *Attempt) requestForgeOperation(ctx context.Context, operation string, head protocol.Commit, input protocol.ServiceInput) (*protocol.ServiceReport, error) {
	status, err := a.GetStatus(ctx)
	if err != nil {
		return nil, err
	}
	candidate := protocol.Candidate{Head: cmp.Or(head, status.Head), CandidateGeneration: status.ResultCandidateGeneration}
	request := protocol.ServiceRequest{RequestID: protocol.NewID[protocol.RequestID]("req"), Operation: operation, Candidate: candidate}
	report, err := a.RequestAndAwaitService(ctx, request, input)
	if err != nil || report.State.Resolved() {
		return report, err
	}
	return a.InspectService(ctx, report.RequestID, false)
}
