package ledger

import (
	"fmt"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// GetActiveGate returns the gate to which deliveries apply: a reviewing agent's if its scope is the latest, and otherwise
// the worker's. That scope is reserved only after all earlier ones are closed, so no other reader can exist.
func (a *Attempt) GetActiveGate() *Gate {
	if count := len(a.Scopes); count > 0 && a.Scopes[count-1].Gate != nil {
		return a.Scopes[count-1].Gate
	}
	return &a.Gate
}

// GetActiveAgent returns the measured limits of the agent that reads from GetActiveGate, or nil for another program.
func (a *Attempt) GetActiveAgent() *protocol.Conformance {
	if a.GetActiveGate() != &a.Gate {
		return a.FindCurrentChecks().Plan.Agent
	}
	return a.Host
}

func (d *draft) editActiveGate() *Gate {
	a := d.Attempt
	if a.GetActiveGate() != &a.Gate {
		scope := d.editScope(a.Scopes[len(a.Scopes)-1].Scope)
		scope.Gate = new(*scope.Gate)
	}
	return a.GetActiveGate()
}

func (d *draft) applyContextOpened(e record.ContextOpened) {
	gate := d.editActiveGate()
	gate.State, gate.Context, gate.Recognized, gate.Acked, gate.PendingDelivery = protocol.DeliveryPending, e.Context, false, 0, nil
}

// formatContextID returns the id of the context that generation opens, which is unique within the attempt.
func formatContextID(generation uint64) protocol.ContextID {
	return protocol.ContextID(fmt.Sprintf("context-%d", generation))
}

func (d *draft) applyPieceAcknowledged() {
	gate := d.editActiveGate()
	gate.PendingDelivery = nil
	if gate.Acked++; gate.Acked == gate.Pieces {
		gate.State = protocol.Delivered
	}
}

func (d *draft) applyPiecesAppended(e record.PiecesAppended) {
	gate := &d.Attempt.Gate
	gate.Revisions, gate.Pieces = appendCopy(gate.Revisions, e.Manifest), gate.Pieces+e.Manifest.Pieces
	if gate.State != protocol.DeliveryPending {
		gate.State = protocol.Delivering
	}
	if e.Expansion != nil {
		gate.Expansion.State = protocol.ExpansionGranted
	}
}

// hashNonce hashes nonce with the attempt's ids and b, so that it is valid for no other piece, context or attempt.
func (a *Attempt) hashNonce(b record.PieceBinding, nonce string) protocol.Digest {
	return protocol.Sum(fmt.Appendf(nil, "ace.nonce/v1\n%s\n%s\n%s\n%s\n%s\n%s\n%s", a.AssignmentID, a.ID, b.Bundle, b.Context, b.Piece, b.SHA256, nonce))
}

// FindNextPiece locates the first piece not yet acknowledged.
func (g *Gate) FindNextPiece() (revision record.Revision, index int, found bool) {
	index = g.Acked
	for _, revision := range g.Revisions {
		if index < revision.Pieces {
			return revision, index, true
		}
		index -= revision.Pieces
	}
	return record.Revision{}, 0, false
}

// DeliverPiece records a delivery of piece with nonce. position is the value of Gate.Acked for which the daemon read piece.
func (a *Attempt) DeliverPiece(position int, piece protocol.ManifestPiece, nonce string) (record.Events, error) {
	gate := a.GetActiveGate()
	if position != gate.Acked {
		return nil, protocol.Errorf(protocol.Conflict, "another process of this worker acknowledged a piece concurrently").WithNext("ask again")
	}
	binding := record.PieceBinding{Bundle: a.Registration.Bundle.SHA256, Context: gate.Context, Piece: piece.ID, SHA256: piece.SHA256}
	return record.Events{record.PieceDelivered{PieceBinding: binding, NonceHash: a.hashNonce(binding, nonce)}}, nil
}

// AckPiece accepts only the nonce of the latest delivery, once.
func (a *Attempt) AckPiece(nonce string) (record.Events, error) {
	delivery := a.GetActiveGate().PendingDelivery
	if delivery == nil || a.hashNonce(delivery.PieceBinding, nonce) != delivery.NonceHash {
		return nil, protocol.Errorf(protocol.Conflict, "that nonce is wrong, already used, or void because the piece was delivered again").
			WithReason(protocol.WrongNonce).WithNext(hint.TakePieceAgain)
	}
	return record.Events{record.PieceAcknowledged{PieceBinding: delivery.PieceBinding}}, nil
}

// BeginWork opens the gate if the acks cover the manifest.
func (a *Attempt) BeginWork() (record.Events, error) {
	gate := a.GetActiveGate()
	switch gate.State {
	case protocol.DeliveryRunning:
		return nil, nil
	case protocol.Delivered:
		return record.Events{record.WorkBegun{Context: gate.Context}}, nil
	}
	return nil, gate.newClosedError()
}

// OpenContext restarts piece delivery, for a worker that has lost its context.
func (a *Attempt) OpenContext() (record.Events, error) {
	return record.Events{record.ContextOpened{Context: formatContextID(a.Generation + 1)}}, nil
}

// AppendPieces adds a revision. revisions is how many there were when the daemon checked it against them.
func (a *Attempt) AppendPieces(principal Principal, revisions int, event record.PiecesAppended) (record.Events, error) {
	if err := a.checkLauncher(principal); err != nil {
		return nil, err
	}
	switch worker := a.GetScope(protocol.WorkerScope); {
	case worker.Sealed:
		return nil, newSealedError(worker)
	case revisions != len(a.Gate.Revisions):
		return nil, protocol.Errorf(protocol.Conflict, "another manifest revision was appended concurrently").WithNext("send this one again")
	case event.Expansion != nil && a.Gate.Expansion.State != protocol.ExpansionRequested:
		return nil, newNoExpansionError()
	}
	return record.Events{event}, nil
}

// checkOpen returns protocol.GateClosed unless the worker has begun work.
func (g *Gate) checkOpen() error {
	if g.State == protocol.DeliveryRunning {
		return nil
	}
	return g.newClosedError()
}

func (g *Gate) newClosedError() error {
	refusal := protocol.Errorf(protocol.Conflict, "the delivery gate is closed: %d of %d pieces are acknowledged", g.Acked, g.Pieces).WithReason(protocol.GateClosed)
	if g.State == protocol.Delivered {
		return refusal.WithNext(hint.BeginWork)
	}
	return refusal.WithNext(hint.TakeAllPieces)
}

// GetProgress returns what the worker sees of the gate.
func (g *Gate) GetProgress() protocol.Progress {
	return protocol.Progress{Delivery: g.State, ContextID: g.Context, Pieces: g.Pieces, Acknowledged: g.Acked}
}
