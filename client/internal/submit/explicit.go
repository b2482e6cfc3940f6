package submit

import (
	"cmp"
	"context"
	"os"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/protocol"
)

// CurrentGeneration is the Explicit.Generation that is read from the attempt's status.
const CurrentGeneration = -1

// Explicit submits a candidate or a result in one mutation, which a script can repeat exactly.
type Explicit struct {
	// Head defaults to HEAD for a candidate, and to the current candidate for a result.
	Head protocol.Commit
	// Generation is the current candidate generation, or CurrentGeneration.
	Generation int
	Options    []client.MutationOption
}

func (e Explicit) getGeneration(status *protocol.Status) int {
	if e.Generation == CurrentGeneration {
		return status.ResultCandidateGeneration
	}
	return e.Generation
}

// SubmitCandidate submits e.Head with the bundle at bundlePath. Without one, it bundles HEAD.
func (e Explicit) SubmitCandidate(ctx context.Context, attempt *client.Attempt, bundlePath string) (none protocol.Candidate, err error) {
	status, err := attempt.GetStatus(ctx)
	if err != nil {
		return none, err
	}
	repo := git.LocateCheckout(ctx, status.BaseHead)
	head, err := repo.Commit(ctx, "HEAD")
	if e.Head == "" && err != nil {
		return none, err
	}
	request := protocol.CandidateRequest{Head: cmp.Or(e.Head, head), CandidateGeneration: e.getGeneration(status)}
	if bundlePath == "" && request.Head == head {
		return submitBundle(ctx, repo, attempt, status.BaseHead, request, e.Options...)
	}
	var bundle *protocol.Source
	if bundlePath != "" {
		file, err := os.Open(bundlePath)
		if err != nil {
			return none, input.Unreadable("bundle", bundlePath, err)
		}
		defer file.Close()
		source, err := openBundleSource(file)
		if err != nil {
			return none, err
		}
		bundle = &source
	}
	return attempt.SubmitCandidate(ctx, request, bundle, e.Options...)
}

// SubmitResult submits the receipt at receiptPath byte for byte, with the files of its artifacts.
func (e Explicit) SubmitResult(ctx context.Context, attempt *client.Attempt, receiptPath string, artifactPaths []string) (none client.Reply[protocol.Result], err error) {
	document, err := input.Read("receipt", receiptPath, protocol.MaxReceiptBytes)
	if err != nil {
		return none, err
	}
	artifacts, err := ReadArtifacts(artifactPaths)
	if err != nil {
		return none, err
	}
	status, err := attempt.GetStatus(ctx)
	if err != nil {
		return none, err
	}
	receipt := protocol.BytesSource(document)
	// Attempt.SubmitResult would encode the receipt again.
	options := client.Options{Upload: append([]protocol.Source{receipt}, artifacts...)}
	for _, apply := range e.Options {
		apply(&options)
	}
	return client.CallAttempt(ctx, attempt, protocol.SubmitResult, protocol.ResultRequest{
		Head: cmp.Or(e.Head, status.Head, status.BaseHead), CandidateGeneration: e.getGeneration(status), ReceiptSHA256: receipt.SHA256,
	}, options)
}
