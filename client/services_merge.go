package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/ace-authority/ace/protocol"
)

// ForgeMergeOutcome is the reason why MergeOnForge returned.
type ForgeMergeOutcome string

// The outcomes of MergeOnForge.
const (
	ForgeMerged      ForgeMergeOutcome = "merged"
	ForgeBaseMoved   ForgeMergeOutcome = "base_moved"
	ForgeCheckFailed ForgeMergeOutcome = "check_failed"
	ForgeAbandoned   ForgeMergeOutcome = "abandoned"
)

// ForgeMerge is the result of MergeOnForge.
type ForgeMerge struct {
	Outcome ForgeMergeOutcome
	// Commit is the forge's merge commit if Outcome is ForgeMerged.
	Commit protocol.Commit
	// Detail describes the failed required checks if Outcome is ForgeCheckFailed.
	Detail string
}

const (
	minForgePollInterval = 200 * time.Millisecond
	maxForgePollInterval = 30 * time.Second
	// maxForgeReadFailures bounds the consecutive polls in which the executor or the forge is unavailable.
	maxForgeReadFailures = 5
)

// getRefusalDelay returns the delay after an attempt's refusalCount-th refused request. It grows by a quarter each time,
// so 39 of the protocol.MaxServiceRequests span 6 hours.
func getRefusalDelay(refusalCount int) time.Duration {
	return time.Duration(float64(time.Second) * math.Pow(1.25, float64(refusalCount-1)))
}

// FindForgeMerge reports whether a merge request of the attempt has succeeded, and returns the forge's merge commit.
// It first inspects a merge request that is unresolved. The attempt may have ended.
//
// Errors: those of InspectService, and OutcomeUnknown if the inspection does not resolve that request.
func (a *Attempt) FindForgeMerge(ctx context.Context) (commit protocol.Commit, isMerged bool, err error) {
	for service, err := range a.ListServices(ctx) {
		if err != nil {
			return "", false, err
		}
		if service.AttemptID != a.ID || service.Operation != protocol.PullMerge || service.State == protocol.ServiceSettled {
			continue
		}
		report, err := a.InspectService(ctx, service.RequestID, false)
		switch {
		case err != nil:
			return "", false, err
		case report.State == protocol.ServiceSucceeded:
			return getMergeCommit(report), true, nil
		case !report.State.Resolved():
			return "", false, CheckServiceOutcome(report)
		}
	}
	return "", false, nil
}

// getMergeCommit returns "" if the receipt of report was redacted.
func getMergeCommit(report *protocol.ServiceReport) protocol.Commit {
	if report.Pull == nil {
		return ""
	}
	return report.Pull.MergeCommit
}

// MergeOnForge merges the attempt's pull request at head, provided that the base branch is at base. It pushes head if the pull
// request is at another commit, waits for the required checks, and repeats a request that was refused with a protocol.Obstacle.
// It calls isCurrent, unless that is nil, before each poll of the forge, and returns ForgeAbandoned if the result is false.
// It is safe to repeat after a crash.
//
// Errors: those of InspectUnresolvedService, QueryForge, RequestAndAwaitService and CheckServiceOutcome. If ctx ends during
// a wait, the error wraps ctx.Err() and names the pending checks or the last refusal.
func (a *Attempt) MergeOnForge(ctx context.Context, base, head protocol.Commit, isCurrent func(context.Context) bool) (ForgeMerge, error) {
	if err := a.resolveEarlierRequest(ctx); err != nil {
		return ForgeMerge{}, err
	}
	if commit, isMerged, err := a.FindForgeMerge(ctx); err != nil {
		return ForgeMerge{}, err
	} else if isMerged {
		return ForgeMerge{Outcome: ForgeMerged, Commit: commit}, nil
	}
	m := forgeMerger{attempt: a, base: base, head: head, pollInterval: minForgePollInterval}
	for failureCount := 0; ; {
		result, err := ForgeMerge{Outcome: ForgeAbandoned}, error(nil)
		if isCurrent == nil || isCurrent(ctx) {
			result, err = m.poll(ctx)
		}
		switch {
		case result.Outcome == ForgeMerged, errors.Is(err, protocol.OutcomeUnknown):
			return result, err
		case ctx.Err() != nil:
			return ForgeMerge{}, m.newInterruptedError(ctx)
		case errors.Is(err, protocol.PolicyUnmet) && failureCount < maxForgeReadFailures:
			failureCount++
		case err != nil || result.Outcome != "":
			return result, err
		default:
			failureCount = 0
		}
		if sleep(ctx, m.advancePollInterval()) != nil {
			return ForgeMerge{}, m.newInterruptedError(ctx)
		}
	}
}

// forgeMerger is the state of one MergeOnForge call.
type forgeMerger struct {
	attempt      *Attempt
	base, head   protocol.Commit
	pollInterval time.Duration
	// refusal is the latest request if the forge refused it with an obstacle. No request is sent before retryAt.
	refusal *protocol.ServiceReport
	retryAt time.Time
	// pendingChecks are those of the latest poll.
	pendingChecks []protocol.ForgeCheck
}

// poll reads the forge and sends at most one request. The result has no Outcome if the caller must poll again.
func (m *forgeMerger) poll(ctx context.Context) (ForgeMerge, error) {
	report, err := m.attempt.QueryForge(ctx, protocol.ForgeQuery{MergeState: true})
	if err != nil {
		return ForgeMerge{}, err
	}
	pull, failedChecks := report.Pull, report.ListRequiredChecks(protocol.ForgeCheckFailure)
	m.pendingChecks = report.ListRequiredChecks(protocol.ForgeCheckPending)
	switch {
	case pull != nil && pull.Merged:
		// Somebody else merged it. The request only records that, and the ledger refuses a head that this attempt may not use.
		return m.sendRequest(ctx, protocol.PullMerge, pull.Head, nil)
	case report.BaseHead != m.base:
		return ForgeMerge{Outcome: ForgeBaseMoved}, nil
	case pull == nil || pull.Head != m.head:
		return m.sendRequest(ctx, protocol.PullUpdate, m.head, nil)
	case len(failedChecks) > 0:
		return ForgeMerge{Outcome: ForgeCheckFailed, Detail: describeFailedChecks(pull, failedChecks)}, nil
	case len(m.pendingChecks) > 0:
		return ForgeMerge{}, nil
	case m.refusal != nil && m.refusal.Obstacle == protocol.ObstacleChecksFailed:
		// The token cannot read the check, so the refusal is its only description.
		return ForgeMerge{Outcome: ForgeCheckFailed, Detail: fmt.Sprintf("a required check failed on commit %s of %s: %s", pull.Head.Short(), pull.URL, m.refusal.Detail)}, nil
	}
	return m.sendRequest(ctx, protocol.PullMerge, m.head, protocol.ServiceInput{protocol.InputBaseHead: string(m.base)})
}

// sendRequest does nothing before m.retryAt. After a refusal with an obstacle, the next poll decides from the forge's state.
func (m *forgeMerger) sendRequest(ctx context.Context, operation string, head protocol.Commit, input protocol.ServiceInput) (ForgeMerge, error) {
	if time.Now().Before(m.retryAt) {
		return ForgeMerge{}, nil
	}
	report, err := m.attempt.requestForgeOperation(ctx, operation, head, input)
	if err != nil {
		return ForgeMerge{}, err
	}
	m.refusal, m.pollInterval = nil, minForgePollInterval
	if report.State == protocol.ServiceSettled && report.Obstacle != "" {
		refusalCount, err := m.attempt.countRefusedRequests(ctx)
		m.refusal, m.retryAt = report, time.Now().Add(getRefusalDelay(refusalCount))
		return ForgeMerge{}, err
	}
	if err := CheckServiceOutcome(report); err != nil || operation != protocol.PullMerge {
		return ForgeMerge{}, err
	}
	return ForgeMerge{Outcome: ForgeMerged, Commit: getMergeCommit(report)}, nil
}

// advancePollInterval returns the delay before the next poll, and increases the one after it.
func (m *forgeMerger) advancePollInterval() time.Duration {
	interval := m.pollInterval
	m.pollInterval = min(interval*3/2, maxForgePollInterval)
	if remaining := time.Until(m.retryAt); remaining > 0 {
		return min(interval, remaining)
	}
	return interval
}

func (m *forgeMerger) newInterruptedError(ctx context.Context) error {
	switch {
	case len(m.pendingChecks) > 0:
		var names []string
		for _, check := range m.pendingChecks {
			names = append(names, check.Name)
		}
		return fmt.Errorf("required checks are still pending on %s: %s: %w", m.head.Short(), strings.Join(names, ", "), ctx.Err())
	case m.refusal != nil:
		return fmt.Errorf("%w: %w", CheckServiceOutcome(m.refusal), ctx.Err())
	}
	return ctx.Err()
}

// describeFailedChecks lists all names and URLs before the descriptions, so that truncation removes only descriptions.
func describeFailedChecks(pull *protocol.PullRequest, checks []protocol.ForgeCheck) string {
	lines := []string{fmt.Sprintf("required checks failed on commit %s of %s:", pull.Head.Short(), pull.URL)}
	for _, check := range checks {
		lines = append(lines, strings.TrimSpace("- "+check.Name+" "+check.URL))
	}
	for _, check := range checks {
		if check.Description != "" {
			lines = append(lines, check.Name+": "+check.Description)
		}
	}
	return strings.Join(lines, "\n")
}

// countRefusedRequests counts the attempt's requests that were settled with no effect, those before a restart included.
func (a *Attempt) countRefusedRequests(ctx context.Context) (count int, err error) {
	for service, err := range a.ListServices(ctx) {
		if err != nil {
			return 0, err
		}
		if service.AttemptID == a.ID && service.State == protocol.ServiceSettled {
			count++
		}
	}
	return count, nil
}
