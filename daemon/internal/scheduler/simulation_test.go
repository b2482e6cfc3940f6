package scheduler

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

var seedCount = flag.Int("seeds", 60, "how many seeds TestSimulation runs")

const submitterCount = 3

// behavior is what a task's workers do.
type behavior int

const (
	succeeds behavior = iota
	failsItsCheck
	failsAtOnce
	hangs
	asksOnce
	weakensItsCheck
	hasBrokenCheck
	isVetoed
	behaviorCount
)

// simulation runs the daemon, a runner, workers and people in a random order, with crashes and lost replies.
type simulation struct {
	*world
	random    *rand.Rand
	behaviors map[protocol.TaskID]behavior
	// actions are those that the runner is performing. isReserved has the ones that have opened their scope.
	actions    []Offer
	isReserved map[protocol.ActionID]bool
	// stalePlan is an earlier plan, whose mutations the daemon may still be executing.
	stalePlan *Plan
	// usageLimitUntil is when workers stop failing at once.
	usageLimitUntil time.Time
	hasFaults       bool
	// overtakeCounts has, for each task that waits for a slot, the launches of other submitters that were no more urgent.
	overtakeCounts map[protocol.TaskID]int
	notifications  map[protocol.TaskID][]protocol.TaskState
	coverage       map[string]int
}

// TestSimulation checks that every task ends or waits for a named reason, that no limit is exceeded, and that no
// submitter starves. A failing seed is replayed with -run TestSimulation/SEED.
func TestSimulation(t *testing.T) {
	t.Parallel()
	coverage := map[string]int{}
	for seed := range *seedCount {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := &simulation{
				world: newWorld(t, seed%3), random: rand.New(rand.NewPCG(uint64(seed), 0)), behaviors: map[protocol.TaskID]behavior{}, isReserved: map[protocol.ActionID]bool{},
				hasFaults: true, overtakeCounts: map[protocol.TaskID]int{}, notifications: map[protocol.TaskID][]protocol.TaskState{}, coverage: coverage,
			}
			for range 1500 {
				s.step()
			}
			s.drain()
			s.checkFinalStates()
		})
	}
	if coverage["seed"] < *seedCount {
		return // A seed was selected, or has failed.
	}
	for _, expected := range []string{
		"retry", "interrupted", "answered", "backoff", "succeeded", "failed", "canceled", "blocked", "needs_answer", "needs_approval",
		"step", "slot", "resume", "dependency", "stale mutation", "repeated action",
		"review_error", "check_inputs_changed", "not_picked", "rerun", "superseded", "findings", "network", "host_lost",
	} {
		if coverage[expected] == 0 {
			t.Errorf("no seed covered %q", expected)
		}
	}
}

func (s *simulation) hasChance(percent int) bool { return s.random.IntN(100) < percent }

func (s *simulation) step() {
	switch choice := s.random.IntN(100); {
	case choice < 25:
		s.stepDaemon()
	case choice < 40:
		s.claimActions()
	case choice < 60:
		s.stepRunner()
	case choice < 85:
		s.stepAttempt()
	case choice < 91:
		s.facts.Now = s.facts.Now.Add(time.Duration(s.random.Int64N(int64(time.Second) << s.random.IntN(10))))
	case choice < 97:
		s.stepPerson()
	case s.hasFaults:
		s.injectFault()
	}
}

func (s *simulation) stepDaemon() {
	plan := s.makePlan()
	s.checkWaits(plan)
	s.checkNetworkOffers(plan)
	isStale := s.stalePlan != nil && s.hasFaults && s.hasChance(15)
	if isStale {
		plan = s.stalePlan
	}
	s.stalePlan = plan
	for i, mutation := range plan.Mutations {
		if s.hasFaults && s.hasChance(10) {
			return
		}
		if err := s.execute(mutation); errors.Is(err, protocol.Conflict) && (isStale || i > 0) {
			s.coverage["stale mutation"]++
		} else if s.requireNoError(err); len(mutation.Events) > 0 {
			if requeued, isRequeue := mutation.Events[len(mutation.Events)-1].(record.TaskRequeued); isRequeue {
				s.coverage[string(requeued.Reason)]++
			}
		}
	}
	for _, attempt := range plan.UnplannedReviews {
		if err := s.planChecks(attempt); !errors.Is(err, protocol.Conflict) {
			s.requireNoError(err)
		}
	}
	for _, merge := range plan.Merges {
		var event record.Event = record.TaskBaseResolved{Task: merge.Task, Base: merge.Heads[0], Heads: merge.Heads}
		if len(merge.Heads) > 1 && merge.Heads[0][0] < '4' {
			event = record.TaskSuspended{Task: merge.Task, TaskOutcome: record.TaskOutcome{State: protocol.TaskBlocked, Cause: protocol.DependenciesConflict, DependencyHeads: merge.Heads}}
		}
		if err := s.mutateTasks(0, event); !errors.Is(err, protocol.Conflict) {
			s.requireNoError(err)
		}
	}
}

// checkWaits requires each queued task to have a reason, unless the plan is about to change it or the queue.
func (s *simulation) checkWaits(plan *Plan) {
	for _, task := range s.getWorkload().ActiveTasks {
		s.coverage[string(task.State)]++
		s.coverage[string(task.Cause)]++
		s.coverage[string(plan.Waits[task.ID].For)]++
		if task.State == protocol.TaskQueued && plan.Waits[task.ID].For == "" && len(plan.Mutations) == 0 {
			s.Fatalf("task %s is queued for no named reason", task.ID)
		}
	}
}

// checkNetworkOffers fails if a local check that shares the machine's network is offered while another is open, claimed or offered.
func (s *simulation) checkNetworkOffers(plan *Plan) {
	offeredCount, busyCount := 0, 0
	for _, attempt := range s.getWorkload().ActiveAttempts {
		if s.facts.Mode != protocol.Local || s.tasks[attempt.Task.ID].Policy.Confinement == ownNetwork {
			continue
		}
		id := getCheckActionID(attempt)
		_, isClaimed := s.facts.Claims[id]
		isOpen := slices.ContainsFunc(attempt.Scopes, func(scope ledger.Scope) bool { return scope.Check.Target.IsCommand() && !scope.Closed })
		if isOpen || isClaimed && attempt.GetNextCheck().Target.IsCommand() {
			busyCount++
		}
		if slices.ContainsFunc(plan.Offers, func(offer Offer) bool { return offer.ActionID == id && offer.Check.Target.IsCommand() }) {
			offeredCount++
		}
	}
	if offeredCount > 0 && offeredCount+busyCount > 1 {
		s.Fatalf("%d checks that share the network are offered, and %d are open or claimed", offeredCount, busyCount)
	}
}

// claimActions is one claim_actions call, whose reply may be lost.
func (s *simulation) claimActions() {
	maps.DeleteFunc(s.facts.Claims, func(id protocol.ActionID, _ string) bool {
		return !slices.ContainsFunc(s.actions, func(action Offer) bool { return action.ActionID == id })
	})
	plan, isReplyLost := s.makePlan(), s.hasFaults && s.hasChance(10)
	s.checkNetworkOffers(plan)
	for _, offer := range plan.Offers {
		if offer.Kind == protocol.LaunchWorker {
			s.checkLaunch(plan, offer)
		}
		s.facts.Claims[offer.ActionID] = offer.Mapping
		if !isReplyLost && !slices.ContainsFunc(s.actions, func(action Offer) bool { return action.ActionID == offer.ActionID }) {
			s.actions = append(s.actions, offer)
		}
	}
}

// checkLaunch checks the limits and the order. The audit checks that steps and cells are not shared.
func (s *simulation) checkLaunch(plan *Plan, offer Offer) {
	task, runningCount := s.tasks[offer.Task], 0
	isBackingOff := s.queue.BackoffLevel > 0
	if !task.Policy.IsForeground && (s.queue.IsPaused || !task.IsRerun && s.facts.Now.Before(s.queue.BackoffUntil)) || s.lostEnvironments[task.EnvironmentID] {
		s.Fatalf("task %s is launched during a pause or a back-off, or without its environment", task.ID)
	}
	for _, other := range s.tasks {
		_, isClaimed := s.facts.Claims[getLaunchActionID(other)]
		isRunning := other.State == protocol.TaskRunning && !s.attempts[other.Attempt].Outcome.State.Ended() || other.State == protocol.TaskQueued && isClaimed && other.CancelCause == ""
		// A task whose scopes have closed, and that waits for its environment, waits for a person.
		isRunning = isRunning && (plan.Waits[other.ID].For != protocol.WaitResume || other.IsStarted && s.attempts[other.Attempt].HasOpenScope())
		if isRunning && other.Submitter == task.Submitter && !other.Policy.IsForeground {
			runningCount++
		}
		if plan.Waits[other.ID].For != protocol.WaitSlot || other.State != protocol.TaskQueued || isBackingOff || task.IsRerun {
			continue
		}
		if other.Policy.Priority > task.Policy.Priority || other.Policy.Priority == task.Policy.Priority && other.Submitter == task.Submitter && other.Position < task.Position {
			s.Fatalf("task %s is launched before %s, which only waits for a slot", task.ID, other.ID)
		}
	}
	if task.Policy.Jobs > 0 && runningCount >= task.Policy.Jobs {
		s.Fatalf("task %s with jobs %d is launched beside %d others", task.ID, task.Policy.Jobs, runningCount)
	}
}

// countOvertakes fails if a submitter who waits for a slot sees more launches of others than a turn takes.
func (s *simulation) countOvertakes(started *ledger.Task) {
	plan := s.makePlan()
	for id, other := range s.tasks {
		switch {
		case plan.Waits[id].For != protocol.WaitSlot || other.State != protocol.TaskQueued || other.Submitter == started.Submitter || s.queue.BackoffLevel > 0:
			delete(s.overtakeCounts, id)
		case other.Policy.Priority >= started.Policy.Priority && !started.IsRerun:
			if s.overtakeCounts[id]++; s.overtakeCounts[id] > submitterCount+len(s.facts.Slots) {
				s.Fatalf("the submitter of task %s has been overtaken %d times", id, s.overtakeCounts[id])
			}
		}
	}
}

// stepRunner takes one action one step further.
func (s *simulation) stepRunner() {
	if len(s.actions) == 0 {
		return
	}
	index := s.random.IntN(len(s.actions))
	action, failure := s.actions[index], ""
	switch task := s.tasks[action.Task]; {
	case action.Kind == protocol.Notify:
		if len(task.Notices) > 0 && task.Notices[0].Number == action.Ordinal {
			s.notifications[task.ID] = append(s.notifications[task.ID], task.Notices[0].State)
			s.requireNoError(s.mutateTasks(0, record.TaskNotified{Task: task.ID, Number: action.Ordinal}))
		}
	case action.Kind == protocol.CleanupCheckouts:
	case s.isReserved[action.ActionID]:
		if s.hasFaults && s.hasChance(20) {
			if s.coverage["repeated action"]++; s.reserve(action) == nil {
				s.Fatalf("%+v opened a second scope", action)
			}
		}
		if action.Kind == protocol.LaunchCheck || s.attempts[action.AttemptID].Scopes[0].Stage != protocol.StageSkipped {
			s.release(action.AttemptID)
		}
	default:
		if err := s.reserve(action); err != nil {
			failure = err.Error()
			break
		}
		if s.isReserved[action.ActionID] = true; action.Kind == protocol.LaunchWorker {
			s.countOvertakes(task)
		}
		return
	}
	s.actions = slices.Delete(s.actions, index, index+1)
	delete(s.facts.Claims, action.ActionID)
	s.facts.Reports[action.ActionID] = s.facts.Reports[action.ActionID].Add(failure, s.facts.Now)
}

// stepAttempt lets one scope's command, or its controller, take a step.
func (s *simulation) stepAttempt() {
	attempts := s.getWorkload().ActiveAttempts
	if len(attempts) == 0 {
		return
	}
	attempt := attempts[s.random.IntN(len(attempts))]
	id, task, scope := attempt.ID, s.tasks[attempt.Task.ID], attempt.FindRunningScope()
	switch behavior := s.behaviors[task.ID]; {
	case scope == nil:
		s.closeScopes(id, false)
	case scope.Scope != protocol.WorkerScope && behavior == failsItsCheck, scope.Check.Target == protocol.OnBaseline && behavior == weakensItsCheck:
		s.exitScope(id, 1)
	case scope.Scope != protocol.WorkerScope && behavior == hasBrokenCheck:
		s.exitScope(id, 127)
	case scope.Check.Target == protocol.ByAgent && scope.Findings == nil:
		s.coverage["findings"]++
		s.submitFindings(id, map[bool]protocol.ReviewVerdict{true: protocol.Rejected, false: protocol.Approved}[behavior == isVetoed])
	case scope.Scope != protocol.WorkerScope || attempt.GetSummary().Head != "":
		s.exitScope(id, 0)
	case s.awaitingAnswer[id]:
	case behavior == failsAtOnce || s.facts.Now.Before(s.usageLimitUntil):
		s.exitScope(id, 1)
	case behavior == asksOnce && len(task.Answers)+len(attempt.Inbox) == 0:
		s.askQuestion(id)
	case behavior != hangs:
		s.submitWork(id)
	}
}

func (s *simulation) stepPerson() {
	ids := slices.Sorted(maps.Keys(s.tasks))
	if s.hasFaults && len(ids) < 24 && (len(ids) == 0 || s.hasChance(60)) {
		for range 1 + s.random.IntN(4) {
			s.submitRandomTask(ids)
		}
		return
	}
	task := s.tasks[ids[s.random.IntN(len(ids))]]
	switch attempt := s.attempts[task.Attempt]; {
	case attempt != nil && (attempt.NeedsAnswer() || s.awaitingAnswer[attempt.ID] && !attempt.Outcome.State.Ended()):
		s.answerQuestion(attempt.ID)
	case s.hasFaults && s.hasChance(40) && canRerun(task, attempt):
		s.coverage["rerun"]++
		s.requireNoError(s.rerun(task))
	case task.State == protocol.TaskNeedsApproval && task.CancelCause == "" && attempt.GetSummary().WaitingFor == protocol.WaitReview:
		// A variant that was retried after another had been picked can only be rejected.
		if err := s.decideReview(attempt.ID, protocol.Approved); err != nil && len(task.Variants) > 0 {
			s.requireNoError(s.decideReview(attempt.ID, protocol.Rejected))
		} else {
			s.requireNoError(err)
		}
	case !s.hasFaults || s.hasChance(50):
		s.requireNoError(s.mutate(subject{}, func(state ledger.State) (record.Events, error) {
			if state.Queue.IsPaused {
				return state.Queue.Resume(), nil
			}
			return nil, nil
		}))
		clear(s.lostEnvironments)
	case task.State.IsEnded() && task.State != protocol.TaskSucceeded:
		retry := task.TaskSubmitted
		retry.IsRetry, retry.IsRerun, retry.Attempt, retry.From = true, false, DeriveAttemptID(task), task.GetLatestAttemptID()
		s.behaviors[task.ID] = succeeds
		s.requireNoError(s.mutateTasks(task.Submitter, retry))
	case s.hasChance(30):
		s.requireNoError(s.mutate(subject{tasks: []protocol.TaskID{task.ID}}, func(state ledger.State) (record.Events, error) {
			return state.CancelTask(protocol.CancelTaskRequest{TaskRef: protocol.TaskRef{Task: task.ID}, Cause: protocol.Terminated})
		}))
	case s.hasChance(10):
		s.requireNoError(s.mutate(subject{}, func(state ledger.State) (record.Events, error) { return state.Queue.Pause(), nil }))
	}
}

func canRerun(task *ledger.Task, attempt *ledger.Attempt) bool {
	if attempt == nil || task.State != protocol.TaskFailed && (task.State != protocol.TaskNeedsApproval || task.CancelCause != "" || attempt.GetSummary().WaitingFor != protocol.WaitReview) {
		return false
	}
	_, err := attempt.BuildAdoption()
	return err == nil
}

func (s *simulation) submitRandomTask(earlier []protocol.TaskID) {
	task := record.TaskSubmitted{HasReview: s.hasChance(85), HasNotification: s.hasChance(30), Policy: protocol.RunPolicy{
		Retries: s.random.IntN(3), Jobs: s.random.IntN(4), Priority: s.random.IntN(5) / 4, IsForeground: s.hasChance(10), Timeout: protocol.Duration(20 * time.Minute),
	}}
	if s.facts.Mode == protocol.Local {
		task.Policy.Confinement = []protocol.Confinement{{}, sharedNetwork, ownNetwork}[s.random.IntN(3)]
	}
	if s.hasChance(20) {
		task.AssignmentID = assignmentPrefix + "shared"
	}
	for len(earlier) > 0 && s.hasChance(30) {
		task.After = append(task.After, earlier[s.random.IntN(len(earlier))])
	}
	names, uid := []string{fmt.Sprintf("%02d", len(s.tasks))}, uint32(s.random.IntN(submitterCount))
	if s.hasChance(10) {
		names = append(names, names[0]+"b")
		task.Variants = []protocol.TaskID{protocol.TaskID(protocol.TaskIDPrefix + names[0]), protocol.TaskID(protocol.TaskIDPrefix + names[1])}
	}
	for _, name := range names {
		id := s.submit(uid, name, task)
		if s.hasChance(55) {
			s.behaviors[id] = behavior(s.random.IntN(int(behaviorCount)))
		}
		plan := record.ChecksPlanned{CommandCount: 1 + s.random.IntN(5)/4, RequiresApproval: s.hasChance(10)}
		if s.behaviors[id] == weakensItsCheck || s.hasChance(10) {
			plan.BaselineHead = baseCommit
		}
		if s.behaviors[id] == isVetoed || s.hasChance(10) {
			plan.Agent = &protocol.Conformance{}
		}
		s.checkPlans[id] = plan
	}
}

func (s *simulation) injectFault() {
	choice := s.random.IntN(20)
	isDaemonKilled, isRunnerKilled, isRebooted := choice < 8, choice >= 6 && choice < 14 || choice == 0, choice == 0
	if isDaemonKilled {
		clear(s.facts.Claims)
		clear(s.facts.Reports)
		s.stalePlan, s.facts.StartedAt = nil, s.facts.Now
	}
	if isRunnerKilled {
		clear(s.facts.Claims)
		s.actions, s.runner.PID = nil, s.runner.PID+1
	}
	for uid := 0; isDaemonKilled && isRunnerKilled && s.facts.Mode == protocol.Local && uid < submitterCount; uid++ {
		s.lostEnvironments[protocol.EnvironmentID(fmt.Sprint("env-", uid))] = true
	}
	for _, attempt := range s.getWorkload().ActiveAttempts {
		if isRebooted {
			s.closeScopes(attempt.ID, true)
		} else if scope := attempt.FindRunningScope(); choice >= 16 && scope != nil && scope.Isolation == protocol.IsolationNamespaces {
			s.loseHost(attempt.ID)
		}
	}
	if choice == 19 {
		s.usageLimitUntil = s.facts.Now.Add(5 * time.Minute)
	}
}

// drain runs with no fault and no new task, until only blocked tasks are left.
func (s *simulation) drain() {
	s.hasFaults = false
	for range 4000 {
		for range 50 {
			s.step()
		}
		s.facts.Now = s.facts.Now.Add(time.Minute)
		isLeft := func(task *ledger.Task) bool { return task.State != protocol.TaskBlocked || len(task.Notices) > 0 }
		if s.makePlan().IsIdle && !slices.ContainsFunc(s.getWorkload().ActiveTasks, isLeft) {
			return
		}
	}
	plan := s.makePlan()
	for _, task := range s.getWorkload().ActiveTasks {
		s.Errorf("task %s stays %s, waiting for %+v", task.ID, task.State, plan.Waits[task.ID])
	}
	s.FailNow()
}

func (s *simulation) checkFinalStates() {
	for id, task := range s.tasks {
		s.coverage[string(task.State)]++
		succeededCount := 0
		for _, attempt := range task.Attempts {
			if s.attempts[attempt].Outcome.State == protocol.Succeeded {
				succeededCount++
			}
		}
		switch notified := s.notifications[id]; {
		case succeededCount > 1 || succeededCount == 1 != (task.State == protocol.TaskSucceeded):
			s.Errorf("task %s is %s with %d succeeded attempts", id, task.State, succeededCount)
		case task.State == protocol.TaskBlocked && task.FindFailedDependency(s.tasks) == "" && task.Cause != protocol.DependenciesConflict:
			s.Errorf("task %s is blocked by nothing", id)
		case task.State == protocol.TaskFailed && (task.RetriesUsed != task.Policy.Retries && !task.IsRerun && task.Cause != protocol.ReviewError || task.Cause == protocol.LaunchFailed || task.Cause == protocol.Rebooted):
			s.Errorf("task %s failed as %s after %d of %d retries", id, task.Cause, task.RetriesUsed, task.Policy.Retries)
		case task.Cause == protocol.ReviewError && task.RetriesUsed > 0 && s.behaviors[id] == hasBrokenCheck && s.attempts[s.attempts[task.Attempt].RetryOf].Outcome.Cause == protocol.ReviewError:
			s.Errorf("task %s used a retry for a check that could not run", id)
		case task.State == protocol.TaskSucceeded && slices.ContainsFunc(task.Variants, func(other protocol.TaskID) bool { return other != id && s.tasks[other].State == protocol.TaskSucceeded }):
			s.Errorf("task %s and another of its variants have succeeded", id)
		case task.HasNotification && (len(notified) == 0 || notified[len(notified)-1] != task.State):
			s.Errorf("task %s is %s, and was notified as %v", id, task.State, notified)
		}
	}
	for id, attempt := range s.attempts {
		if s.coverage[string(attempt.Outcome.Cause)]++; attempt.IsActive() {
			s.Errorf("attempt %s is left %s", id, attempt.Outcome.State)
		}
		if checks := attempt.FindCurrentChecks(); attempt.Outcome.State == protocol.Succeeded && checks != nil {
			progress, isPersonal := attempt.EvaluateChecks(checks), attempt.GetCurrentReview().Plan == nil
			if progress.PassedCount != progress.Count || !isPersonal && (progress.State != protocol.CheckStatePassed || progress.RequiresApproval) {
				s.Errorf("attempt %s has succeeded with the checks %+v", id, progress.CheckSummary)
			}
		}
	}
	s.coverage["seed"]++
}
