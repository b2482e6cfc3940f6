package record

import "time"

// QueuePaused prevents queued tasks from starting until QueueResumed.
type QueuePaused struct{}

// QueueResumed ends a QueuePaused.
type QueueResumed struct{}

// BackoffStarted prevents queued tasks from starting before Until.
type BackoffStarted struct {
	Until time.Time `json:"until"`
}

// BackoffEnded ends a back-off, and resets the delay of the next one.
type BackoffEnded struct {
	// HasRecovered is set if a worker has shown that workers can work.
	HasRecovered bool `json:"recovered,omitzero"`
}
