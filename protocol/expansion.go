package protocol

// CompiledContext identifies a context that was compiled from an approved contract.
type CompiledContext struct {
	// BaseHead is the commit whose contract and sources were read.
	BaseHead Commit `json:"base_head"`
	Task     Digest `json:"task_digest"`
	Contract Digest `json:"contract_digest"`
	Content  Digest `json:"content_digest"`
}

// ExpansionState is how far a worker's request for more context has come.
type ExpansionState string

// The states of an expansion. Only a granted one uses up the worker's right to ask.
const (
	ExpansionRequested ExpansionState = "requested"
	ExpansionDeclined  ExpansionState = "declined"
	ExpansionGranted   ExpansionState = "granted"
)

// Expansion is the part of request_expansion. The authority stores it for the launcher and does not read it.
type Expansion struct {
	// Items are the ids of the contract's items that the worker wants.
	Items []string `json:"items"`
}

// Encode returns the request's canonical bytes. Its strings must be UTF-8.
func (e Expansion) Encode() []byte { return canonicalJSON(e) }

// AppendPiecesRequest accompanies a manifest revision.
type AppendPiecesRequest struct {
	// Expansion is set if the revision grants the worker's request.
	Expansion *CompiledContext `json:"expansion,omitzero"`
}

// Validate checks the commit id.
func (r AppendPiecesRequest) Validate() error {
	if r.Expansion == nil {
		return nil
	}
	return r.Expansion.BaseHead.Check("expansion.base_head")
}
