package submit

import (
	"context"
	"path/filepath"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/protocol"
)

// UnscopedReceipt ends an unscoped attempt: the receipt at Path or, if that is empty, one that Request builds for HEAD.
type UnscopedReceipt struct {
	Path string
	Request
}

// IsSet reports whether any part of a receipt is given.
func (r *UnscopedReceipt) IsSet() bool {
	return r.Path+r.Verdict != "" || len(r.Checks)+len(r.Artifacts) > 0
}

// Finish ends attempt with the receipt, and returns its status. It returns Conflict if the attempt has a scope.
func (r *UnscopedReceipt) Finish(ctx context.Context, attempt *client.Attempt, options ...client.MutationOption) (*protocol.Status, error) {
	status, err := attempt.GetStatus(ctx)
	if err != nil {
		return nil, err
	}
	if !status.Unscoped {
		return nil, protocol.Errorf(protocol.Conflict, "attempt %s has a scope, so only its worker submits a receipt", status.AttemptID).WithNext("leave the receipt out")
	}
	var upload []protocol.Source
	if r.Path != "" {
		upload, err = readReceipt(ctx, r.Path)
	} else {
		upload, err = r.buildUpload(ctx, status)
	}
	if err != nil {
		return nil, err
	}
	checker, err := workspace.NewSecretChecker(ctx, git.Git{}, status.BaseHead)
	if err != nil {
		return nil, err
	}
	if err := checker.CheckUpload(ctx, upload); err != nil {
		return nil, err
	}
	if _, err := attempt.FinishUnscoped(ctx, upload[0], upload[1:], options...); err != nil {
		return nil, err
	}
	return attempt.GetStatus(ctx)
}

func (r *UnscopedReceipt) buildUpload(ctx context.Context, status *protocol.Status) ([]protocol.Source, error) {
	receipt, artifacts, err := r.Receipt(status)
	if err != nil {
		return nil, err
	}
	receipt.Head, err = git.Git{}.Commit(ctx, "HEAD")
	return append([]protocol.Source{protocol.BytesSource(receipt.Encode())}, artifacts...), err
}

// readReceipt returns the receipt at path, followed by its artifacts from the working tree.
func readReceipt(ctx context.Context, path string) ([]protocol.Source, error) {
	document, err := input.Read("receipt", path, protocol.MaxReceiptBytes)
	if err != nil {
		return nil, err
	}
	receipt, err := protocol.ParseReceipt(document)
	if err != nil {
		return nil, input.NameFile(path, err)
	}
	top, artifactPaths := git.Git{}.Top(ctx), []string{}
	for _, artifact := range receipt.Artifacts {
		if !filepath.IsLocal(artifact.Path) {
			return nil, protocol.Invalid("the artifact %s is not in the working tree", artifact.Path).WithNext("give its path from the top of the repository")
		}
		artifactPaths = append(artifactPaths, filepath.Join(top, artifact.Path))
	}
	artifacts, err := ReadArtifacts(artifactPaths)
	return append([]protocol.Source{protocol.BytesSource(document)}, artifacts...), err
}
