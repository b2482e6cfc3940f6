package ledger

import (
	"slices"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// applyPayloadsRedacted lists each payload and commit once, however many tombstones name it.
func (d *draft) applyPayloadsRedacted(e record.PayloadsRedacted) {
	for _, commit := range e.Commits {
		d.Attempt.RedactedCommits = appendUnique(d.Attempt.RedactedCommits, commit)
	}
	for _, blob := range e.Payloads {
		d.Attempt.RedactedPayloads = appendUnique(d.Attempt.RedactedPayloads, blob.ID)
	}
}

// ListBundlesAndCommits returns the bundles of the attempt's candidates and snapshot, and their heads other than the start commit.
// A start commit that was merged for the attempt belongs to no other, so it is listed too.
func (a *Attempt) ListBundlesAndCommits() (bundles []record.Blob, commits []protocol.Commit) {
	if a.Task.HasMergedStart {
		commits = append(commits, a.Scopes[0].Head)
	}
	for _, work := range appendCopy(a.Candidates, Candidate{Head: a.Snapshot, Bundle: a.SnapshotBundle}) {
		if work.Bundle == nil {
			continue
		}
		if bundles = append(bundles, *work.Bundle); work.Head != a.Scopes[0].Head && !slices.Contains(commits, work.Head) {
			commits = append(commits, work.Head)
		}
	}
	return bundles, commits
}

// Redact returns event without the commits that are already redacted, or no events if nothing remains.
func (a *Attempt) Redact(event record.PayloadsRedacted) (record.Events, error) {
	if err := a.CheckRedactable(); err != nil {
		return nil, err
	}
	event.Commits = slices.DeleteFunc(slices.Clone(event.Commits), func(c protocol.Commit) bool { return slices.Contains(a.RedactedCommits, c) })
	if len(event.Payloads)+len(event.Commits) == 0 {
		return nil, nil
	}
	return record.Events{event}, nil
}

// CheckRedactable refuses an attempt that has not ended or has an unresolved effect.
func (a *Attempt) CheckRedactable() error {
	if !a.Outcome.State.Ended() {
		return protocol.Errorf(protocol.Conflict, "attempt %s has not ended", a.ID).WithNext("reject or terminate it first")
	}
	if effect := a.FindUnresolvedEffect(); effect != nil {
		return newUnsettledError(effect.Service)
	}
	return nil
}

// CheckRedactable refuses a task that is active.
func (t *Task) CheckRedactable() error {
	if t.IsActive() {
		return protocol.Errorf(protocol.Conflict, "task %s has not ended, or its notification is still due", t.ID).WithNext(hint.EndTaskAndWait)
	}
	return nil
}

// CheckNotRedacted refuses a commit of the attempt's that was redacted.
func (a *Attempt) CheckNotRedacted(commit protocol.Commit) error {
	if slices.Contains(a.RedactedCommits, commit) {
		return protocol.Errorf(protocol.EvidenceUnavailable, "commit %s was redacted", commit.Short()).
			WithReason(protocol.Redacted).WithNext(hint.ShowRedactionReason, a.ID)
	}
	return nil
}
