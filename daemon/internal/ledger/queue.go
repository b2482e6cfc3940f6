package ledger

import (
	"maps"
	"time"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// Queue is the state that all tasks share. The zero value is that of a journal with no task.
type Queue struct {
	// SubmissionCount and StartCount count the tasks submitted and their attempts started.
	SubmissionCount, StartCount uint64
	// LastStarts has, for each submitter's uid, the value of StartCount after their latest attempt.
	LastStarts map[uint32]uint64
	IsPaused   bool
	// BackoffLevel counts the back-offs since a worker last did any work. The latest lasts from BackoffSince to BackoffUntil.
	BackoffLevel               int
	BackoffSince, BackoffUntil time.Time
	// RecoveredAt is when a worker last ended a back-off.
	RecoveredAt time.Time
	// Merges has each merge queue that has had a batch since it was last empty. MergeEventCount counts the changes of all.
	Merges          map[protocol.MergeQueueID]MergeQueue
	MergeEventCount uint64
}

func (d *draft) editQueue() *Queue {
	var queue Queue
	if d.Queue != nil {
		queue = *d.Queue
	}
	d.Queue = &queue
	return d.Queue
}

func (q *Queue) recordStart(submitter uint32) {
	lastStarts := map[uint32]uint64{}
	maps.Copy(lastStarts, q.LastStarts)
	q.StartCount++
	lastStarts[submitter], q.LastStarts = q.StartCount, lastStarts
}

func (d *draft) applyBackoffStarted(e record.BackoffStarted) {
	queue := d.editQueue()
	queue.BackoffLevel, queue.BackoffSince, queue.BackoffUntil = queue.BackoffLevel+1, d.record.Time, e.Until
}

func (d *draft) applyBackoffEnded(e record.BackoffEnded) {
	queue := d.editQueue()
	if e.HasRecovered {
		queue.RecoveredAt = d.record.Time
	}
	queue.BackoffLevel, queue.BackoffSince, queue.BackoffUntil = 0, time.Time{}, time.Time{}
}

// Pause has no events if the queue is paused.
func (q *Queue) Pause() record.Events {
	if q.IsPaused {
		return nil
	}
	return record.Events{record.QueuePaused{}}
}

// Resume ends any pause and any back-off.
func (q *Queue) Resume() (events record.Events) {
	if q.IsPaused {
		events = append(events, record.QueueResumed{})
	}
	if q.BackoffLevel > 0 {
		events = append(events, record.BackoffEnded{})
	}
	return events
}
