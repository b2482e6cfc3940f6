package client

import (
	"bytes"
	"context"
	"os"

	"github.com/ace-authority/ace/protocol"
)

// ReportReadiness describes a protected slot from inside, before worker code runs in it.
//
// Errors: Conflict if the authority did not start the slot. PolicyUnmet if readiness or the caller does not match the installed slot.
func (c *Client) ReportReadiness(ctx context.Context, readiness protocol.Readiness) error {
	return dropReply(callForBody(ctx, c, protocol.ReportReadiness, readiness, Options{}))
}

// LocateScope returns the scope that holds the caller's protected slot, once its slot host is bound.
//
// Errors: Unauthorized if the caller belongs to no attempt.
func (c *Client) LocateScope(ctx context.Context) (protocol.Location, error) {
	return callForBody(ctx, c, protocol.LocateScope, protocol.Empty{}, Options{})
}

// ShareSecrets tells the daemon what the scope's uploads must not contain. secrets has one part for each credential file of a
// slot or, in local mode, one from protocol.EncodeSecrets. The reply is delayed by protocol.PollTimeout, so that a caller which
// repeats the call informs a restarted daemon at once.
//
// Errors: Conflict (ScopeSealed) if the scope is closed.
func (a *Attempt) ShareSecrets(ctx context.Context, secrets []protocol.Source) error {
	return dropReply(Do(ctx, a, protocol.ShareSecrets, protocol.Empty{}, secrets...))
}

// FetchTerms returns the attempt's terms, or the zero value if it has none.
//
// Errors: only the common ones.
func (a *Attempt) FetchTerms(ctx context.Context) (terms protocol.Terms, err error) {
	var document bytes.Buffer
	if _, err = CallAttempt(ctx, a, protocol.TermsFetch, protocol.Empty{}, Options{}.withBuffer(&document)); err == nil && document.Len() > 0 {
		err = protocol.DecodeJSON("terms", document.Bytes(), &terms)
	}
	return terms, err
}

// AppendOutput writes chunk to the scope's log at request.Offset. It is idempotent.
//
// Errors: InvalidInput if request.Offset is past the end of the log. Busy while the authority's disk is low.
// Conflict (ScopeSealed) if the log is complete.
func (a *Attempt) AppendOutput(ctx context.Context, request protocol.AppendOutputRequest, chunk []byte) error {
	return dropReply(Do(ctx, a, protocol.AppendOutput, request, protocol.BytesSource(chunk)))
}

// ReportExit records how the scope's first process ended. If leftovers.Submitted is set, savedDigests has the digests of the
// attempt's evidence and pieces.
//
// Errors: Conflict if an exit is recorded already.
func (a *Attempt) ReportExit(ctx context.Context, exit protocol.Exit, options ...MutationOption) (leftovers protocol.Leftovers, savedDigests []protocol.Digest, err error) {
	var document bytes.Buffer
	if leftovers, err = callAttemptForBody(ctx, a, protocol.ReportExit, exit, newOptions(options).withBuffer(&document)); err == nil && document.Len() > 0 {
		err = protocol.DecodeJSON("digest list", document.Bytes(), &savedDigests)
	}
	return leftovers, savedDigests, err
}

// SaveSnapshot stores the commit head, which has the work that an ended worker did not submit. bundle is a git bundle of it.
//
// Errors: Conflict if ReportExit did not ask for a snapshot. InvalidInput if bundle is malformed or has a private file, or
// (SecretFound) a secret.
func (a *Attempt) SaveSnapshot(ctx context.Context, head protocol.Commit, bundle protocol.Source, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.SaveSnapshot, protocol.SnapshotRequest{Head: head}, newOptions(options, bundle)))
}

// ReportDenial records, for a slot's proxy or a local slot host, a destination that the scope was not allowed to reach.
//
// Errors: InvalidInput if denial exceeds protocol.MaxDenialBytes. Conflict (ScopeSealed) if the scope is proved empty.
func (a *Attempt) ReportDenial(ctx context.Context, denial string, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.ReportDenial, protocol.Empty{}, newOptions(options, newTextPart(denial))))
}

// ReportConnection records a destination that the scope has reached through its proxy. It has no effect for a repeated destination,
// or past protocol.MaxContactedHosts. A local slot host must mask secrets in destination.
//
// Errors: InvalidInput if destination exceeds protocol.MaxDenialBytes. Conflict (ScopeSealed) if the scope is proved empty.
func (a *Attempt) ReportConnection(ctx context.Context, destination string, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.ReportConnection, protocol.Empty{}, newOptions(options, newTextPart(destination))))
}

// ReportOutsideChanges records what the worker tried to change outside its checkout. A local slot host must mask secrets in changes.
//
// Errors: Conflict unless the caller's scope is the worker's, is sealed and not yet proved empty, and has no such report.
// InvalidInput if changes fails its Validate, or its encoding exceeds protocol.MaxOutsideChangesBytes.
func (a *Attempt) ReportOutsideChanges(ctx context.Context, changes *protocol.OutsideChanges, options ...MutationOption) error {
	document, err := protocol.EncodeDocument(changes)
	if err != nil {
		return err
	}
	return dropReply(callAttemptForBody(ctx, a, protocol.ReportOutsideChanges, protocol.Empty{}, newOptions(options, protocol.BytesSource(document))))
}

// FetchCheckFiles writes a tar archive for the caller's check to archive, which must be an empty regular file.
//
// Errors: Unauthorized unless a check's command runs in the scope. EvidenceUnavailable (Redacted) if a file was redacted.
func (a *Attempt) FetchCheckFiles(ctx context.Context, request protocol.CheckFilesRequest, archive *os.File) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.CheckFilesFetch, request, Options{}.withFile(archive)))
}
