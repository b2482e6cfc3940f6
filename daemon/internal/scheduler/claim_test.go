package scheduler

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/ace-authority/ace/daemon/internal/daemontest"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const environmentID protocol.EnvironmentID = "env-1"

var testEnvironment = protocol.Environment{"A=1"}

// idleMachine is never asked about a scope or a merge in these tests.
type idleMachine struct{ Machine }

func (idleMachine) IsDraining() bool { return false }

// claimFixture is a Scheduler on a real engine with one queued local task. Its Run is not called.
type claimFixture struct {
	*daemontest.Authority
	scheduler *Scheduler
	self      protocol.Process
	launch    protocol.ActionID
}

func newClaimFixture(t *testing.T) *claimFixture {
	f := &claimFixture{Authority: daemontest.NewAuthority(t), self: daemontest.GetProcess(t, os.Getpid())}
	f.restartScheduler()
	defer f.scheduler.PinEnvironment(environmentID, testEnvironment)()
	// An evaluation between the pin and the record must not drop the environment.
	_, err := f.scheduler.Evaluate()
	f.RequireNoError(err)
	f.launch = protocol.ActionID{Kind: protocol.LaunchWorker, Task: "tsk-1", AttemptID: "att-1"}
	f.mutateTasks(record.TaskSubmitted{ID: "tsk-1", Attempt: "att-1", Base: baseCommit, EnvironmentID: environmentID})
	return f
}

// restartScheduler loses every fact, as a new daemon does.
func (f *claimFixture) restartScheduler() {
	f.scheduler = New(f.Context(), Config{Engine: f.Engine, Machine: idleMachine{}, Mode: protocol.Local})
}

func (f *claimFixture) mutateTasks(events ...record.Event) {
	f.Helper()
	f.RequireNoError(f.Engine.MutateTasks("test", events, nil))
	f.scheduler.Invalidate()
}

// claim waits for at most timeout. With a timeout of zero it returns only what is there already.
func (f *claimFixture) claim(process protocol.Process, timeout time.Duration, actions ...protocol.ActionID) Grant {
	ctx, cancel := context.WithTimeout(f.Context(), timeout)
	defer cancel()
	grant, err := f.scheduler.Claim(ctx, process, protocol.RunnerState{Actions: actions, Environments: []protocol.EnvironmentID{environmentID}})
	if err != nil {
		f.Error(err)
	}
	return grant
}

func (f *claimFixture) requireOffers(grant Grant, count int) {
	f.Helper()
	if expected := slices.Repeat([]Offer{{ActionID: f.launch}}, count); !slices.Equal(grant.Offers, expected) {
		f.Fatalf("the offers are %v, expected %v", grant.Offers, expected)
	}
}

// startRunner returns a live process, and the function that kills it.
func (f *claimFixture) startRunner() (process protocol.Process, kill func()) {
	cmd := exec.CommandContext(f.Context(), "sleep", "infinity")
	f.RequireNoError(cmd.Start())
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	f.Cleanup(kill)
	return daemontest.GetProcess(f.T, cmd.Process.Pid), kill
}

func TestLostReplyLosesNoAction(t *testing.T) {
	t.Parallel()
	f := newClaimFixture(t)
	f.requireOffers(f.claim(f.self, 0), 1)
	f.requireOffers(f.claim(f.self, 0, f.launch), 0)
	f.requireOffers(f.claim(f.self, 0), 1)
}

func TestClaimIsExclusiveAndEndsWithItsProcess(t *testing.T) {
	t.Parallel()
	f := newClaimFixture(t)
	first, kill := f.startRunner()
	f.requireOffers(f.claim(first, 0), 1)
	f.requireOffers(f.claim(f.self, 0), 0)
	grants := make(chan Grant, 1)
	go func() { grants <- f.claim(f.self, daemontest.EventTimeout) }()
	kill()
	f.requireOffers(<-grants, 1)
}

func TestConcurrentRunnersGetAnActionOnce(t *testing.T) {
	t.Parallel()
	const runnerCount = 8
	f, counts, start := newClaimFixture(t), make(chan int), make(chan struct{})
	for range runnerCount {
		process, _ := f.startRunner()
		go func() {
			<-start
			counts <- len(f.claim(process, 0).Offers)
		}()
	}
	close(start)
	total := 0
	for range runnerCount {
		total += <-counts
	}
	if total != 1 {
		t.Errorf("%d runners got the action, expected 1", total)
	}
}

func TestFailedActionIsOfferedAgainWithoutAnyChange(t *testing.T) {
	t.Parallel()
	f := newClaimFixture(t)
	f.requireOffers(f.claim(f.self, 0), 1)
	f.scheduler.EndClaim(f.self, f.launch, "refused")
	f.requireOffers(f.claim(f.self, daemontest.EventTimeout), 1)
	if count := f.scheduler.GetFailureCount(f.launch); count != 1 {
		t.Errorf("%d failures are counted, expected 1", count)
	}
}

func TestEnvironmentPassesBetweenDaemonAndRunner(t *testing.T) {
	t.Parallel()
	f := newClaimFixture(t)
	isShared := make(chan struct{})
	go func() {
		defer close(isShared)
		f.scheduler.AwaitEnvironmentsShared(f.Context())
	}()
	grant, err := f.scheduler.Claim(t.Context(), f.self, protocol.RunnerState{})
	if f.RequireNoError(err); !slices.Equal(grant.Update.Environments[environmentID], testEnvironment) {
		t.Fatalf("a new runner gets %v", grant.Update.Environments)
	}
	f.claim(f.self, 0, f.launch)
	daemontest.Receive(t, isShared, "the runner to hold the environment")

	f.restartScheduler()
	if grant = f.claim(f.self, 0); len(grant.Offers) > 0 || !slices.Equal(grant.Update.Lost, []protocol.EnvironmentID{environmentID}) {
		t.Fatalf("a new daemon answers %+v with the offers %v, expected only the lost environment", grant.Update, grant.Offers)
	}
	tasks := grant.Evaluation.ActiveTasks
	if first, second := f.scheduler.ProvideEnvironment(grant.Evaluation.Workload, tasks, testEnvironment), f.scheduler.ProvideEnvironment(grant.Evaluation.Workload, tasks, protocol.Environment{"B=2"}); first != 1 || second != 0 {
		t.Errorf("%d and then %d tasks got an environment, expected 1 and then 0", first, second)
	}
	f.requireOffers(f.claim(f.self, 0), 1)

	f.mutateTasks(record.TaskEnded{Task: f.launch.Task, TaskOutcome: record.TaskOutcome{State: protocol.TaskCanceled}})
	if grant = f.claim(f.self, 0); len(grant.Update.Unused) != 1 || len(f.scheduler.environments) > 0 || grant.Evaluation.NeedsRunner() {
		t.Errorf("after the task's end the update is %+v, and the daemon holds %d environments", grant.Update, len(f.scheduler.environments))
	}
}

func TestEnvironmentIsNotLostWhileTheEarlierRunnerMayReturnIt(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		connectRunner func(*claimFixture)
		expectedWait  protocol.Wait
	}{
		"the earlier runner returns it": {func(f *claimFixture) {
			evaluation := f.claim(f.self, 0).Evaluation
			f.requireAwaitingRunner()
			f.scheduler.ProvideEnvironment(evaluation.Workload, evaluation.ActiveTasks, testEnvironment)
			f.requireOffers(f.claim(f.self, 0), 1)
		}, protocol.WaitTurn},
		"a new runner replaces it": {func(f *claimFixture) {
			_, err := f.scheduler.Claim(f.newExpiredContext(), f.self, protocol.RunnerState{})
			f.RequireNoError(err)
		}, protocol.WaitResume},
	} {
		t.Run(name, func(t *testing.T) {
			f := newClaimFixture(t)
			f.scheduler = New(f.Context(), Config{Engine: f.Engine, Machine: idleMachine{}, Mode: protocol.Local, HasEarlierRunner: true})
			f.requireAwaitingRunner()
			test.connectRunner(f)
			evaluation, err := f.scheduler.AwaitEnvironmentsReturned(f.newExpiredContext())
			if f.RequireNoError(err); evaluation.GetWait(evaluation.ActiveTasks[0]).For != test.expectedWait {
				t.Errorf("the waits are %v, expected %s", evaluation.Waits, test.expectedWait)
			}
		})
	}
}

func (f *claimFixture) newExpiredContext() context.Context {
	ctx, cancel := context.WithTimeout(f.Context(), 0)
	f.Cleanup(cancel)
	return ctx
}

func (f *claimFixture) requireAwaitingRunner() {
	f.Helper()
	evaluation, err := f.scheduler.AwaitEnvironmentsReturned(f.newExpiredContext())
	if !errors.Is(err, protocol.Busy) || !evaluation.NeedsRunner() || evaluation.Waits[f.launch.Task].For != protocol.WaitRunner {
		f.Fatalf("the waits are %v with the error %v, expected %s and %s", evaluation.Waits, err, protocol.WaitRunner, protocol.Busy)
	}
}
