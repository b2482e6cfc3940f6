package handler

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// environmentShareTimeout bounds how long a detached submission waits for a runner to hold its environment.
const environmentShareTimeout = 5 * time.Second

// submissionBuilder turns the requests of one submission into events. It remembers the checks that tasks share.
type submissionBuilder struct {
	*call
	environmentID  protocol.EnvironmentID
	isSubmitted    map[protocol.TaskID]bool
	checkedBases   map[protocol.Commit]bool
	checkedGoals   map[string]dispatch.Claim
	stagedPayloads map[protocol.Digest]record.Blob
	// archives has Submission.Archives by digest.
	archives map[protocol.Digest][]byte
}

func submitTasks(c *call, _ protocol.Empty) (emptyResponse, error) {
	var submission protocol.Submission
	if err := c.readDocument("submission", &submission); err != nil {
		return emptyResponse{}, err
	}
	if err := submission.Validate(c.Info.Mode); err != nil {
		return emptyResponse{}, err
	}
	b := &submissionBuilder{call: c, isSubmitted: map[protocol.TaskID]bool{}, checkedBases: map[protocol.Commit]bool{}, checkedGoals: map[string]dispatch.Claim{}, stagedPayloads: map[protocol.Digest]record.Blob{}}
	if c.Info.Mode == protocol.Local {
		if _, err := config.Sibling("ace-runner"); err != nil {
			return emptyResponse{}, protocol.Errorf(protocol.PolicyUnmet, "%v", err)
		}
		b.environmentID = c.deriveEnvironmentID()
	}
	environment, err := c.readEnvironment()
	if err != nil {
		return emptyResponse{}, err
	}
	if environment != nil {
		defer c.Scheduler.PinEnvironment(b.environmentID, environment)()
	}
	var retriedIDs []protocol.TaskID
	for _, task := range submission.Tasks {
		if task.IsRetry {
			retriedIDs = append(retriedIDs, task.ID)
		}
	}
	// A retry gives its environment to the dependents that have lost theirs. The wait comes first, so that a refusal changes nothing.
	if environment != nil && len(retriedIDs) > 0 {
		if _, err := c.awaitEnvironmentsReturned(); err != nil {
			return emptyResponse{}, err
		}
	}
	outcome, err := b.submit(c.omitEnvironment(), &submission)
	if err != nil || environment == nil {
		return emptyResponse{Outcome: outcome}, err
	}
	// This also applies to an exact retry, whose first try may have reached a daemon that has died since.
	if len(retriedIDs) > 0 {
		err = c.provideToDependents(retriedIDs, environment)
	}
	// A following run gives a lost environment again, but not to the dependents of its task.
	if !submission.Tasks[0].Spec.IsForeground || len(retriedIDs) > 0 {
		err = cmp.Or(err, c.awaitEnvironmentsShared())
	}
	return emptyResponse{Outcome: outcome}, err
}

func (b *submissionBuilder) submit(request engine.Request, submission *protocol.Submission) (engine.Outcome[protocol.Empty], error) {
	var events record.Events
	m := &engine.Mutation[protocol.Empty]{Request: request, Decide: func(state ledger.State, _ ledger.Principal) (record.Events, error) {
		return state.AllowTaskEvents(events...)
	}}
	outcome, err := engine.DryRunMutation(b.Engine, m)
	if err != nil || outcome.Replayed {
		return outcome, err
	}
	evaluation, err := b.Scheduler.Evaluate()
	if err != nil {
		return outcome, err
	}
	if count := len(evaluation.ActiveTasks); count+len(submission.Tasks) > protocol.MaxActiveTasks {
		return outcome, protocol.Errorf(protocol.Busy, "%d tasks have not ended, and the limit is %d", count, protocol.MaxActiveTasks).WithNext("wait for some of them, or terminate them")
	}
	b.archives = map[protocol.Digest][]byte{}
	for _, archive := range submission.Archives {
		b.archives[protocol.Sum(archive)] = archive
	}
	for _, task := range submission.Tasks {
		b.isSubmitted[task.ID] = !task.IsRetry
	}
	for i := range submission.Tasks {
		event, err := b.buildEvent(&submission.Tasks[i])
		if err != nil {
			return outcome, err
		}
		events = append(events, event)
	}
	m.Tasks, m.Payloads = ledger.ListTaskIDs(events), b.staged
	return engine.Mutate(b.Engine, m)
}

func (b *submissionBuilder) buildEvent(request *protocol.TaskRequest) (event record.TaskSubmitted, err error) {
	if err := b.keepRequiredApproval(request); err != nil {
		return event, err
	}
	spec := &request.Spec
	event = record.TaskSubmitted{
		ID: request.ID, IsRetry: request.IsRetry, AssignmentID: request.AssignmentID, Policy: spec.WithDefaults(), After: request.After,
		Attempt: request.ID.GetFirstAttemptID(), IsRerun: request.IsRerun, IsRebased: request.IsRebased && request.From != "", Variants: request.Variants, HasReview: spec.HasChecks(), HasNotification: spec.Notify != "" || b.hasInstalledNotification(), EnvironmentID: b.environmentID,
	}
	if err := cmp.Or(b.setDefinition(&event, request), b.setOrigin(&event, request.From), b.setReviewFiles(&event, spec)); err != nil {
		return event, err
	}
	// A retry merges the dependencies again, since they may have newer commits.
	if len(event.After) > 0 && !event.IsRerun || event.IsRebased {
		event.Base = ""
	} else if event.From == "" {
		event.Base = event.Policy.Base
	}
	if request.Failure == "" {
		err = cmp.Or(b.checkReviewOptions(&event, spec), b.checkLaunchable(&event), b.setGoal(&event, spec))
	} else {
		event.Failure, err = b.stageOnce(encodeTaskError(protocol.Errorf(codeFailed, "%s", request.Failure)))
	}
	if err == nil && request.Note != "" {
		event.Note, err = b.stageOnce([]byte(request.Note))
	}
	if err != nil {
		return event, err
	}
	spec.Base = event.Policy.Base
	document, err := protocol.EncodeDocument(spec)
	if err != nil {
		return event, err
	}
	blob, err := b.stageOnce(document)
	event.Spec = *blob
	return event, err
}

// setDefinition gives event its pieces and dependencies: those of the task that it retries, or else those of the request.
func (b *submissionBuilder) setDefinition(event *record.TaskSubmitted, request *protocol.TaskRequest) error {
	if request.IsRetry {
		task, err := b.Engine.GetTask(request.ID)
		if err == nil {
			event.Registration, event.After, event.Variants, event.Attempt = task.Registration, task.After, task.Variants, scheduler.DeriveAttemptID(task)
			err = cmp.Or(b.checkPiecesStored(task), b.checkNoOtherVariantPicked(task))
		}
		return err
	}
	assignment, err := b.Engine.GetAssignment(request.AssignmentID)
	if err != nil {
		return err
	}
	if err := ledger.CheckDefinition(assignment, protocol.ReserveRequest{DefinitionSHA256: cmp.Or(request.DefinitionSHA256, assignment.Definition.SHA256)}); err != nil {
		return err
	}
	event.Registration = assignment.Registration
	for _, id := range request.After {
		if _, err := b.Engine.GetTask(id); err != nil && !b.isSubmitted[id] {
			return err
		}
	}
	if _, err := b.Engine.GetView(engine.NewInternalRequest(event.Attempt)); !errors.Is(err, protocol.Missing) {
		return cmp.Or(err, error(protocol.Errorf(protocol.Conflict, "attempt %s already exists", event.Attempt).WithNext("use another task id")))
	}
	return nil
}

// checkPiecesStored refuses a task that has a redacted piece, which no worker could take.
func (b *submissionBuilder) checkPiecesStored(task *ledger.Task) error {
	entries, err := b.getCatalog(task.Registration.Manifest)
	for _, entry := range entries {
		if blob := entry.toBlob(); blob.Bytes > 0 && !b.hasPayload(blob) {
			return protocol.Errorf(protocol.EvidenceUnavailable, "the piece %.200q of task %s was redacted", entry.Path, task.ID).WithReason(protocol.Redacted).WithNext(hint.ResubmitTask)
		}
	}
	return err
}

// setOrigin makes event continue the work of attempt id, unless that is empty.
func (b *submissionBuilder) setOrigin(event *record.TaskSubmitted, id protocol.AttemptID) error {
	if id == "" {
		return nil
	}
	view, err := b.Engine.GetView(engine.NewInternalRequest(id))
	if err != nil {
		return err
	}
	from := view.Attempt
	if err := from.CheckContinuable(event.AssignmentID, from.BaseHead); err != nil && (!event.IsRerun || from.Outcome.State.Ended()) {
		return err
	}
	if event.IsRerun {
		if from.Task.ID != event.ID {
			return protocol.Invalid("attempt %s does not belong to task %s", id, event.ID)
		}
		if _, err := from.BuildAdoption(); err != nil {
			return err
		}
	}
	// A start commit that was merged is erased with any of its parents, and a candidate with any attempt that has checked it.
	if from.Task.ID != "" {
		if err := b.Store.CheckStored(b.newWorkContext(), from.GetLatestCommit()); err != nil {
			return err
		}
	}
	if event.From, event.FromAnswers = id, from.ListAnswers(); !event.IsRebased {
		event.Base, event.Policy.Base = from.BaseHead, cmp.Or(from.Task.Origin, from.BaseHead)
	}
	if from.Registration.TaskID != "" {
		event.Registration = from.Registration
	}
	return nil
}

// checkLaunchable returns the errors that every launch of the task would give.
func (b *submissionBuilder) checkLaunchable(event *record.TaskSubmitted) error {
	policy := event.Policy
	if base := cmp.Or(event.Base, policy.Base); !b.checkedBases[base] {
		if err := b.checkBase(base); err != nil {
			return err
		}
		b.checkedBases[base] = true
	}
	if policy.Mapping != "" && !slices.ContainsFunc(b.Slots.Installed, func(slot config.Slot) bool { return slot.Mapping == policy.Mapping }) {
		return newNoSlotError(policy.Mapping)
	}
	return nil
}

// stageOnce is stageBytes, but stages identical data only once for a submission.
func (b *submissionBuilder) stageOnce(data []byte) (_ *record.Blob, err error) {
	digest := protocol.Sum(data)
	blob, isStaged := b.stagedPayloads[digest]
	if !isStaged {
		blob, err = b.stageBytes(data)
		b.stagedPayloads[digest] = blob
	}
	return &blob, err
}

func (h *Handler) hasInstalledNotification() bool {
	return h.Slots != nil && linuxsec.Exists(config.NotifyPath(string(h.Info.ProjectID)))
}
