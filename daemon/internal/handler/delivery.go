package handler

import (
	"cmp"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

type progressResponse = response[protocol.Progress]

func advanceGate(c *call, decide rule) (progressResponse, error) {
	return mutate(c, decide, func(a *ledger.Attempt) protocol.Progress { return a.GetActiveGate().GetProgress() })
}

func (h *Handler) routeDelivery() {
	route(h, protocol.DeliverPiece, deliverPiece)
	route(h, protocol.AckPiece, func(c *call, request protocol.AckRequest) (progressResponse, error) {
		return advanceGate(c, func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) { return a.AckPiece(request.Nonce) })
	})
	route(h, protocol.BeginWork, func(c *call, _ protocol.Empty) (progressResponse, error) {
		return advanceGate(c, func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) { return a.BeginWork() })
	})
	route(h, protocol.OpenContext, func(c *call, request protocol.OpenContextRequest) (progressResponse, error) {
		return advanceGate(c, func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) {
			if request.Host != nil {
				return a.OpenHostContext(*request.Host)
			}
			return a.OpenContext()
		})
	})
	route(h, protocol.ReadPiece, readPiece)
	route(h, protocol.AppendPieces, replayFirst(appendPieces))
	route(h, protocol.RequestExpansion, withText(func(a *ledger.Attempt, _ ledger.Principal, request record.Blob) (record.Events, error) {
		return a.RequestExpansion(request)
	}))
	route(h, protocol.DeclineExpansion, withText((*ledger.Attempt).DeclineExpansion))
}

func deliverPiece(c *call, request protocol.DeliverRequest) (response[protocol.Delivery], error) {
	if err := c.view.Attempt.CheckReader(request.ContextID); err != nil {
		return refuse[protocol.Delivery](err)
	}
	gate := c.view.Attempt.GetActiveGate()
	revision, index, found := gate.FindNextPiece()
	if !found {
		return respond(c, protocol.Delivery{Done: true})
	}
	// The content is read first, so that no delivery is journaled that cannot be made.
	catalog, err := c.getCatalog(revision)
	if err != nil {
		return refuse[protocol.Delivery](err)
	}
	entry := catalog[index]
	content, err := c.readBlob(entry.toBlob())
	if err != nil {
		return refuse[protocol.Delivery](err)
	}
	delivery := protocol.Delivery{Piece: entry.ManifestPiece, Nonce: protocol.NewNonce()}
	if c.view.Attempt.GetActiveAgent() != nil {
		delivery.Nonce = protocol.NewPartedNonce(content)
	}
	result, err := mutate(c, func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) {
		if err := a.CheckReader(request.ContextID); err != nil {
			return nil, err
		}
		return a.DeliverPiece(gate.Acked, delivery.Piece, delivery.Nonce)
	}, func(*ledger.Attempt) protocol.Delivery { return delivery })
	result.parts = []protocol.Source{protocol.BytesSource(content)}
	return result, err
}

func readPiece(c *call, request protocol.ReadPieceRequest) (response[protocol.ManifestPiece], error) {
	attempt, gate := c.view.Attempt, c.view.Attempt.GetActiveGate()
	entries, err := c.listCatalogEntries(gate.Revisions)
	if err := cmp.Or(attempt.CheckReader(request.ContextID), err); err != nil {
		return refuse[protocol.ManifestPiece](err)
	}
	for _, entry := range entries[:gate.Acked] {
		if string(entry.ID) == request.Piece || entry.Path == request.Piece {
			content, err := c.readBlob(entry.toBlob())
			if err != nil {
				return refuse[protocol.ManifestPiece](err)
			}
			return respond(c, entry.ManifestPiece, protocol.BytesSource(content))
		}
	}
	return refuse[protocol.ManifestPiece](protocol.Errorf(protocol.Missing, "%.140q is not among the %d pieces acknowledged in this context", request.Piece, gate.Acked).
		WithNext("give such a piece's id or path, or take the next piece"))
}

func appendPieces(c *call, request protocol.AppendPiecesRequest) (progressResponse, error) {
	earlier := c.view.Attempt.Gate.Revisions
	manifest, err := c.receiveRevision(earlier)
	if err != nil {
		return progressResponse{}, err
	}
	admission, err := c.measurePieces(c.view.Attempt.Host, earlier...)
	if err != nil {
		return progressResponse{}, err
	}
	contents := make([][]byte, len(manifest.Pieces))
	for i, piece := range manifest.Pieces {
		if contents[i], err = c.readPart(); err != nil {
			return progressResponse{}, err
		}
		admission.Add(piece, contents[i])
	}
	if err := admission.Err(); err != nil {
		return progressResponse{}, err
	}
	revision, err := c.stagePieces(manifest, contents)
	if err != nil {
		return progressResponse{}, err
	}
	return advanceGate(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
		return a.AppendPieces(principal, len(earlier), record.PiecesAppended{Manifest: revision, Expansion: request.Expansion})
	})
}

// receiveRevision reads a manifest whose ids and paths must not clash with the earlier ones.
func (c *call) receiveRevision(earlier []record.Revision) (*protocol.Manifest, error) {
	data, err := c.readPart()
	if err != nil {
		return nil, err
	}
	manifest, err := protocol.ParseManifest(data)
	if err != nil {
		return nil, err
	}
	if len(manifest.Pieces) != c.wire.CountRemainingParts() {
		return nil, protocol.Invalid("the manifest lists %d pieces, but %d were sent", len(manifest.Pieces), c.wire.CountRemainingParts())
	}
	entries, err := c.listCatalogEntries(earlier)
	if err != nil {
		return nil, err
	}
	var all []protocol.ManifestPiece
	for _, entry := range entries {
		all = append(all, entry.ManifestPiece)
	}
	return manifest, protocol.CheckPieces(append(all, manifest.Pieces...))
}
