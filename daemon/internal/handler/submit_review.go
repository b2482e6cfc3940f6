package handler

import (
	"cmp"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// setReviewFiles gives event the archive that spec names: one of the submission, or that of the task which it continues.
func (b *submissionBuilder) setReviewFiles(event *record.TaskSubmitted, spec *protocol.RunSpec) (err error) {
	if spec.ReviewFiles == (protocol.Digest{}) {
		return nil
	}
	if blob, isStaged := b.stagedPayloads[spec.ReviewFiles]; isStaged {
		event.ReviewFiles = &blob
		return nil
	}
	if archive, isSent := b.archives[spec.ReviewFiles]; isSent {
		event.ReviewFiles, err = b.stageOnce(archive)
		return err
	}
	id := event.ID
	if view, err := b.Engine.GetView(engine.NewInternalRequest(event.From)); err == nil && view.Attempt != nil {
		id = cmp.Or(view.Attempt.Task.ID, id)
	}
	if task, err := b.Engine.GetTask(id); err == nil && task.ReviewFiles != nil && task.ReviewFiles.SHA256 == spec.ReviewFiles && b.hasPayload(*task.ReviewFiles) {
		event.ReviewFiles = task.ReviewFiles
		return nil
	}
	return protocol.Errorf(protocol.Missing, "the held-out files %.12s were not sent, and are not stored", spec.ReviewFiles).WithNext("give --review-files again")
}

// checkReviewOptions refuses options that need checks which the task lacks, and pieces that its reviewing agent would drop.
func (b *submissionBuilder) checkReviewOptions(event *record.TaskSubmitted, spec *protocol.RunSpec) error {
	checks, err := b.selectChecks(spec, spec.Mapping)
	switch {
	case err != nil:
		return err
	case event.ReviewFiles != nil && len(checks.Commands) == 0:
		return protocol.Invalid("--review-files has no effect without a review command").WithNext("add --review, or on a server have an administrator install one")
	case checks.Agent == nil || checks.Agent.TotalBytes == 0:
		return nil
	}
	pieces, err := b.collectTaskPieces(checks.Agent, event.Registration.Manifest)
	if err != nil {
		return err
	}
	return pieces.admission.Err()
}

// keepRequiredApproval makes a rerun of a candidate that a person has rejected require an approval. It refuses a
// member who would remove the requirement from the task of another.
func (b *submissionBuilder) keepRequiredApproval(request *protocol.TaskRequest) error {
	if !request.IsRetry {
		return nil
	}
	task, err := b.Engine.GetTask(request.ID)
	if err != nil {
		return err
	}
	principal, spec := b.view.Principal, &request.Spec
	if task.Policy.RequiresApproval && !spec.RequiresApproval && !principal.Role.Has(protocol.Launcher) && principal.UID != task.Submitters[0] {
		return protocol.Errorf(protocol.Unauthorized, "only the member who first submitted task %s may remove its --require-approval", task.ID).WithNext("leave that flag out")
	}
	if !request.IsRerun {
		return nil
	}
	attempts, err := b.listTaskAttempts(task)
	if index := slices.Index(task.Attempts, request.From); err == nil && index >= 0 {
		head := attempts[index].GetCurrentCandidate().Head
		spec.RequiresApproval = spec.RequiresApproval || slices.ContainsFunc(attempts, func(attempt *ledger.Attempt) bool { return attempt.IsRejectedByPerson(head) })
	}
	return err
}

// checkNoOtherVariantPicked refuses to queue a variant again that could no longer be picked.
func (b *submissionBuilder) checkNoOtherVariantPicked(task *ledger.Task) error {
	for _, id := range task.Variants {
		other, err := b.Engine.GetTask(id)
		if err != nil {
			return err
		}
		if id != task.ID && other.HasSucceeded {
			return protocol.Errorf(protocol.Conflict, "%s has been picked already", b.getTaskName(other)).WithNext("fetch this variant's candidate, and give it to a new task as --base")
		}
	}
	return nil
}
