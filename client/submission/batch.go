package submission

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ace-authority/ace/client/internal/baseimport"
	"github.com/ace-authority/ace/client/internal/memo"
	"github.com/ace-authority/ace/client/internal/workercopy"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// maxConcurrentCalls bounds the registrations in flight. The authority commits those that overlap as one group.
const maxConcurrentCalls = 8

// batch is one submission while it is being built.
type batch struct {
	*Submitter
	entries []*entry

	workers   memo.Map[workerKey, resolvedWorker]
	checkouts memo.Map[protocol.Commit, protocol.CheckoutSettings]
}

// entry is one task of a batch.
type entry struct {
	runspec.Task
	// request gets its assignment and its Spec in submit.
	request protocol.TaskRequest
	// prepared is nil for a task that uses the definition that its assignment has.
	prepared   *prepare.Prepared
	registered protocol.Assignment
	// earlierAttemptCount is that of Submitted.
	earlierAttemptCount int
}

func (s *Submitter) newBatch() *batch { return &batch{Submitter: s} }

func (e *entry) getAssignmentID() protocol.AssignmentID {
	if e.prepared == nil {
		return e.Assignment
	}
	return cmp.Or(e.Assignment, e.prepared.Definition.SessionID)
}

// reportRefusedTask names the task that an error is about, if there are several.
func (b *batch) reportRefusedTask(e *entry) {
	if len(b.entries) > 1 {
		b.report("nothing is queued, because of the task %s", e.Input.Task)
	}
}

// checkAssignments refuses two task files whose front matter names one assignment, which has only one definition.
func (b *batch) checkAssignments() error {
	owners := map[protocol.AssignmentID]*entry{}
	for _, e := range b.entries {
		if owner := owners[e.Assignment]; owner != nil && e.Assignment != "" {
			return protocol.Invalid("the tasks %s and %s both name assignment %s, and each task is an assignment of its own", owner.Input.Task, e.Input.Task, e.Assignment).
				WithNext("remove or change the key assignment in one of them")
		}
		owners[e.Assignment] = e
	}
	return nil
}

// submit makes every check that needs no authority, then imports and registers, and then queues the tasks.
func (b *batch) submit(ctx context.Context) (submitted []Submitted, err error) {
	var environment protocol.Environment
	if b.getMode() == protocol.Local {
		if environment, err = ReadEnvironment(); err != nil {
			return nil, err
		}
	}
	var submission protocol.Submission
	var copies []workercopy.Copy
	// owners has the entry of each task of submission.
	var owners []*entry
	isArchiveSent := map[protocol.Digest]bool{}
	for _, e := range b.entries {
		program, err := b.completeRequest(ctx, e)
		if err != nil {
			b.reportRefusedTask(e)
			return nil, err
		}
		for _, request := range e.listRequests() {
			if submission.Tasks, owners = append(submission.Tasks, request), append(owners, e); program != nil {
				copies = append(copies, workercopy.Copy{Task: request.ID, Content: program, SHA256: request.Spec.Program.SHA256})
			}
		}
		if spec := &e.Spec; spec.ReviewArchive != nil && !isArchiveSent[spec.ReviewFiles] {
			submission.Archives, isArchiveSent[spec.ReviewFiles] = append(submission.Archives, spec.ReviewArchive), true
		}
	}
	if err := submission.Validate(b.getMode()); err != nil {
		return nil, err
	}
	var local config.Local
	if len(copies) > 0 {
		if local.GitDir, err = b.repo.CommonDir(ctx); err != nil {
			return nil, err
		}
	}
	if err := b.registerAll(ctx); err != nil {
		return nil, err
	}
	for i, e := range owners {
		request := &submission.Tasks[i]
		// A retry gets the pieces of its attempt, whatever the assignment's definition is now.
		if request.From == "" {
			request.DefinitionSHA256 = e.registered.DefinitionSHA256
		}
		submitted = append(submitted, Submitted{ID: request.ID, Assignment: e.registered, Spec: request.Spec, Variants: request.Variants, EarlierAttemptCount: e.earlierAttemptCount})
	}
	// An interruption during the call would leave tasks whose ids the caller does not know.
	submitTasks := func() error { return b.Client.SubmitTasks(context.WithoutCancel(ctx), &submission, environment) }
	if err := workercopy.StoreAndSubmit(local, copies, submitTasks); err != nil {
		return nil, err
	}
	return submitted, nil
}

// completeRequest fills in e.request. It returns the content of the worker's program if the task needs a copy of it.
func (b *batch) completeRequest(ctx context.Context, e *entry) (program []byte, err error) {
	e.request.AssignmentID, e.request.Spec = e.getAssignmentID(), e.Spec
	spec := &e.request.Spec
	if spec.Mapping = b.Mapping; e.prepared != nil && e.prepared.Compilation != nil {
		spec.Compilation = e.prepared.Compilation.Encode()
	}
	if b.getMode() == protocol.Protected {
		spec.Checkout, err = b.checkouts.Get(spec.Base, func() (protocol.CheckoutSettings, error) { return b.GetCheckoutSettings(ctx, spec.Base) })
		return nil, err
	}
	if len(spec.Worker) == 0 || e.request.IsRerun {
		return nil, spec.Validate(protocol.Local)
	}
	key := workerKey{base: spec.Base, worktree: spec.Worktree, workdir: spec.Workdir, name: spec.Worker[0], isRetry: e.request.IsRetry || e.request.From != ""}
	// A spec with no level gets the requested one at its launch, or else the strongest.
	key.isSandboxed = cmp.Or(spec.Isolation, spec.Sandbox.Requested.Isolation) != protocol.IsolationNone
	if len(spec.Worker) > 1 {
		key.firstArgument = spec.Worker[1]
	}
	worker, err := b.workers.Get(key, func() (resolvedWorker, error) { return b.resolveWorker(ctx, key) })
	spec.Worker, spec.Program = slices.Concat([]string{worker.path}, spec.Worker[1:]), worker.pin
	return worker.content, e.LocateWorkerError(err)
}

// registerAll imports each distinct base, and meanwhile registers each assignment.
func (b *batch) registerAll(ctx context.Context) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentCalls)
	group.Go(func() error {
		// One at a time, so that each pack leaves out what the earlier ones brought.
		isImported := map[protocol.Commit]bool{}
		for _, e := range b.entries {
			if base := e.Spec.Base; !isImported[base] {
				if err := baseimport.Import(groupCtx, b.Client, b.repo, base); err != nil {
					return err
				}
				isImported[base] = true
			}
		}
		return nil
	})
	for _, e := range b.entries {
		group.Go(func() (err error) {
			if err = groupCtx.Err(); err == nil {
				e.registered, err = registerAssignment(groupCtx, b.Client, e.getAssignmentID(), e.prepared)
			}
			return err
		})
	}
	err := group.Wait()
	return cmp.Or(ctx.Err(), err)
}
