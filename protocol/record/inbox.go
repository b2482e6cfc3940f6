package record

import "github.com/ace-authority/ace/protocol"

// InboxBound adds an inbox event to the attempt. Question is nil if the event needs no answer.
type InboxBound struct {
	protocol.InboxBinding
	Question *Blob `json:"question,omitzero"`
}

// InboxAnswered is the answer to an inbox event. It authorizes nothing.
type InboxAnswered struct {
	protocol.InboxRef
	Answer Blob `json:"answer"`
}
