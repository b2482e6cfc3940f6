package client

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/ace-authority/ace/protocol"
)

// TakePieces passes each remaining piece to handlePiece, acknowledges it if that returns nil, and then calls BeginWork.
//
// Errors: those of TakeNextPiece, AckPiece and BeginWork, and the error of handlePiece.
func (a *Attempt) TakePieces(ctx context.Context, handlePiece func(*protocol.Piece) error) (protocol.Progress, error) {
	if handlePiece == nil {
		return protocol.Progress{}, newNilArgumentError("handlePiece")
	}
	for {
		piece, err := a.TakeNextPiece(ctx)
		if err != nil {
			return protocol.Progress{}, err
		}
		if piece == nil {
			return a.BeginWork(ctx)
		}
		if err := handlePiece(piece); err != nil {
			return protocol.Progress{}, err
		}
		if _, err := a.AckPiece(ctx, piece.Nonce); err != nil {
			return protocol.Progress{}, err
		}
	}
}

// TakeNextPiece returns the first unacknowledged piece, verified against the manifest, or nil if there is none.
// Each call invalidates the previous nonce.
//
// Errors: PolicyUnmet if the attempt's pieces go to an agent through ace-mcp. Conflict if another process of the worker took
// a piece concurrently. EvidenceUnavailable if the content does not match the manifest.
func (a *Attempt) TakeNextPiece(ctx context.Context) (*protocol.Piece, error) {
	return a.TakeNextPieceInContext(ctx, "")
}

// TakeNextPieceInContext is TakeNextPiece for an agent, in the context id that OpenContext returned for it.
//
// Errors: those of TakeNextPiece, and Conflict (ContextVoid) if id is not the open context.
func (a *Attempt) TakeNextPieceInContext(ctx context.Context, id protocol.ContextID) (*protocol.Piece, error) {
	var content bytes.Buffer
	delivery, err := callAttemptForBody(ctx, a, protocol.DeliverPiece, protocol.DeliverRequest{ContextID: id}, Options{}.withBuffer(&content))
	if err != nil || delivery.Done {
		return nil, err
	}
	return verifyPiece(delivery.Piece, content.Bytes(), delivery.Nonce)
}

// ReadPiece returns an acknowledged piece again, with no nonce.
//
// Errors: Missing if no acknowledged piece has that id or path, and those of TakeNextPieceInContext.
func (a *Attempt) ReadPiece(ctx context.Context, request protocol.ReadPieceRequest) (*protocol.Piece, error) {
	var content bytes.Buffer
	entry, err := callAttemptForBody(ctx, a, protocol.ReadPiece, request, Options{}.withBuffer(&content))
	if err != nil {
		return nil, err
	}
	return verifyPiece(entry, content.Bytes(), "")
}

func verifyPiece(entry protocol.ManifestPiece, content []byte, nonce string) (*protocol.Piece, error) {
	if !entry.Matches(content) {
		return nil, protocol.Errorf(protocol.EvidenceUnavailable, "the content of piece %s does not match its size and SHA-256 in the manifest", entry.ID).
			WithNext("request it again")
	}
	return new(protocol.NewPiece(entry, content, nonce)), nil
}

// AckPiece acknowledges the piece that was delivered with nonce.
//
// Errors: Conflict (WrongNonce) if nonce is not that of the latest delivery.
func (a *Attempt) AckPiece(ctx context.Context, nonce string, options ...MutationOption) (protocol.Progress, error) {
	return callAttemptForBody(ctx, a, protocol.AckPiece, protocol.AckRequest{Nonce: nonce}, newOptions(options))
}

// BeginWork opens the gate, after which the worker may submit.
//
// Errors: Conflict (GateClosed) if a piece is not acknowledged.
func (a *Attempt) BeginWork(ctx context.Context, options ...MutationOption) (protocol.Progress, error) {
	return callAttemptForBody(ctx, a, protocol.BeginWork, protocol.Empty{}, newOptions(options))
}

// OpenContext starts a new context, which invalidates all acknowledgements.
//
// Errors: PolicyUnmet (UnregisteredHost) if request.Host is set and is not the agent that the attempt was launched for.
func (a *Attempt) OpenContext(ctx context.Context, request protocol.OpenContextRequest, options ...MutationOption) (protocol.Progress, error) {
	return callAttemptForBody(ctx, a, protocol.OpenContext, request, newOptions(options))
}

// RequestExpansion asks the launcher for items that the compiled context omits. It does not wait for the decision.
//
// Errors: Conflict if the context was not compiled, if an expansion is requested or granted already, or (GateClosed) before BeginWork.
func (a *Attempt) RequestExpansion(ctx context.Context, items []string, options ...MutationOption) error {
	part, err := encodeJSONPart("items", protocol.Expansion{Items: items})
	if err != nil {
		return protocol.Invalid("items has an id that is not UTF-8")
	}
	return dropReply(callAttemptForBody(ctx, a, protocol.RequestExpansion, protocol.Empty{}, newOptions(options, part)))
}

// ExpandContext calls RequestExpansion, and returns once the items are available as further pieces.
//
// Errors: those of RequestExpansion. Conflict if the launcher declines. An error with no code after protocol.ExpansionTimeout.
func (a *Attempt) ExpandContext(ctx context.Context, items []string) (*protocol.Status, error) {
	if err := a.RequestExpansion(ctx, items); err != nil {
		return nil, err
	}
	// The timeout is checked between replies, so that it does not end a call that waits for the daemon to restart.
	start := time.Now()
	status, err := a.AwaitStatus(ctx, func(status *protocol.Status) bool {
		return status.Expansion != protocol.ExpansionRequested || time.Since(start) > protocol.ExpansionTimeout
	})
	switch {
	case err != nil:
		return nil, err
	case status.Expansion == protocol.ExpansionGranted:
		return status, nil
	case status.Expansion == protocol.ExpansionRequested:
		return nil, fmt.Errorf("the launcher has not answered within %s; work with the pieces you have", protocol.ExpansionTimeout)
	}
	key := protocol.EvidenceKey{Kind: protocol.ContextEvidence, PurposeID: string(protocol.WorkerScope), ArtifactID: protocol.ExpansionRefusalFile}
	_, reason, err := a.FetchEvidence(ctx, key)
	if err != nil {
		return nil, err
	}
	return nil, protocol.Errorf(protocol.Conflict, "the launcher declined the expansion: %s", reason)
}
