package ledger

import (
	"slices"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// skipWorker makes a new attempt one whose worker has taken revisions, submitted candidate and ended.
func (d *draft) skipWorker(revisions []record.Revision, candidate Candidate) {
	a := d.Attempt
	a.Outcome.State, a.Gate = protocol.Running, Gate{State: protocol.DeliveryRunning, Revisions: revisions}
	for _, revision := range revisions {
		a.Gate.Pieces, a.Gate.Acked = a.Gate.Pieces+revision.Pieces, a.Gate.Acked+revision.Pieces
	}
	// The worker's scope is a placeholder with no process and no proof.
	a.Scopes = []Scope{{ScopeStatus: protocol.ScopeStatus{Scope: protocol.WorkerScope, Stage: protocol.StageSkipped, Sealed: true, Closed: true}, Head: a.BaseHead}}
	a.Candidates = appendCopy(a.Candidates, candidate)
}

func (d *draft) applyCandidateAdopted(e record.CandidateAdopted) {
	d.skipWorker(e.Revisions, Candidate{Head: e.Candidate.Head, Bundle: e.Candidate.Bundle, Diff: e.Candidate.Diff, Result: &e.Result})
	if e.Snapshot != nil {
		d.Attempt.Snapshot, d.Attempt.SnapshotBundle = e.Snapshot.Head, &e.Snapshot.Bundle
	}
}

// BuildAdoption returns the event by which another attempt takes over this one's last candidate, to check it again.
func (a *Attempt) BuildAdoption() (record.CandidateAdopted, error) {
	last := a.Candidates[len(a.Candidates)-1]
	if a.Unscoped || last.Result == nil || last.Result.Verdict != protocol.VerdictSucceeded || last.Result.Revisions != len(a.Gate.Revisions) {
		return record.CandidateAdopted{}, protocol.Errorf(protocol.Conflict, "attempt %s has no candidate with a succeeded and current result to check", a.ID).WithNext(hint.UseRetry)
	}
	candidate := protocol.Candidate{Head: last.Head, CandidateGeneration: 1}
	event := record.CandidateAdopted{
		Revisions: a.Gate.Revisions, Candidate: record.CandidateSubmitted{Candidate: candidate, Bundle: last.Bundle, Diff: last.Diff}, Result: *last.Result,
	}
	if event.Result.Candidate = candidate; a.Snapshot != "" {
		event.Snapshot = &record.SnapshotSaved{Head: a.Snapshot, Bundle: *a.SnapshotBundle}
	}
	return event, a.CheckNotRedacted(last.Head)
}

// isSuperseding reports whether e checks again the candidate for which task awaits a person's verdict. The scheduler then stops that attempt.
func (s State) isSuperseding(task *Task, e record.TaskSubmitted) bool {
	return e.IsRerun && task.State == protocol.TaskNeedsApproval && task.CancelCause == "" && e.From == task.Attempt && s.TaskAttempts[task.Attempt].getWait() == protocol.WaitReview
}

// IsRejectedByPerson reports whether a person has rejected the commit head in this attempt.
func (a *Attempt) IsRejectedByPerson(head protocol.Commit) bool {
	return slices.ContainsFunc(a.Reviews, func(review Review) bool {
		return review.Head == head && review.Verdict == protocol.Rejected && review.DecidedBy != nil
	})
}
