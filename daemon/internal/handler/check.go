package handler

import (
	"archive/tar"
	"errors"
	"io"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (h *Handler) routeChecks() {
	route(h, protocol.OpenCheckScope, replayFirst(openCheckScope))
	route(h, protocol.CheckFilesFetch, fetchCheckFiles)
	route(h, protocol.CheckReportFetch, fetchCheckReport)
	route(h, protocol.SubmitFindings, submitFindings)
}

func openCheckScope(c *call, request protocol.OpenCheckScopeRequest) (response[protocol.ScopeRef], error) {
	attempt, started := c.view.Attempt, record.CheckStarted{CheckKey: request.Check}
	review := attempt.GetCurrentReview()
	if review != nil {
		started.Scope = review.GetNextScopeID()
	}
	_, err := attempt.OpenCheckScope(request.ScopeCount, started, record.Command{Confinement: request.Plan.Confinement})
	if err != nil {
		return refuse[protocol.ScopeRef](err)
	}
	locations, err := c.listLocations(request.Plan, request.Mapping, request.Check.Target)
	if err == nil && request.Check.Target == protocol.ByAgent {
		started.Manifest, err = c.stageReviewPieces(attempt, review.Plan.Agent)
	}
	if err != nil {
		return refuse[protocol.ScopeRef](err)
	}
	locations[0].needsNetwork = c.Slots == nil && attempt.NeedsMachineNetwork(request.Check)
	return c.reserveReviewScope(locations, started.Scope, false, func(a *ledger.Attempt, _ ledger.Principal, command record.Command) (record.Events, error) {
		return a.OpenCheckScope(request.ScopeCount, started, command)
	})
}

func submitFindings(c *call, request protocol.FindingsRequest) (emptyResponse, error) {
	findings, _, err := c.stagePart()
	if err != nil {
		return emptyResponse{}, err
	}
	return mutateWithoutReply(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
		return a.SubmitFindings(record.FindingsSubmitted{Scope: principal.Scope, Verdict: request.Verdict, Findings: findings})
	})
}

// fetchCheckFiles serves only the scope of a review's command, so neither a worker nor a reviewing agent gets the held-out files.
func fetchCheckFiles(c *call, request protocol.CheckFilesRequest) (emptyResponse, error) {
	attempt := c.view.Attempt
	own := attempt.GetScope(c.view.Principal.Scope)
	var source protocol.Source
	var err error
	switch archive := attempt.FindReviewFiles(own); {
	case !own.RunsReviewCommand() || request.HeldOut && archive == nil:
		err = protocol.Errorf(protocol.Unauthorized, "scope %s runs no check that has such files", own.Scope)
	case request.HeldOut:
		source, err = c.streamBlob(*archive, 0)
	default:
		source, err = c.streamPieces(attempt.Gate.Revisions)
	}
	if err != nil {
		return emptyResponse{}, err
	}
	return respond(c, protocol.Empty{}, source)
}

// streamPieces returns a tar archive of read-only files, as a part that is not held in memory.
func (c *call) streamPieces(revisions []record.Revision) (protocol.Source, error) {
	entries, err := c.listStoredEntries(revisions)
	if err != nil {
		return protocol.Source{}, err
	}
	writeArchive := func(archive *tar.Writer) error {
		for _, entry := range entries {
			if err := archive.WriteHeader(&tar.Header{Name: entry.Path, Size: entry.Bytes, Mode: 0o444}); err != nil {
				return err
			}
			if err := c.copyBlob(archive, entry.toBlob()); err != nil {
				return err
			}
		}
		return archive.Close()
	}
	return protocol.NewSource(func() (io.ReadCloser, error) {
		reader, writer := io.Pipe()
		go func() { writer.CloseWithError(writeArchive(tar.NewWriter(writer))) }()
		return reader, nil
	})
}

func fetchCheckReport(c *call, _ protocol.Empty) (emptyResponse, error) {
	report, err := c.buildCheckReport(c.view.Attempt)
	if err != nil {
		return emptyResponse{}, err
	}
	document, err := protocol.EncodeDocument(report)
	if err != nil {
		return emptyResponse{}, err
	}
	return respond(c, protocol.Empty{}, protocol.BytesSource(document))
}

// buildCheckReport describes the latest checks of the attempt's current candidate. Text that was redacted is left out.
func (h *Handler) buildCheckReport(attempt *ledger.Attempt) (*protocol.CheckReport, error) {
	review := attempt.FindCurrentChecks()
	if review == nil {
		return nil, protocol.Errorf(protocol.Missing, "attempt %s has had no checks", attempt.ID).WithNext("ace-assign show %s says what it did", attempt.ID)
	}
	plan := review.Plan
	report := &protocol.CheckReport{
		ReviewID: review.ReviewID, CheckSummary: attempt.EvaluateChecks(review).CheckSummary, CheckedTrees: plan.CheckedTrees, HasReviewFiles: plan.ReviewFiles != nil,
	}
	err := h.decodeUnlessRedacted(&plan.Checks, &report.Checks)
	if err := errors.Join(err, h.decodeUnlessRedacted(plan.ChangedInputs, &report.ChangedInputs)); err != nil {
		return nil, err
	}
	for len(report.Checks) < plan.CommandCount {
		report.Checks = append(report.Checks, protocol.CheckResult{ReviewCheck: protocol.ReviewCheck{Name: "(redacted)"}})
	}
	if plan.Agent != nil {
		report.Checks = append(report.Checks, protocol.CheckResult{ReviewCheck: protocol.ReviewCheck{Name: protocol.AgentCheckName, Command: plan.Agent.Agent}})
	}
	for _, scope := range attempt.ListReviewScopes(review) {
		result := report.FindCheck(scope.Check)
		result.Runs = append(result.Runs, protocol.CheckRun{
			Scope: scope.Scope, Target: scope.Check.Target, State: attempt.GetRunState(scope), Exit: scope.Exit, SetupFailed: scope.SetupFailed,
		})
		if scope.Findings != nil {
			report.Findings = string(h.readText(scope.Findings.Findings))
		}
	}
	return report, nil
}

// decodeUnlessRedacted leaves v unchanged if blob is nil or was redacted.
func (h *Handler) decodeUnlessRedacted(blob *record.Blob, v any) error {
	if blob == nil || !h.hasPayload(*blob) {
		return nil
	}
	data, err := h.readBlob(*blob)
	if err != nil {
		return err
	}
	return protocol.DecodeDocument("stored document", data, v)
}
