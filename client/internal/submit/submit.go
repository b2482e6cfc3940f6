// Package submit turns a worker's checkout into a candidate and a result, for the command line and the MCP adapter alike.
package submit

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// ReportName is the artifact that holds a Request's Report.
const ReportName = "agent-report.md"

// Request is what a worker says of its work. The current directory must be in its checkout.
type Request struct {
	Verdict string
	// Checks are each NAME=RESULT, and Artifacts are files.
	Checks, Artifacts []string
	// Report, if set, becomes one more artifact.
	Report string
	// CommitMessage, if set, first commits every change but new artifacts.
	CommitMessage string
	// OnWarning receives warnings.
	OnWarning func(line string)
}

// Send submits HEAD as the candidate, and then the result.
func (r *Request) Send(ctx context.Context, attempt *client.Attempt) (none client.Reply[protocol.Result], err error) {
	status, err := attempt.GetStatus(ctx)
	if err != nil {
		return none, err
	}
	// The receipt is checked first, so that a bad one leaves no candidate behind.
	receipt, artifacts, err := r.Receipt(status)
	if err != nil {
		return none, err
	}
	repo := git.LocateCheckout(ctx, status.BaseHead)
	// So that a refusal changes nothing, no commit is made behind a closed gate.
	if r.CommitMessage != "" && status.Delivery == protocol.DeliveryRunning {
		if err := r.commit(ctx, repo); err != nil {
			return none, err
		}
	}
	candidate, err := r.submitHead(ctx, repo, attempt, status)
	if err != nil && receipt.Verdict == protocol.VerdictFailed && status.SubmittedResult == nil && !errors.Is(err, protocol.OutcomeUnknown) {
		// A failure must be reportable whatever state the gate or the checkout is in.
		if !errors.Is(err, protocol.GateClosed) {
			r.OnWarning("HEAD is not submitted: " + err.Error())
		}
		candidate, err = protocol.Candidate{Head: status.Head, CandidateGeneration: status.ResultCandidateGeneration}, nil
	}
	if err != nil {
		return none, err
	}
	if candidate.CandidateGeneration > 0 {
		receipt.Head = candidate.Head
	}
	var reply client.Reply[protocol.Result]
	reply.Body, err = attempt.SubmitResult(ctx, candidate.CandidateGeneration, receipt, artifacts, client.WithPosition(&reply.Position))
	return reply, err
}

// Receipt returns the receipt, with the base as its head, and the artifacts' contents.
func (r *Request) Receipt(status *protocol.Status) (*protocol.Receipt, []protocol.Source, error) {
	receipt := protocol.NewReceipt(status, status.BaseHead, protocol.Verdict(r.Verdict))
	for _, check := range r.Checks {
		i := strings.LastIndexByte(check, '=')
		if i < 0 {
			return nil, nil, protocol.Invalid("--check %s has no result", check).WithNext("write it as %s=passed, =failed or =skipped", check)
		}
		receipt.Checks = append(receipt.Checks, protocol.Check{Name: check[:i], Verdict: protocol.CheckVerdict(check[i+1:])})
	}
	artifacts, err := ReadArtifacts(r.Artifacts)
	if err != nil {
		return nil, nil, err
	}
	for i, name := range r.Artifacts {
		receipt.Artifacts = append(receipt.Artifacts, protocol.Artifact{Path: name, SHA256: artifacts[i].SHA256})
	}
	if r.Report != "" {
		report := protocol.BytesSource([]byte(r.Report))
		artifacts, receipt.Artifacts = append(artifacts, report), append(receipt.Artifacts, protocol.Artifact{Path: ReportName, SHA256: report.SHA256})
	}
	if err := receipt.Validate(); err != nil {
		return nil, nil, protocol.AsError(err, protocol.InvalidInput).WithNext("correct --verdict, --check and --artifact; see ace-assign submit --help")
	}
	return &receipt, artifacts, nil
}

// ReadArtifacts reads each file once, so that one that still changes is sent as it was hashed.
func ReadArtifacts(names []string) (artifacts []protocol.Source, err error) {
	remainingBytes := int64(protocol.MaxArtifactBytes)
	for _, name := range names {
		content, err := input.Read("artifact", name, remainingBytes)
		if err != nil {
			return nil, err
		}
		artifacts, remainingBytes = append(artifacts, protocol.BytesSource(content)), remainingBytes-int64(len(content))
	}
	return artifacts, nil
}

// submitHead keeps a candidate that is HEAD already and has no result, and with it any review.
func (r *Request) submitHead(ctx context.Context, repo git.Git, attempt *client.Attempt, status *protocol.Status) (protocol.Candidate, error) {
	head, err := repo.Commit(ctx, "HEAD")
	if err != nil {
		return protocol.Candidate{}, err
	}
	request := protocol.CandidateRequest{Head: head, CandidateGeneration: status.ResultCandidateGeneration}
	if head == status.Head && status.SubmittedResult == nil {
		return protocol.Candidate(request), nil
	}
	if changed, _ := repo.Text(ctx, "status", "--porcelain", "--untracked-files=no"); changed != "" {
		r.OnWarning("note: there are uncommitted changes, and they are not in the candidate")
	}
	return submitBundle(ctx, repo, attempt, status.BaseHead, request)
}

// submitBundle submits the HEAD of repo, with the commits since the base. repo must run at its top: in a subdirectory,
// git before 2.41 writes the bundle to a file named "-".
func submitBundle(ctx context.Context, repo git.Git, attempt *client.Attempt, base protocol.Commit, request protocol.CandidateRequest, options ...client.MutationOption) (none protocol.Candidate, err error) {
	var bundle *protocol.Source
	if request.Head != base {
		if _, err := repo.Text(ctx, "merge-base", "--is-ancestor", string(base), string(request.Head)); err != nil {
			return none, protocol.Invalid("HEAD does not descend from the base %s", base.Short()).
				WithNext("run this in the worker's checkout, and rebase the work onto the base")
		}
		file, err := linuxsec.UnnamedFile("")
		if err != nil {
			return none, err
		}
		defer file.Close()
		// One thread gives the same bytes each time, which an exact retry needs.
		if err := repo.Run(ctx, nil, file, "-c", "pack.threads=1", "bundle", "create", "--quiet", "-", string(base)+"..HEAD"); err != nil {
			return none, err
		}
		source, err := openBundleSource(file)
		if err != nil {
			return none, err
		}
		bundle = &source
	}
	return attempt.SubmitCandidate(ctx, request, bundle, options...)
}

// openBundleSource streams a candidate bundle from a file that stays open.
func openBundleSource(file *os.File) (protocol.Source, error) {
	info, err := file.Stat()
	if err != nil {
		return protocol.Source{}, err
	}
	if err := protocol.SubmitCandidate.CheckUpload([]protocol.Part{{Bytes: info.Size()}}); err != nil {
		return protocol.Source{}, err
	}
	return protocol.FileSource(file)
}
