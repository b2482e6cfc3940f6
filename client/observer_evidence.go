package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"iter"
	"os"

	"github.com/ace-authority/ace/protocol"
)

// ListEvidence yields the evidence that the caller may read, oldest first.
//
// Errors: only the common ones.
func (a *Attempt) ListEvidence(ctx context.Context) iter.Seq2[protocol.Evidence, error] {
	return iteratePages(protocol.PageRequest{}, func(page protocol.PageRequest) (protocol.EvidencePage, error) {
		return Do(ctx, a, protocol.EvidenceList, page)
	})
}

// FetchEvidence returns the item of evidence with key, after checking its size and SHA-256 against the journal's.
//
// Errors: Missing if the item does not exist. Unauthorized if the caller's role may not read it. EvidenceUnavailable if
// the content differs from the journal's record, or (Redacted) if it was redacted.
func (a *Attempt) FetchEvidence(ctx context.Context, key protocol.EvidenceKey) (protocol.Evidence, []byte, error) {
	var content bytes.Buffer
	evidence, err := a.DownloadEvidence(ctx, key, &content)
	if err != nil {
		return protocol.Evidence{}, nil, err
	}
	return evidence, content.Bytes(), nil
}

// DownloadEvidence is FetchEvidence in constant memory. w receives each byte once, also if the download is interrupted.
// The bytes are verified at the end, so the caller must not use them unless the error is nil.
//
// Errors: those of FetchEvidence, and the error of w.
func (a *Attempt) DownloadEvidence(ctx context.Context, key protocol.EvidenceKey, w io.Writer) (protocol.Evidence, error) {
	if w == nil {
		return protocol.Evidence{}, newNilArgumentError("w")
	}
	hash := sha256.New()
	download := &resumingWriter{writer: io.MultiWriter(w, hash)}
	evidence, err := callAttemptForBody(ctx, a, protocol.EvidenceFetch, key, Options{Download: download, rewindDownload: download.rewind})
	if err != nil {
		return protocol.Evidence{}, err
	}
	if received := (protocol.Part{Bytes: download.writtenBytes, SHA256: protocol.Digest(hash.Sum(nil))}); evidence.EvidenceKey != key || evidence.Part != received {
		return protocol.Evidence{}, protocol.Errorf(protocol.EvidenceUnavailable, "the evidence received for %s does not match its key, size or SHA-256 in the journal", key.ArtifactID).
			WithNext("run ace-assign journal verify")
	}
	return evidence, nil
}

// FetchInboxText returns the protocol.QuestionFile or protocol.AnswerFile of inbox event id.
//
// Errors: those of FetchEvidence.
func (a *Attempt) FetchInboxText(ctx context.Context, id protocol.EventID, file string) (string, error) {
	_, text, err := a.FetchEvidence(ctx, protocol.EvidenceKey{Kind: protocol.InboxEvidence, PurposeID: string(id), ArtifactID: file})
	return string(text), err
}

// FetchCheckout describes a candidate or the snapshot or, for a slot host or an executor, the commit that it must check out.
// It writes a git pack of what Checkout.Store lacks to pack, which must be an empty regular file, or nil to discard it.
//
// Errors: Missing if the attempt has no such candidate or snapshot. Unauthorized if a reviewer selects a candidate that is
// not under review. EvidenceUnavailable (Redacted) if the commit was redacted.
func (a *Attempt) FetchCheckout(ctx context.Context, request protocol.CheckoutRequest, pack *os.File) (protocol.Checkout, error) {
	return callAttemptForBody(ctx, a, protocol.CheckoutFetch, request, Options{}.withFile(pack))
}

// FollowOutput copies the output of scope to w, from its start until the scope is empty.
//
// Errors: those of CopyOutput.
func (a *Attempt) FollowOutput(ctx context.Context, scope protocol.ScopeID, w io.Writer) error {
	return a.CopyOutput(ctx, protocol.ReadOutputRequest{Scope: scope}, w)
}

// CopyOutput copies a scope's output to w, from request.Offset until the scope is empty or, with request.NoWait, to
// its current end. w receives each byte once, also if the daemon restarts, and it may block for any time.
//
// Errors: Missing if the attempt has no such scope. EvidenceUnavailable (Redacted) if the output was redacted. The error of w.
func (a *Attempt) CopyOutput(ctx context.Context, request protocol.ReadOutputRequest, w io.Writer) error {
	if w == nil {
		return newNilArgumentError("w")
	}
	for {
		download := &countingWriter{writer: w}
		output, err := callAttemptForBody(ctx, a, protocol.ReadOutput, request, Options{Download: download})
		request.Offset += download.byteCount
		// The server also closes a connection whose reader stalls for protocol.StallTimeout.
		if errors.Is(err, errDownloadInterrupted) {
			continue
		}
		if err != nil || output.Done {
			return err
		}
	}
}
