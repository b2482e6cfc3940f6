package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const assignmentPrefix = "assignment-"

var baseCommit = protocol.Commit(strings.Repeat("0", 40))

// world is a journal in memory, with a clock that only the test advances. Every record is encoded, parsed and audited.
type world struct {
	*testing.T
	facts       Facts
	audit       ledger.Audit
	seq         uint64
	queue       *ledger.Queue
	assignments map[protocol.AssignmentID]*ledger.Assignment
	attempts    map[protocol.AttemptID]*ledger.Attempt
	tasks       map[protocol.TaskID]*ledger.Task
	// runner is the only process that is alive.
	runner           protocol.Process
	lostEnvironments map[protocol.EnvironmentID]bool
	awaitingAnswer   map[protocol.AttemptID]bool
	// checkPlans has the checks of the tasks that have more than one command on the candidate.
	checkPlans map[protocol.TaskID]record.ChecksPlanned
}

// newWorld is in local mode if slotCount is 0.
func newWorld(t *testing.T, slotCount int) *world {
	w := &world{
		T: t, queue: &ledger.Queue{}, assignments: map[protocol.AssignmentID]*ledger.Assignment{}, attempts: map[protocol.AttemptID]*ledger.Attempt{},
		tasks: map[protocol.TaskID]*ledger.Task{}, runner: protocol.Process{PID: 1}, lostEnvironments: map[protocol.EnvironmentID]bool{}, awaitingAnswer: map[protocol.AttemptID]bool{},
		checkPlans: map[protocol.TaskID]record.ChecksPlanned{},
	}
	w.facts = Facts{
		Now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), Mode: protocol.Local, HasRunner: true, Claims: map[protocol.ActionID]string{}, Reports: map[protocol.ActionID]Report{},
		HasEnvironment:   func(id protocol.EnvironmentID) bool { return !w.lostEnvironments[id] },
		IsAlive:          func(process protocol.Process) bool { return process == w.runner },
		GetLastActivity:  func(protocol.AttemptID, *ledger.Scope) time.Time { return time.Time{} },
		IsAwaitingAnswer: func(id protocol.AttemptID) bool { return w.awaitingAnswer[id] },
	}
	for i := range slotCount {
		mapping := fmt.Sprint("slot-", i)
		w.facts.Mode, w.facts.Slots = protocol.Protected, append(w.facts.Slots, Slot{
			Mapping: mapping, WorkerCell: record.Cell(mapping + "-worker"), ReviewCell: record.Cell(mapping + "-review"), HasReviewAgent: true,
		})
	}
	return w
}

// subject says what one mutation is about, and who makes it.
type subject struct {
	assignment protocol.AssignmentID
	attempt    protocol.AttemptID
	tasks      []protocol.TaskID
	uid        uint32
}

// mutate journals what decide returns, as the engine does.
func (w *world) mutate(s subject, decide func(ledger.State) (record.Events, error)) error {
	w.Helper()
	before := ledger.State{Attempt: w.attempts[s.attempt], Queue: w.queue}
	rec := &record.Record{
		Version: record.Version, Time: w.facts.Now, Mode: w.facts.Mode, Operation: "test", AssignmentID: s.assignment, AttemptID: s.attempt,
		Actor: record.Actor{Role: record.AuthorityRole, UID: s.uid, Process: w.runner},
	}
	if before.Attempt != nil {
		rec.AssignmentID, rec.Previous, rec.Generation = before.Attempt.AssignmentID, before.Attempt.LastSeq, before.Attempt.Generation
	}
	if s.attempt != "" {
		rec.Generation++
	}
	before.Assignment = w.assignments[rec.AssignmentID]
	w.loadTasks(&before, s.tasks)
	events, err := decide(before)
	if err != nil || len(events) == 0 {
		return err
	}
	rec.Events = events
	data, err := rec.Encode()
	if err == nil {
		rec, err = record.Parse(data)
	}
	if err := cmp.Or(err, w.audit.CheckRecord(rec)); err != nil {
		w.Fatalf("%v: %s", err, data)
	}
	w.seq++
	after := ledger.Apply(before, rec, w.seq)
	w.queue, w.assignments[rec.AssignmentID] = after.Queue, after.Assignment
	if maps.Copy(w.tasks, after.Tasks); after.Attempt != nil {
		w.attempts[s.attempt] = after.Attempt
	}
	// No two records have the same time.
	w.facts.Now = w.facts.Now.Add(time.Millisecond)
	return nil
}

func (w *world) loadTasks(state *ledger.State, ids []protocol.TaskID) {
	w.requireNoError(state.LoadTasks(ids,
		func(id protocol.TaskID) (*ledger.Task, error) { return w.tasks[id], nil },
		func(id protocol.AttemptID) (*ledger.Attempt, error) { return w.attempts[id], nil }))
}

func (w *world) requireNoError(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) mutateAttempt(id protocol.AttemptID, decide func(*ledger.Attempt) (record.Events, error)) error {
	w.Helper()
	return w.mutate(subject{attempt: id}, func(state ledger.State) (record.Events, error) { return decide(state.Attempt) })
}

func (w *world) mutateTasks(uid uint32, events ...record.Event) error {
	w.Helper()
	return w.mutate(subject{tasks: ledger.ListTaskIDs(events), uid: uid}, func(state ledger.State) (record.Events, error) { return state.AllowTaskEvents(events...) })
}

// appendEvents journals what a worker or a scope's controller does. The audit checks it.
func (w *world) appendEvents(id protocol.AttemptID, events ...record.Event) {
	w.Helper()
	w.requireNoError(w.mutateAttempt(id, func(*ledger.Attempt) (record.Events, error) { return events, nil }))
}

// submit fills in what task leaves out. Its assignment defaults to one of its own.
func (w *world) submit(uid uint32, name string, task record.TaskSubmitted) protocol.TaskID {
	w.Helper()
	task.ID, task.AssignmentID = protocol.TaskID(protocol.TaskIDPrefix+name), cmp.Or(task.AssignmentID, protocol.AssignmentID(assignmentPrefix+name))
	task.Policy.Base, task.Attempt, task.EnvironmentID = baseCommit, task.ID.GetFirstAttemptID(), protocol.EnvironmentID(fmt.Sprint("env-", uid))
	task.Policy, task.Registration = task.Policy.WithDefaults(), record.Registration{TaskID: "task", Manifest: record.Revision{Pieces: 1}}
	if len(task.After) == 0 {
		task.Base = baseCommit
	}
	w.requireNoError(w.mutate(subject{assignment: task.AssignmentID}, func(state ledger.State) (record.Events, error) {
		return ledger.RegisterAssignment(state.Assignment, task.Registration)
	}))
	w.requireNoError(w.mutateTasks(uid, task))
	return task.ID
}

func (w *world) getWorkload() *ledger.Workload {
	workload := &ledger.Workload{State: ledger.State{Queue: w.queue}}
	var ids []protocol.TaskID
	for id, task := range w.tasks {
		if task.IsActive() {
			ids, workload.ActiveTasks = append(ids, id), append(workload.ActiveTasks, task)
		}
	}
	for _, attempt := range w.attempts {
		if attempt.IsActive() {
			workload.ActiveAttempts = append(workload.ActiveAttempts, attempt)
		}
	}
	slices.SortFunc(workload.ActiveTasks, func(a, b *ledger.Task) int { return cmp.Compare(a.Position, b.Position) })
	slices.SortFunc(workload.ActiveAttempts, func(a, b *ledger.Attempt) int { return cmp.Compare(a.FirstSeq, b.FirstSeq) })
	w.loadTasks(&workload.State, ids)
	return workload
}

func (w *world) makePlan() *Plan { return MakePlan(w.getWorkload(), &w.facts) }

func (w *world) execute(mutation Mutation) error {
	w.Helper()
	if mutation.Decide != nil {
		return w.mutateAttempt(mutation.Attempt, mutation.Decide)
	}
	return w.mutate(subject{tasks: ledger.ListTaskIDs(mutation.Events)}, func(state ledger.State) (record.Events, error) {
		return state.AllowUnchangedTaskEvents(mutation.Generations, mutation.Events)
	})
}

func (w *world) getRunnerPrincipal() ledger.Principal {
	return ledger.Principal{Caller: &ledger.Caller{Lineage: []protocol.Process{w.runner}}, Role: protocol.Launcher}
}

// reserve opens the scope of a launch or a check, as the handler does.
func (w *world) reserve(offer Offer) error {
	w.Helper()
	mapping, suffix := offer.Mapping, "-worker"
	if offer.Kind == protocol.LaunchCheck && offer.Check.Target != protocol.ByAgent {
		suffix = "-review"
	}
	command := record.Command{Confinement: w.tasks[offer.Task].Policy.Confinement}
	if mapping != "" && (offer.Kind == protocol.LaunchCheck || !w.tasks[offer.Task].IsRerun) {
		command.Cell = record.Cell(mapping + suffix)
	}
	if err := ledger.CheckCellFree(slices.Values(w.getWorkload().ActiveAttempts), command.Cell); err != nil {
		return err
	}
	if offer.Kind == protocol.LaunchCheck {
		if w.facts.Mode == protocol.Local && w.attempts[offer.AttemptID].NeedsMachineNetwork(offer.Check) {
			if err := ledger.CheckNetworkFree(slices.Values(w.getWorkload().ActiveAttempts)); err != nil {
				return err
			}
		}
		return w.mutateAttempt(offer.AttemptID, func(a *ledger.Attempt) (record.Events, error) {
			started := record.CheckStarted{Scope: a.GetCurrentReview().GetNextScopeID(), CheckKey: offer.Check}
			if offer.Check.Target == protocol.ByAgent {
				started.Manifest = &record.Revision{Pieces: 1}
			}
			return a.OpenCheckScope(offer.Ordinal, started, command)
		})
	}
	task := w.tasks[offer.Task]
	request := task.FillRequest(protocol.ReserveRequest{Task: task.ID, AttemptID: offer.AttemptID, Mapping: mapping})
	return w.mutate(subject{assignment: task.AssignmentID, attempt: offer.AttemptID, tasks: []protocol.TaskID{task.ID}}, func(state ledger.State) (record.Events, error) {
		return state.ReserveTaskAttempt(w.getRunnerPrincipal(), request, command, "worker", ledger.Origin{From: w.attempts[request.From]}, nil)
	})
}

// planChecks does for attempt what the handler does.
func (w *world) planChecks(attempt *ledger.Attempt) error {
	w.Helper()
	plan := w.checkPlans[attempt.Task.ID]
	plan.ReviewID, plan.CommandCount = ledger.GetReviewID(uint64(len(attempt.Reviews))+1), max(plan.CommandCount, 1)
	if len(w.facts.Slots) > 0 {
		plan.Installation = w.facts.Slots[0].Installation
	}
	return w.mutateAttempt(attempt.ID, func(a *ledger.Attempt) (record.Events, error) { return a.PlanChecks(plan) })
}

// submitFindings has the reviewing agent take its piece and give verdict.
func (w *world) submitFindings(id protocol.AttemptID, verdict protocol.ReviewVerdict) {
	w.Helper()
	w.appendEvents(id, record.PieceDelivered{}, record.PieceAcknowledged{}, record.WorkBegun{},
		record.FindingsSubmitted{Scope: w.attempts[id].FindRunningScope().Scope, Verdict: verdict, Findings: record.Blob{Part: protocol.Part{Bytes: 1}}})
}

// rerun queues task again, to check the candidate of its latest attempt.
func (w *world) rerun(task *ledger.Task) error {
	w.Helper()
	event := task.TaskSubmitted
	event.IsRetry, event.IsRerun, event.Attempt, event.From = true, true, DeriveAttemptID(task), task.GetLatestAttemptID()
	return w.mutateTasks(task.Submitter, event)
}

// release takes the attempt's latest scope through all the stages of a launch, unless it is sealed.
func (w *world) release(id protocol.AttemptID) {
	w.Helper()
	scopes := w.attempts[id].Scopes
	if scope := scopes[len(scopes)-1]; !scope.Sealed {
		w.appendEvents(id, record.ParentBound{Scope: scope.Scope}, record.ServiceAdmitted{Scope: scope.Scope},
			record.NativeBound{Scope: scope.Scope, Native: protocol.Native{Version: "1"}}, record.ChildRecorded{Scope: scope.Scope},
			record.ChildBound{Scope: scope.Scope}, record.ChildReleased{Scope: scope.Scope})
	}
}

// submitWork has the worker take its piece, and submit a new commit with a succeeded result.
func (w *world) submitWork(id protocol.AttemptID) {
	w.Helper()
	context := w.attempts[id].Gate.Context
	binding := record.PieceBinding{Context: context}
	candidate := protocol.Candidate{Head: protocol.Commit(protocol.Sum([]byte(id)).String()[:40]), CandidateGeneration: 1}
	w.appendEvents(id, record.PieceDelivered{PieceBinding: binding}, record.PieceAcknowledged{PieceBinding: binding}, record.WorkBegun{Context: context},
		record.CandidateSubmitted{Candidate: candidate, Bundle: &record.Blob{ID: "bundle"}},
		record.ResultSubmitted{ResultID: ledger.GetResultID(1), Candidate: candidate, Verdict: protocol.VerdictSucceeded, Revisions: 1})
}

func (w *world) exitScope(id protocol.AttemptID, exitCode int) {
	w.Helper()
	scope := w.attempts[id].FindRunningScope().Scope
	w.appendEvents(id, record.ExitReported{Scope: scope, Exit: protocol.Exit{Code: exitCode}}, record.ScopeSealed{Scope: scope})
}

// closeScopes proves the attempt's sealed scopes empty. After a reboot it seals the others first.
func (w *world) closeScopes(id protocol.AttemptID, hasRebooted bool) {
	w.Helper()
	for _, scope := range w.attempts[id].Scopes {
		proof := protocol.ProofNoChildren
		switch {
		case scope.Closed || (!scope.Sealed || scope.Lost) && !hasRebooted:
			continue
		case hasRebooted:
			w.requireNoError(w.mutateAttempt(id, func(a *ledger.Attempt) (record.Events, error) { return a.CloseScope(scope.Scope) }))
			proof = protocol.ProofRebooted
		case scope.Stage == protocol.StageReserved:
			proof = protocol.ProofNeverBound
		case scope.Cell != "":
			proof = protocol.ProofCgroupEmpty
		}
		w.appendEvents(id, record.ScopeProvedEmpty{Scope: scope.Scope, Closure: record.Closure{Proof: proof}}, record.ReservationReleased{Scope: scope.Scope})
		delete(w.awaitingAnswer, id)
	}
}

// loseHost closes the attempt's running scope as its controller does once the slot host has died.
func (w *world) loseHost(id protocol.AttemptID) {
	w.Helper()
	scope := w.attempts[id].FindRunningScope()
	if delete(w.awaitingAnswer, id); scope.Isolation != protocol.IsolationNamespaces {
		w.requireNoError(w.mutateAttempt(id, func(a *ledger.Attempt) (record.Events, error) {
			return a.MarkScopeLost(scope.Scope, protocol.HostLost, record.Blob{})
		}))
		return
	}
	w.appendEvents(id, record.ScopeSealed{Scope: scope.Scope}, record.ScopeProvedEmpty{Scope: scope.Scope, Closure: record.Closure{Proof: protocol.ProofNamespaceEnded}},
		record.ReservationReleased{Scope: scope.Scope})
}

func (w *world) askQuestion(id protocol.AttemptID) {
	w.Helper()
	w.appendEvents(id, record.InboxBound{InboxBinding: protocol.InboxBinding{EventID: "question", Context: "test"}, Question: &record.Blob{ID: "question"}})
	w.awaitingAnswer[id] = true
}

func (w *world) answerQuestion(id protocol.AttemptID) {
	w.Helper()
	w.appendEvents(id, record.InboxAnswered{InboxRef: protocol.InboxRef{EventID: "question"}, Answer: record.Blob{ID: "answer"}})
	delete(w.awaitingAnswer, id)
}

func (w *world) decideReview(id protocol.AttemptID, verdict protocol.ReviewVerdict) error {
	w.Helper()
	return w.mutate(subject{attempt: id, tasks: w.tasks[w.attempts[id].Task.ID].Variants}, func(state ledger.State) (record.Events, error) {
		request := protocol.DecideReviewRequest{Head: state.Attempt.GetCurrentCandidate().Head, Verdict: verdict}
		return state.CancelOtherVariants(state.Attempt.DecideReview(w.getRunnerPrincipal(), request, ledger.Reviewer{HasChecks: w.tasks[state.Attempt.Task.ID].HasReview || len(w.facts.Slots) > 0}, nil))
	})
}

func (w *world) pick(id protocol.AttemptID) error {
	w.Helper()
	return w.mutate(subject{attempt: id, tasks: w.tasks[w.attempts[id].Task.ID].Variants}, func(state ledger.State) (record.Events, error) {
		return state.Pick(protocol.PickRequest{Head: state.Attempt.GetCurrentCandidate().Head})
	})
}

// runUntilStable does all that the daemon and a runner would do at the current time, with no fault and up to a merge queue's step. It returns the last plan.
func (w *world) runUntilStable() *Plan {
	w.Helper()
	for range 1000 {
		for _, attempt := range w.getWorkload().ActiveAttempts {
			w.closeScopes(attempt.ID, false)
		}
		plan := w.makePlan()
		switch {
		case len(plan.Mutations) > 0:
			w.requireNoError(w.execute(plan.Mutations[0]))
		case len(plan.Merges) > 0:
			merge := plan.Merges[0]
			resolved := record.TaskBaseResolved{Task: merge.Task, Base: merge.Base, Start: merge.Base, Heads: merge.Heads}
			if !merge.IsRebased {
				resolved.Base, resolved.Start = merge.Heads[0], ""
			}
			w.requireNoError(w.mutateTasks(0, resolved))
		case len(plan.UnplannedReviews) > 0:
			w.requireNoError(w.planChecks(plan.UnplannedReviews[0]))
		case len(plan.Offers) == 0 || plan.Offers[0].Kind == protocol.AdvanceMerge:
			return plan
		case plan.Offers[0].Kind == protocol.CleanupCheckouts:
			w.facts.Reports[plan.Offers[0].ActionID] = Report{}
		default:
			w.requireNoError(w.reserve(plan.Offers[0]))
			w.release(plan.Offers[0].AttemptID)
		}
	}
	w.Fatal("the scheduler does not come to rest")
	return nil
}

func (w *world) advanceTime(duration time.Duration) *Plan {
	w.Helper()
	w.facts.Now = w.facts.Now.Add(duration)
	return w.runUntilStable()
}
