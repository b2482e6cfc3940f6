package handler

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// redactEvidence journals the tombstone, and then erases the data. A replay or a repeat erases too, which completes an erasure after a crash.
func redactEvidence(c *call, request protocol.RedactRequest) (response[protocol.Redaction], error) {
	event, err := c.planRedaction(request)
	if err == nil {
		event.Reason, _, err = c.stagePart()
	}
	if err != nil {
		return refuse[protocol.Redaction](err)
	}
	m := buildMutation(c, func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) { return a.Redact(event) },
		func(a *ledger.Attempt) protocol.Redaction {
			return protocol.Redaction{Payloads: len(a.RedactedPayloads), Commits: len(a.RedactedCommits)}
		})
	m.Purge = event.Payloads
	outcome, err := engine.Mutate(c.Engine, m)
	if err == nil {
		err = c.erase(event)
	}
	return response[protocol.Redaction]{Outcome: outcome}, err
}

// redactTask is redactEvidence for what a task was submitted with.
func redactTask(c *call, request protocol.RedactTaskRequest) (response[protocol.Redaction], error) {
	event, err := c.planTaskRedaction(request)
	if err == nil {
		event.Tombstone.Reason, _, err = c.stagePart()
	}
	if err != nil {
		return refuse[protocol.Redaction](err)
	}
	outcome, err := engine.Mutate(c.Engine, &engine.Mutation[protocol.Redaction]{
		Request: c.request, Tasks: []protocol.TaskID{request.Task}, Payloads: c.staged, Purge: event.Tombstone.Payloads,
		Decide: func(state ledger.State, _ ledger.Principal) (record.Events, error) {
			if len(event.Tombstone.Payloads) == 0 {
				return nil, nil
			}
			return state.AllowTaskEvents(event)
		},
	})
	if outcome.Reply.Payloads = len(event.Tombstone.Payloads); err == nil {
		err = c.erase(event.Tombstone)
	}
	return response[protocol.Redaction]{Outcome: outcome}, err
}

func (c *call) planTaskRedaction(request protocol.RedactTaskRequest) (record.TaskRedacted, error) {
	event := record.TaskRedacted{Task: request.Task}
	task, err := c.Engine.GetTask(request.Task)
	if err != nil {
		return event, err
	}
	if err := task.CheckRedactable(); err != nil {
		return event, err
	}
	blobs, err := c.findPieceBlobs("task "+string(task.ID), task.Registration, []record.Revision{task.Registration.Manifest}, request.Pieces)
	if err != nil {
		return event, err
	}
	copies, err := c.listReviewCopies(task, nil, request.Pieces)
	if blobs = append(blobs, copies...); err == nil && request.Options {
		copies, err = c.listCommandCopies(task)
		blobs = slices.Concat(blobs, task.OptionPayloads, copies)
	}
	if err != nil {
		return event, err
	}
	event.Tombstone.Payloads = c.selectStoredPayloads(blobs)
	return event, c.checkUnused(event.Tombstone)
}

// listCommandCopies returns the wrappers and the lists of checks that quote the commands of task. In protected mode
// those are the administrator's, and not options of the task.
func (c *call) listCommandCopies(task *ledger.Task) (blobs []record.Blob, err error) {
	if c.Slots != nil {
		return nil, nil
	}
	attempts, err := c.listTaskAttempts(task)
	for i := 0; err == nil && i < len(task.MergeChecks); i++ {
		var check *ledger.Task
		var copies []record.Blob
		if check, err = c.Engine.GetTask(task.MergeChecks[i]); err == nil {
			copies, err = c.listCommandCopies(check)
			blobs = append(append(blobs, check.Spec), copies...)
		}
	}
	for _, attempt := range attempts {
		for _, scope := range attempt.Scopes {
			blobs = append(blobs, scope.Wrapper)
		}
		for _, review := range attempt.Reviews {
			if review.Plan != nil {
				blobs = append(blobs, review.Plan.Checks)
			}
		}
	}
	return blobs, err
}

// selectStoredPayloads removes from blobs the duplicates, and those that are empty or already erased.
func (c *call) selectStoredPayloads(blobs []record.Blob) []record.Blob {
	seen := map[string]bool{}
	return slices.DeleteFunc(blobs, func(blob record.Blob) (drop bool) {
		drop, seen[blob.ID] = seen[blob.ID] || blob.Bytes == 0 || !c.hasPayload(blob), true
		return drop
	})
}

func (c *call) erase(event record.PayloadsRedacted) error {
	err := errors.Join(c.Journal.Scrub(c.newWorkContext()), c.Store.Purge(c.newWorkContext(), event.Commits))
	if i := slices.IndexFunc(event.Payloads, c.hasPayload); err == nil && i >= 0 {
		err = fmt.Errorf("blob %s is still there: it was stored again, or another ref or a .keep file holds it", event.Payloads[i].ID)
	}
	if err != nil {
		return protocol.Errorf(protocol.EvidenceUnavailable, "the tombstone is journaled, but the bytes are not erased: %v", err).WithNext("remove the cause, and redact it again")
	}
	return nil
}

func (c *call) planRedaction(request protocol.RedactRequest) (event record.PayloadsRedacted, err error) {
	attempt := c.view.Attempt
	if err := attempt.CheckRedactable(); err != nil {
		return event, err
	}
	if request.Code || request.Output {
		event.Payloads, event.Commits = attempt.ListBundlesAndCommits()
	}
	task, err := c.findTask()
	if task != nil {
		commits := event.Commits
		if len(event.Payloads) > 0 {
			commits = append(slices.Clone(commits), attempt.GetCurrentCandidate().Head) // It may be the attempt's start commit.
		}
		var copies []record.Blob
		copies, err = c.listReviewCopies(task, commits, request.Pieces)
		event.Payloads = append(event.Payloads, copies...)
	}
	if err != nil {
		return event, err
	}
	for _, key := range request.Evidence {
		item, err := c.findEvidence(key)
		if err != nil {
			return event, err
		}
		if key.Kind == protocol.ManifestEvidence {
			return event, protocol.Invalid("a manifest has only paths and digests").WithNext("name the piece with --piece PATH")
		}
		event.Payloads = append(event.Payloads, item.Blob)
	}
	pieces, err := c.findPieceBlobs("attempt "+string(attempt.ID), attempt.Registration, attempt.Gate.Revisions, request.Pieces)
	if event.Payloads = append(event.Payloads, pieces...); err == nil && request.Output {
		var output []record.Blob
		output, err = c.listOutputBlobs()
		event.Payloads = append(event.Payloads, output...)
	}
	if err != nil {
		return event, err
	}
	event.Payloads = c.selectStoredPayloads(event.Payloads)
	return event, c.checkUnused(event)
}

// findPieceBlobs names owner, an attempt or a task, in its error.
func (c *call) findPieceBlobs(owner string, registration record.Registration, revisions []record.Revision, paths []string) (blobs []record.Blob, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	entries, err := c.listCatalogEntries(revisions)
	for _, path := range paths {
		i := slices.IndexFunc(entries, func(entry catalogEntry) bool { return entry.Path == path })
		if err != nil || i < 0 {
			return nil, errors.Join(err, protocol.Errorf(protocol.Missing, "%s has no piece %.200q", owner, path).WithNext("give the path that it was submitted with; an attempt's manifest-1.json lists them"))
		}
		if blobs = append(blobs, entries[i].toBlob()); i < registration.Manifest.Pieces {
			blobs = append(blobs, registration.Bundle)
		}
	}
	return blobs, nil
}

// listOutputBlobs lists the attempt's results, logs and notes.
func (c *call) listOutputBlobs() (blobs []record.Blob, err error) {
	for seq := c.view.Attempt.LastSeq; seq != 0; {
		rec, err := c.Engine.ReadRecord(seq)
		if err != nil {
			return nil, err
		}
		for _, event := range rec.Events {
			switch e := event.(type) {
			case record.AttemptReserved, record.AttemptStarted, record.ScopeReserved, record.PiecesAppended, record.PayloadsRedacted, record.CheckStarted:
			case record.ChecksPlanned:
				blobs = append(blobs, ledger.FindValues[record.Blob](e.ChangedInputs)...)
			case record.CandidateAdopted:
				blobs = append(blobs, ledger.FindValues[record.Blob](e.Result)...)
			default:
				blobs = append(blobs, ledger.FindValues[record.Blob](event)...)
			}
		}
		seq = c.view.Attempt.FindPreviousSeq(seq, rec)
	}
	return blobs, nil
}

// checkUnused refuses to redact data that an active attempt needs. Payloads are content-addressed, so attempts may share one.
func (c *call) checkUnused(event record.PayloadsRedacted) error {
	var activeBases []protocol.Commit
	taskBases, err := c.checkUnusedByTasks(event)
	if err != nil {
		return err
	}
	for _, other := range c.Engine.ListActiveAttempts() {
		if other.CheckRedactable() == nil {
			continue
		}
		activeBases = append(activeBases, other.BaseHead)
		needed := ledger.FindValues[record.Blob](other)
		entries, err := c.listCatalogEntries(other.Gate.Revisions)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			needed = append(needed, entry.toBlob())
		}
		// A local checkout borrows the store's shared objects, including unreachable ones.
		usesStoreObjects := c.Store.GetSharedPath() != "" && slices.ContainsFunc(other.Scopes, func(s ledger.Scope) bool { return !s.Closed })
		if slices.ContainsFunc(event.Payloads, func(blob record.Blob) bool { return slices.Contains(needed, blob) }) ||
			len(event.Commits) > 0 && (usesStoreObjects || slices.Contains(event.Commits, other.Scopes[0].Head)) {
			return protocol.Errorf(protocol.Busy, "attempt %s is in progress, and may need a payload or a commit of this redaction", other.ID).WithNext("wait for it, or terminate it")
		}
	}
	return c.Store.CheckPurge(c.newWorkContext(), event.Commits, append(activeBases, taskBases...))
}

// checkUnusedByTasks refuses the pieces and the note of a task that has not ended, and the spec of any active one. It returns the bases of those tasks.
func (c *call) checkUnusedByTasks(event record.PayloadsRedacted) (bases []protocol.Commit, err error) {
	workload, err := c.Engine.GetWorkload()
	if err != nil {
		return nil, err
	}
	for _, task := range workload.ActiveTasks {
		if task.State.IsEnded() && !task.IsMerging() && !slices.Contains(event.Payloads, task.Spec) {
			continue
		}
		entries, err := c.getCatalog(task.Registration.Manifest)
		if err != nil {
			return nil, err
		}
		isNeeded := func(blob record.Blob) bool {
			return blob == task.Spec || task.Note != nil && blob == *task.Note || task.ReviewFiles != nil && blob == *task.ReviewFiles ||
				slices.ContainsFunc(entries, func(entry catalogEntry) bool { return entry.Blob == blob.ID })
		}
		mayContinueCode := len(event.Commits) > 0 && (task.From == c.view.Attempt.ID || task.Attempt == c.view.Attempt.ID)
		if slices.ContainsFunc(event.Payloads, isNeeded) || mayContinueCode {
			return nil, protocol.Errorf(protocol.Busy, "task %s has not ended, and may need a payload or a commit of this redaction", task.ID).WithNext("wait for it, or terminate it")
		}
		if task.Base != "" {
			bases = append(bases, task.Base, task.Start)
		}
	}
	return bases, nil
}
