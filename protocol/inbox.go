package protocol

import "cmp"

// The limits of an attempt's inbox. A text fits the smallest result of any agent's host.
const (
	MaxInboxTextBytes = 8 << 10
	MaxInboxEvents    = 256
	MaxOpenQuestions  = 8
)

// EventID names an event in an attempt's inbox.
type EventID string

// InboxRef names an event.
type InboxRef struct {
	EventID EventID `json:"event_id"`
}

// Validate checks the id.
func (r InboxRef) Validate() error { return CheckID("event", r.EventID) }

// InboxBinding ties an event, and the conversation that it belongs to, to the caller's attempt. A question may follow as a part.
type InboxBinding struct {
	EventID EventID `json:"event_id"`
	Context string  `json:"inbox_context"`
}

// Validate checks the ids.
func (b InboxBinding) Validate() error {
	return cmp.Or(CheckID("event", b.EventID), CheckID("inbox_context", b.Context))
}
