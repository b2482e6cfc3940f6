package inside

import (
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// abortedAt requires that an attempt ended at a stage, that its worker never ran, and that the slot is free for another.
func abortedAt(t *testing.T, status *protocol.Status, stage protocol.Stage, proof protocol.Proof) {
	t.Helper()
	inbed.Equal(t, "the stage", status.WorkerScope.Stage, stage)
	inbed.Equal(t, "the proof", status.WorkerScope.Proof, proof)
	inbed.Equal(t, "the delivery", status.Delivery, protocol.DeliveryPending)
	inbed.Run(t, inbed.Assign+"evidence get worker.log --attempt "+string(status.AttemptID)).Exits(0).NeverSays(workerRuns)
	nothingRunsAs(t, cell.Account)
	slotWorks(t)
}

func TestSlotIsNeverAdmittedWhileItsAccountRunsOutside(t *testing.T) {
	outsider := stray(t)
	job := inbed.StartJobWith(t, "exec ace-assign run --mapping web-1", "true")
	status := job.Ends(1, protocol.Failed, protocol.LaunchFailed)
	job.Says(fmt.Sprintf("pid %d has the account of .* but runs outside it", outsider.Cmd.Process.Pid))
	outsider.Kill()
	abortedAt(t, status, protocol.StageReserved, protocol.ProofNeverBound)
}

// withoutSecret takes the worker's secret away, and returns what puts it back.
func withoutSecret(t *testing.T) (restore func()) {
	inbed.Check(t, os.Rename(secretFile, secretFile+".real"))
	restore = func() { _ = os.Rename(secretFile+".real", secretFile) }
	t.Cleanup(restore)
	return restore
}

func TestAdmittedServiceThatFailsToStartIsClosed(t *testing.T) {
	notInVM(t)
	restore := withoutSecret(t)
	status := inbed.StartJob(t, "true").Ends(1, protocol.Failed, protocol.LaunchFailed)
	restore()
	abortedAt(t, status, protocol.StageAdmitted, protocol.ProofCgroupEmpty)
}

func TestAdmittedServiceIsNotStartedAgainAfterACrash(t *testing.T) {
	notInVM(t)
	// systemd reads a secret from a socket too, so the start waits for as long as this test says nothing.
	restore := withoutSecret(t)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: secretFile})
	inbed.Check(t, err)
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	job := inbed.StartJob(t, "true")
	inbed.Check(t, listener.SetDeadline(time.Now().Add(inbed.Timeout)))
	starting, err := listener.Accept()
	inbed.Check(t, err)
	defer starting.Close()
	restore()

	inbed.Must(t, killDaemon)
	// The task goes on in a second attempt.
	job.RunsItsTask().Exits(1, "the daemon that was starting it has stopped", "queued again, without using a retry")
	status := statusOf(t, job.Attempt())
	inbed.Equal(t, "the first attempt's outcome", status.Outcome, protocol.Outcome{State: protocol.Failed, Cause: protocol.LaunchFailed})
	abortedAt(t, status, protocol.StageAdmitted, protocol.ProofCgroupEmpty)
}

// heldLauncher has come as far as sending an operation.
func heldLauncher(t *testing.T, operation string) inbed.Job {
	// The launcher's account cannot read the repository, so another launch must have brought the base.
	if !baseIsImported {
		slotWorks(t)
		baseIsImported = true
	}
	dir := prepared(t, string(protocol.NewID[protocol.AssignmentID]("held")), "true")
	job := inbed.Watch(inbed.Start(t, "cd /; exec "+as(launcher())+"probe launch-until "+operation+" "+dir+" "+head(t)))
	job.Says("^held$")
	return job
}

var baseIsImported bool

func TestUnreleasedWorkerNeverRuns(t *testing.T) {
	notInVM(t)
	stages := map[string]protocol.Stage{"release_child": protocol.StageBound}
	if !inVM {
		stages["observe_execution_scope"], stages["record_child"], stages["bind_child"] = protocol.StageNativeBound, protocol.StageNativeBound, protocol.StageChildRecorded
	}
	for operation, stage := range stages {
		t.Run("launcher dies before "+operation, func(t *testing.T) {
			job := heldLauncher(t, operation)
			job.Kill()
			status := inbed.Decode[protocol.Status](t, inbed.Must(t, inbed.Assign+"authority terminate --json "+job.Attempt()))
			inbed.Equal(t, "the state", status.State, protocol.Stopped)
			abortedAt(t, status, stage, protocol.ProofCgroupEmpty)
		})
	}
}

func TestOnlyTheOriginalLauncherReleases(t *testing.T) {
	notInVM(t)
	original := heldLauncher(t, "release_child")
	attempt := original.Attempt()
	release := fmt.Sprintf("probe release %s %d", attempt, statusOf(t, attempt).AuthorityGeneration)
	inbed.Run(t, as(launcher())+release).Exits(1, "^unauthorized: .*only the process that launched an attempt is its launcher")
	inbed.Run(t, as(supervisor())+release).Exits(1, "^unauthorized: ")

	_, err := fmt.Fprintln(original.Stdin)
	inbed.Check(t, err)
	original.Exits(0)
	awaitClosed(t, attempt)
	inbed.Run(t, inbed.Assign+"finish "+attempt+"; "+inbed.Assign+"evidence get worker.log --attempt "+attempt).Exits(0, workerRuns)
}

func TestProcessThatKeepsChangingItsPIDIsFoundOutsideTheSlot(t *testing.T) {
	notInVM(t)
	// As on a real host, a search has many other processes to read first.
	inbed.Start(t, "for _ in $(seq 300); do sleep 1000 & done; echo crowded; wait").Says("crowded")
	// Each process starts the next and exits, for as long as the directory exists.
	dir := inbed.OpenDir(t)
	hopper := inbed.Start(t, "exec "+as(cell.Account)+`sh -c 'echo here; sh -c "$0" "$0" &' 'if [ -d `+dir+` ]; then sh -c "$0" "$0" & fi'`)
	inbed.Undo(t, "rm -rf "+dir)
	hopper.Says("here")
	for range 20 {
		inbed.StartJobWith(t, "exec ace-assign run --mapping web-1", "true").Ends(1, protocol.Failed, protocol.LaunchFailed)
	}
	inbed.Check(t, os.Remove(dir))
	hopper.Wait()
	slotWorks(t)
}
