package ledger

import (
	"slices"
	"time"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// FindRunningScope returns the latest scope that is released and not sealed, or nil.
func (a *Attempt) FindRunningScope() *Scope {
	for i, scope := range slices.Backward(a.Scopes) {
		if scope.Stage == protocol.StageReleased && !scope.Sealed {
			return &a.Scopes[i]
		}
	}
	return nil
}

// GetDeadline returns when the running scope is to be stopped, or the zero time if there is no such scope or no limit.
// It follows from the time of the scope's release and of any answers, so every daemon derives the same.
func (a *Attempt) GetDeadline() time.Time {
	scope := a.FindRunningScope()
	if scope == nil || a.Task.Timeout <= 0 {
		return time.Time{}
	}
	deadline := scope.ReleasedAt.Add(time.Duration(a.Task.Timeout))
	if scope.Scope == protocol.WorkerScope {
		deadline = deadline.Add(a.sumAnswerWaits())
	}
	return deadline
}

// sumAnswerWaits returns the time for which a question that now has its answer was open. Overlaps count once.
func (a *Attempt) sumAnswerWaits() (total time.Duration) {
	var countedUntil time.Time
	for _, event := range a.Inbox {
		if event.Question == nil || event.Answer == nil {
			continue
		}
		start, end := event.BoundAt, event.AnsweredAt
		// A worker that had still been waiting by then would have been stopped.
		if limit := start.Add(time.Duration(a.Task.QuestionTimeout)); a.Task.QuestionTimeout > 0 && end.After(limit) {
			end = limit
		}
		if start.Before(countedUntil) {
			start = countedUntil
		}
		if end.After(start) {
			total, countedUntil = total+end.Sub(start), end
		}
	}
	return total
}

// GetLatestQuestionTime returns when the newest open question was asked, or the zero time if none is open.
func (a *Attempt) GetLatestQuestionTime() time.Time {
	if open := a.ListOpenQuestions(); len(open) > 0 {
		return open[len(open)-1].BoundAt
	}
	return time.Time{}
}

// StopScope terminates the attempt for cause, unless the scope with the given id has stopped running.
func (a *Attempt) StopScope(id protocol.ScopeID, cause protocol.Cause) (record.Events, error) {
	if a.GetScope(id).Sealed || cause == protocol.Unanswered && a.GetLatestQuestionTime().IsZero() {
		return nil, nil
	}
	return a.Terminate(cause)
}
