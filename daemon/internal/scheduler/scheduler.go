package scheduler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// retryDelay separates the tries of a step that fails for a cause outside the ledger, such as a full disk.
const retryDelay = time.Second

// Machine is what a Scheduler needs of the machine that it runs on.
type Machine interface {
	IsDraining() bool
	// GetLastOutput returns when an open scope last printed, or the zero time.
	GetLastOutput(protocol.AttemptID, *ledger.Scope) time.Time
	// FindLastFileChange returns when a scope last wrote to its checkout, or the zero time if that cannot be seen.
	FindLastFileChange(*ledger.Scope) time.Time
	// MergeDependencies journals the outcome of merge.
	MergeDependencies(context.Context, Merge) error
	// PlanChecks journals the checks of the attempt's candidate, with their baseline tree.
	PlanChecks(context.Context, *ledger.Attempt) error
}

// Config says what a Scheduler works on.
type Config struct {
	Engine  *engine.Engine
	Machine Machine
	Mode    protocol.Mode
	Slots   []Slot
	// HasEarlierRunner is set if a local runner was alive when this daemon started.
	HasEarlierRunner bool
	Log              zerolog.Logger
}

// Scheduler holds the Facts, and carries out each Plan. It is safe for concurrent use.
type Scheduler struct {
	config    Config
	startedAt time.Time
	// changed is closed and replaced whenever the state or a fact changes.
	changed atomic.Pointer[chan struct{}]
	// background has the merges, the planning of checks, the looks at files and the watches on runners.
	background sync.WaitGroup
	lifetime   context.Context

	// mu guards what follows. It is taken before the engine's lock.
	mu           sync.Mutex
	latest       *Evaluation
	runners      map[protocol.Process]*runner
	reports      map[protocol.ActionID]Report
	slotFailures map[string]time.Time
	environments map[protocol.EnvironmentID]*environment
	// isRunnerReturning is set until a runner has shown that it holds no environment that this daemon lacks.
	isRunnerReturning bool
	// answerWaiters counts each attempt's calls that wait for an answer.
	answerWaiters map[protocol.AttemptID]int
	fileChanges   map[ScopeRef]time.Time
	// activeMerges, activePlans and activeScans have the background steps in progress. A scan looks for a scope's file changes.
	activeMerges map[protocol.TaskID]bool
	activePlans  map[protocol.AttemptID]bool
	activeScans  map[ScopeRef]bool
}

// Evaluation is a Plan with the state that it was made from. It is immutable.
type Evaluation struct {
	*ledger.Workload
	*Plan
	Now         time.Time
	RunnerCount int
	// neededEnvironments are those that a runner is to hold too.
	neededEnvironments map[protocol.EnvironmentID]bool
	// isRunnerReturning is that of the Scheduler, if an active task lacks its environment.
	isRunnerReturning bool
	changed           chan struct{}
}

// New returns a Scheduler that works until ctx ends. The engine must call its Invalidate, and somebody its Run.
func New(ctx context.Context, config Config) *Scheduler {
	s := &Scheduler{
		config: config, startedAt: time.Now(), lifetime: ctx, runners: map[protocol.Process]*runner{}, reports: map[protocol.ActionID]Report{},
		environments: map[protocol.EnvironmentID]*environment{}, answerWaiters: map[protocol.AttemptID]int{}, fileChanges: map[ScopeRef]time.Time{},
		slotFailures: map[string]time.Time{}, activeMerges: map[protocol.TaskID]bool{}, activePlans: map[protocol.AttemptID]bool{}, activeScans: map[ScopeRef]bool{}, isRunnerReturning: config.HasEarlierRunner,
	}
	s.changed.Store(new(make(chan struct{})))
	return s
}

// Invalidate says that the latest plan may be outdated. It does not wait.
func (s *Scheduler) Invalidate() { close(*s.changed.Swap(new(make(chan struct{})))) }

// updateFacts calls update under mu, and invalidates the plan.
func (s *Scheduler) updateFacts(update func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	update()
	s.Invalidate()
}

// Evaluate returns the plan for the current state. All callers share one until something changes.
func (s *Scheduler) Evaluate() (*Evaluation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.evaluateLocked()
}

func (s *Scheduler) evaluateLocked() (*Evaluation, error) {
	// changed is read before the state, so that no change in between is missed.
	changed, now := *s.changed.Load(), time.Now()
	if latest := s.latest; latest != nil && latest.changed == changed && (latest.ExpiresAt.IsZero() || now.Before(latest.ExpiresAt)) {
		return latest, nil
	}
	workload, err := s.config.Engine.GetWorkload()
	if err != nil {
		return nil, err
	}
	facts := &Facts{
		Now: now, StartedAt: s.startedAt, Mode: s.config.Mode, Slots: s.config.Slots, IsDraining: s.config.Machine.IsDraining(),
		HasRunner: len(s.runners) > 0, IsRunnerReturning: s.isRunnerReturning, Claims: s.listClaims(), Reports: s.reports, SlotFailures: s.slotFailures, GetLastActivity: s.getLastActivity,
		HasEnvironment:   func(id protocol.EnvironmentID) bool { return s.environments[id] != nil },
		IsAlive:          func(process protocol.Process) bool { return linuxsec.IsAlive(linuxsec.Identity(process)) },
		IsAwaitingAnswer: func(id protocol.AttemptID) bool { return s.answerWaiters[id] > 0 },
	}
	s.forgetFacts(workload)
	s.latest = &Evaluation{
		Workload: workload, Plan: MakePlan(workload, facts), Now: now, RunnerCount: len(s.runners), neededEnvironments: s.collectEnvironments(workload), changed: changed,
		isRunnerReturning: s.isRunnerReturning && slices.ContainsFunc(workload.ActiveTasks, func(task *ledger.Task) bool { return !facts.HasEnvironment(task.EnvironmentID) }),
	}
	return s.latest, nil
}

// forgetFacts drops those about tasks and attempts that are no longer active.
func (s *Scheduler) forgetFacts(workload *ledger.Workload) {
	for id := range s.reports {
		if task := workload.Tasks[id.Task]; task == nil || !task.IsActive() || id.AttemptID != "" && id.AttemptID != task.Attempt {
			delete(s.reports, id)
		}
	}
	for ref := range s.fileChanges {
		if workload.TaskAttempts[ref.Attempt] == nil {
			delete(s.fileChanges, ref)
		}
	}
}

// AwaitChange returns once e may be outdated, or with ctx's error.
func (e *Evaluation) AwaitChange(ctx context.Context) error {
	var expired <-chan time.Time
	if !e.ExpiresAt.IsZero() {
		// A timer does not count the time for which the machine was suspended, and a deadline does.
		expired = time.After(min(time.Until(e.ExpiresAt), time.Minute))
	}
	select {
	case <-e.changed:
	case <-expired:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// GetTask returns a task, active or not, or a protocol.Missing refusal.
func (s *Scheduler) GetTask(id protocol.TaskID) (*ledger.Task, error) {
	return s.config.Engine.GetTask(id)
}

// Await returns the first Evaluation that satisfies isDone. If ctx ends first, it returns the latest with ctx's error.
func (s *Scheduler) Await(ctx context.Context, isDone func(*Evaluation) bool) (*Evaluation, error) {
	for {
		evaluation, err := s.Evaluate()
		if err != nil || isDone(evaluation) {
			return evaluation, err
		}
		if err := evaluation.AwaitChange(ctx); err != nil {
			return evaluation, err
		}
	}
}

// Run takes the daemon's actions until the Scheduler's context ends.
func (s *Scheduler) Run() {
	defer s.background.Wait()
	for ctx := s.lifetime; ctx.Err() == nil; {
		evaluation, err := s.Evaluate()
		if err == nil {
			err = s.execute(evaluation)
		}
		if err == nil {
			_ = evaluation.AwaitChange(ctx)
			continue
		}
		if errors.Is(err, protocol.JournalHalted) {
			<-ctx.Done() // The next daemon continues.
			return
		}
		s.config.Log.Error().Err(err).Msg("schedule tasks")
		s.delayRetry()
	}
}

func (s *Scheduler) delayRetry() {
	select {
	case <-time.After(retryDelay):
	case <-s.lifetime.Done():
	}
}

// execute goes on after an error, so that one task cannot hold up the others.
func (s *Scheduler) execute(evaluation *Evaluation) (firstErr error) {
	for _, merge := range evaluation.Merges {
		startInBackground(s, s.activeMerges, merge.Task, func() error {
			return s.recordFailure(getMergeActionID(merge.Task), s.config.Machine.MergeDependencies(s.lifetime, merge))
		})
	}
	for _, attempt := range evaluation.UnplannedReviews {
		startInBackground(s, s.activePlans, attempt.ID, func() error {
			return s.recordFailure(getPlanActionID(attempt), s.config.Machine.PlanChecks(s.lifetime, attempt))
		})
	}
	for _, ref := range evaluation.IdleScopes {
		startInBackground(s, s.activeScans, ref, func() error { return s.stopIfIdle(evaluation.TaskAttempts[ref.Attempt], ref) })
	}
	for _, mutation := range evaluation.Mutations {
		var err error
		if mutation.Decide != nil {
			err = s.config.Engine.MutateInternal(mutation.Operation, mutation.Attempt, mutation.Decide)
		} else {
			err = s.config.Engine.MutateTasks(mutation.Operation, mutation.Events, mutation.Generations)
		}
		// A conflict after the state has changed is expected: the next plan is made from the new state.
		if firstErr == nil && (!errors.Is(err, protocol.Conflict) || evaluation.changed == *s.changed.Load()) {
			firstErr = err
		}
	}
	return firstErr
}

// recordFailure records err, unless nil, as that of a runner's action is, so that the task shows it and the next try is later.
func (s *Scheduler) recordFailure(id protocol.ActionID, err error) error {
	if err != nil {
		s.updateFacts(func() { s.reports[id] = s.reports[id].Add(err.Error(), time.Now()) })
	}
	return err
}

// maxBackgroundSteps bounds the merges that run at once, and likewise the plans and the scans.
const maxBackgroundSteps = 4

// startInBackground runs step, unless one with the same key is in progress or too many are.
func startInBackground[Key comparable](s *Scheduler, inProgress map[Key]bool, key Key, step func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if inProgress[key] || len(inProgress) >= maxBackgroundSteps {
		return
	}
	inProgress[key] = true
	s.background.Go(func() {
		if err := step(); err != nil && s.lifetime.Err() == nil {
			s.config.Log.Error().Err(err).Interface("subject", key).Msg("schedule tasks")
			s.delayRetry()
		}
		s.updateFacts(func() { delete(inProgress, key) })
	})
}
