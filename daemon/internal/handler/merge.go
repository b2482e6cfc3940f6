package handler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (h *Handler) routeMerges() {
	route(h, protocol.RequestMerge, requestMerge)
	route(h, protocol.MergeQueueStatus, getMergeQueue)
	route(h, protocol.BuildMergeBatch, buildMergeBatch)
	route(h, protocol.MergeBatchFetch, fetchMergeBatch)
	route(h, protocol.CommitMergeBatch, commitMergeBatch)
	route(h, protocol.ReportMerge, reportMerge)
	route(h, protocol.CandidatesFetch, fetchCandidates)
}

// getPersonUID returns the uid of the person that the call is attributed to.
func (c *call) getPersonUID() uint32 {
	role := c.view.Principal.Role & c.wire.Spec.Roles
	if role.Has(protocol.Member) {
		role = protocol.Member
	}
	return c.view.Principal.ToActor(role).GetPersonUID()
}

// stageMergeTerms returns the caller's terms for target. On a server, each person's clone has queues of its own.
func (c *call) stageMergeTerms(target protocol.MergeTarget, isForge bool) (terms record.MergeTerms, err error) {
	terms = record.MergeTerms{IsForge: isForge, Requester: c.getPersonUID()}
	owner := "forge"
	if !isForge {
		if owner = fmt.Sprint(terms.Requester); c.Slots == nil {
			owner, target.Repository = "local", ""
		}
		err = target.Validate()
	}
	if err == nil {
		terms.Target, err = c.stageDocument(target)
	}
	terms.Queue = protocol.MergeQueueID(fmt.Sprintf("mrq-%.16s", protocol.Sum(fmt.Appendf(nil, "%s %s", owner, terms.Target.SHA256))))
	return terms, err
}

// checkMayAdvance refuses a member the steps of a queue whose branch is on a forge, or in the clone of another.
func (c *call) checkMayAdvance(task *ledger.Task) error {
	if terms := task.Merge.Terms; !c.view.Principal.Role.Has(protocol.Launcher) && (terms.IsForge || terms.Requester != c.getPersonUID()) {
		return protocol.Errorf(protocol.Unauthorized, "the branch of merge queue %s is not in a clone of yours", terms.Queue).WithNext("run ace-assign merge in your own clone")
	}
	return nil
}

// mutateMergeQueue journals events, or none if one of their rules refuses.
func (c *call) mutateMergeQueue(events record.Events) (engine.Outcome[protocol.Empty], error) {
	return engine.Mutate(c.Engine, &engine.Mutation[protocol.Empty]{
		Request: c.request, Tasks: ledger.ListTaskIDs(events), Payloads: c.staged,
		Decide: func(state ledger.State, _ ledger.Principal) (record.Events, error) {
			return state.AllowMergeEvents(events)
		},
	})
}

// requestMerge is idempotent, since a second request for a task that is queued on the same terms changes only its environment.
func requestMerge(c *call, _ protocol.Empty) (response[protocol.MergeQueueRef], error) {
	var request protocol.MergeRequest
	if err := c.readDocument("merge request", &request); err != nil {
		return refuse[protocol.MergeQueueRef](err)
	}
	environment, err := c.readEnvironment()
	if err := cmp.Or(err, request.Validate()); err != nil {
		return refuse[protocol.MergeQueueRef](err)
	}
	var environmentID protocol.EnvironmentID
	if c.request = c.omitEnvironment(); environment != nil {
		environmentID = c.deriveEnvironmentID()
		defer c.Scheduler.PinEnvironment(environmentID, environment)()
	}
	events, ref, err := c.buildMergeRequests(&request, environmentID)
	if err != nil {
		return refuse[protocol.MergeQueueRef](err)
	}
	outcome, err := engine.Mutate(c.Engine, &engine.Mutation[protocol.MergeQueueRef]{
		Request: c.request, Tasks: request.Tasks, Payloads: c.staged, Reply: func(ledger.State) protocol.MergeQueueRef { return ref },
		Decide: func(state ledger.State, _ ledger.Principal) (record.Events, error) {
			return state.AllowTaskEvents(events...)
		},
	})
	if err == nil && environment != nil {
		err = cmp.Or(c.provideToMergeQueue(ref.Queue, environment), c.awaitEnvironmentsShared())
	}
	return response[protocol.MergeQueueRef]{Outcome: outcome}, err
}

func (c *call) buildMergeRequests(request *protocol.MergeRequest, environmentID protocol.EnvironmentID) (events record.Events, ref protocol.MergeQueueRef, err error) {
	var terms record.MergeTerms
	if request.Target != nil {
		if terms, err = c.stageMergeTerms(*request.Target, false); err != nil {
			return nil, ref, err
		}
		terms.IsSquash = request.IsSquash
	}
	for _, id := range request.Tasks {
		task, err := c.Engine.GetTask(id)
		if err != nil {
			return nil, ref, err
		}
		event := record.MergeRequested{Task: id, Head: task.Head, MergeTerms: terms, EnvironmentID: environmentID}
		if request.Target == nil {
			if event.MergeTerms, event.Head, err = c.findForgeDelivery(task); err != nil {
				return nil, ref, err
			}
		}
		events, ref.Queue = append(events, event), event.Queue
	}
	return events, ref, nil
}

// findForgeDelivery returns the terms of the task's --deliver merge, and the candidate of its attempt.
func (c *call) findForgeDelivery(task *ledger.Task) (record.MergeTerms, protocol.Commit, error) {
	if task.MergeTerms == nil || !task.MergeTerms.IsForge || !task.IsStarted || !c.view.Principal.Role.Has(protocol.Launcher|protocol.Supervisor) {
		return record.MergeTerms{}, "", protocol.Invalid("task %s has no pull request that this caller may merge", task.ID).WithNext("name a branch as the target")
	}
	view, err := c.Engine.GetView(engine.NewInternalRequest(task.Attempt))
	if err != nil {
		return record.MergeTerms{}, "", err
	}
	return *task.MergeTerms, view.Attempt.GetCurrentCandidate().Head, nil
}

// provideToMergeQueue gives environment to the queue's other members and to its checks, if they have lost their own.
func (c *call) provideToMergeQueue(id protocol.MergeQueueID, environment protocol.Environment) error {
	evaluation, err := c.awaitEnvironmentsReturned()
	if err != nil {
		return err
	}
	c.Scheduler.ProvideEnvironment(evaluation.Workload, listRelatedTasks(evaluation, id), environment)
	return nil
}

// listRelatedTasks returns the active tasks that are in the queue, will enter it, or run its checks.
func listRelatedTasks(evaluation *scheduler.Evaluation, id protocol.MergeQueueID) []*ledger.Task {
	return slices.DeleteFunc(slices.Clone(evaluation.ActiveTasks), func(task *ledger.Task) bool {
		return (!task.IsMerging() || task.Merge.Terms.Queue != id) && (task.MergeCheck == nil || task.MergeCheck.Queue != id)
	})
}

func getMergeQueue(c *call, request protocol.MergeQueueRequest) (response[protocol.MergeQueue], error) {
	var version protocol.Digest
	evaluation, err := c.awaitEvaluation(func(evaluation *scheduler.Evaluation) bool {
		state := fmt.Append(nil, evaluation.Queue.MergeEventCount)
		for _, task := range listRelatedTasks(evaluation, request.Queue) {
			state = fmt.Append(state, " ", task.ID, task.Generation, evaluation.GetWait(task).For)
		}
		version = protocol.Sum(state)
		return version != request.Version
	})
	if err != nil {
		return refuse[protocol.MergeQueue](err)
	}
	step := evaluation.MergeSteps[request.Queue]
	queue := protocol.MergeQueue{Version: version, Step: step.Kind}
	tasks := step.Tasks
	if batch := evaluation.Queue.GetMergeQueue(request.Queue).Batch; batch != nil && step.Kind != protocol.PrepareBatch {
		tasks, queue.Draft, queue.Base, queue.Head = batch.ListMembers(evaluation.Tasks), batch.Draft, batch.Base, batch.GetHead()
		if check := batch.GetPendingCheck(); check != nil {
			queue.CheckAttempt = check.Attempt
		}
	}
	for _, task := range tasks {
		if queue.Tasks = append(queue.Tasks, task.ID); step.Kind == protocol.PrepareBatch && !slices.Contains(queue.Origins, task.Policy.Base) {
			queue.Origins = append(queue.Origins, task.Policy.Base)
		}
		if queue.Branch = c.getBranchName(task); task.Merge.Terms.IsForge {
			queue.ForgeAttempt = task.Attempt
		}
	}
	return respond(c, queue)
}

// findOwnBatch returns the batch that ref names, if the caller may advance it.
func (c *call) findOwnBatch(ref protocol.BatchRef) (*ledger.MergeBatch, error) {
	queue, err := c.Engine.GetQueue()
	if err != nil {
		return nil, err
	}
	batch, err := queue.FindBatch(ref)
	if err != nil {
		return nil, err
	}
	for _, entry := range batch.Entries {
		task, err := c.Engine.GetTask(entry.Task)
		if err != nil {
			return nil, err
		}
		if task.Merge.Terms.Queue == ref.Queue {
			return batch, c.checkMayAdvance(task)
		}
	}
	return nil, protocol.Errorf(protocol.Conflict, "every task has left batch %s", ref.Draft.Short()).WithReason(protocol.StaleGeneration)
}

func fetchMergeBatch(c *call, ref protocol.BatchRef) (emptyResponse, error) {
	batch, err := c.findOwnBatch(ref)
	if err != nil {
		return emptyResponse{}, err
	}
	pack, err := c.Store.CreatePack(c.newWorkContext(), cmp.Or(batch.GetHead(), batch.Draft), batch.Base, nil)
	if err != nil {
		return emptyResponse{}, err
	}
	return respond(c, protocol.Empty{}, pack)
}

func commitMergeBatch(c *call, ref protocol.BatchRef) (emptyResponse, error) {
	found, err := c.findOwnBatch(ref)
	if err != nil {
		return emptyResponse{}, err
	}
	objects := make([][]byte, c.wire.CountRemainingParts())
	for i := range objects {
		if objects[i], err = c.readPart(); err != nil {
			return emptyResponse{}, err
		}
	}
	batch := *found
	if batch.Commits, err = c.Store.AddBatchCommits(c.newWorkContext(), batch.Base, batch.Draft, batch.Entries, objects); err != nil {
		return emptyResponse{}, err
	}
	event := record.MergeBatchCommitted{BatchRef: ref, Commits: batch.Commits}
	if event.Checks, err = c.planMergeChecks(&batch); err != nil {
		return emptyResponse{}, err
	}
	outcome, err := c.mutateMergeQueue(record.Events{event})
	return emptyResponse{Outcome: outcome}, err
}
