package record

import "github.com/ace-authority/ace/protocol"

// ContextOpened restarts piece delivery at the first piece. It invalidates every earlier acknowledgement and nonce.
type ContextOpened struct {
	Context protocol.ContextID `json:"context_id"`
}

// HostRecognized records that a registered coding agent opened the current context, so that pieces may be delivered to it.
type HostRecognized struct{ protocol.HostIdentity }

// PieceDelivered records that a piece was sent to the worker with a new nonce. It invalidates any earlier nonce.
type PieceDelivered struct {
	PieceBinding
	NonceHash protocol.Digest `json:"nonce_sha256"`
}

// PieceAcknowledged records that the worker returned the nonce of the latest PieceDelivered. A nonce is valid once.
type PieceAcknowledged struct{ PieceBinding }

// WorkBegun opens the delivery gate: all pieces are acknowledged, and the worker may submit a candidate.
type WorkBegun ContextOpened

// PiecesAppended adds a manifest, and closes the delivery gate until its pieces are acknowledged too.
type PiecesAppended struct {
	Manifest Revision `json:"manifest"`
	// Expansion is set if the pieces answer an ExpansionRequested.
	Expansion *protocol.CompiledContext `json:"expansion,omitzero"`
}

// ExpansionRequested is the worker's request to the launcher for more of the contract.
type ExpansionRequested struct {
	Request Blob `json:"request"`
}

// ExpansionDeclined refuses the open ExpansionRequested. The worker may request another.
type ExpansionDeclined struct {
	Reason Blob `json:"reason"`
}

// PieceBinding identifies the piece of a delivery or an acknowledgement, within the record's attempt.
type PieceBinding struct {
	Bundle  protocol.Digest    `json:"bundle_sha256"`
	Context protocol.ContextID `json:"context_id"`
	Piece   protocol.PieceID   `json:"piece_id"`
	SHA256  protocol.Digest    `json:"piece_sha256"`
}
