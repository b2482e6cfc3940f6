package inside

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

func TestWholeJobSucceedsWithEachStepUnderItsOwnAccount(t *testing.T) {
	login := ""
	if inVM {
		// As a login would. In the other bed the host's has been set already.
		login = "printf %s $(id -u dev) >/proc/self/loginuid; "
	}
	job := inbed.StartJobWith(t, login+"exec "+asDev+"sudo "+inbed.Assign+"run", `echo "uid $(id -u)"; succeed`)
	status := job.Succeeds()
	job.Says(fmt.Sprintf("^uid %d$", cell.Account.UID))
	inbed.Equal(t, "the worker's proof", status.WorkerScope.Proof, protocol.ProofCgroupEmpty)
	inbed.Equal(t, "the review's proof", status.ReviewScope.Proof, protocol.ProofCgroupEmpty)
	nothingRunsAs(t, cell.Account)

	attempt := job.Attempt()
	records := recordsOf(t, attempt)
	checkActors(t, records)
	for _, record := range records {
		if inVM && record.Operation == "submit_tasks" && (record.Actor.LoginUID == nil || fmt.Sprint(*record.Actor.LoginUID) != inbed.Must(t, "id -u dev")) {
			t.Errorf("the submission does not name the person behind sudo: %+v", record.Actor)
		}
	}
	inbed.Equal(t, "the artifact", inbed.Must(t, inbed.Assign+"evidence get report.txt --attempt "+attempt), "a report")
	inbed.Must(t, inbed.Assign+"candidate fetch "+attempt)
	inbed.Equal(t, "the candidate's file", inbed.Must(t, asDev+"git show ace/"+attempt+":out.txt"), attempt)
	inbed.Equal(t, "what others own in the repository", inbed.Must(t, "find . ! -user dev"), "")
}

func TestFailingReviewRejectsTheCandidate(t *testing.T) {
	notInVM(t)
	job := inbed.StartJob(t, "echo 'echo not good enough; exit 7' >review.sh; succeed")
	inbed.Equal(t, "the review's exit status", job.Ends(1, protocol.Failed, protocol.ReviewRejected).ReviewScope.Exit.Code, 7)
	inbed.Equal(t, "the review's log", inbed.Must(t, inbed.Assign+"evidence get review.log --attempt "+job.Attempt()), "not good enough")
}

func TestFailedResultFailsTheAttemptWithoutAReview(t *testing.T) {
	notInVM(t)
	if status := inbed.StartJob(t, "ace-assign submit --verdict failed --check work=failed").Ends(1, protocol.Failed, protocol.ResultFailed); status.Review != nil {
		t.Errorf("it was reviewed: %+v", status.Review)
	}
}

func TestTimeoutStopsTheWorker(t *testing.T) {
	notInVM(t)
	// A busy machine may use up a short timeout before there is a worker to stop.
	for seconds := 2; ; seconds *= 2 {
		job := inbed.StartJobWith(t, fmt.Sprintf("exec %srun --timeout %ds", inbed.Assign, seconds), "pause")
		if job.Wait().Said("paused") || seconds > 30 {
			job.Paused().Ends(1, protocol.Stopped, protocol.TimedOut)
			break
		}
	}
	nothingRunsAs(t, cell.Account)
}

func TestInterruptStopsTheWorker(t *testing.T) {
	notInVM(t)
	job := inbed.StartJob(t, "pause").Paused()
	job.Signal(syscall.SIGINT)
	job.Ends(130, protocol.Stopped, protocol.Interrupted)
	nothingRunsAs(t, cell.Account)
}

func TestPersonReviewsWhileTheSlotServesOthers(t *testing.T) {
	notInVM(t)
	const manual = "ace-assign --project manual "
	inbed.Must(t, "ace-deploy init --project manual --slots 1 --worker /root/worker.sh --apply")
	first := inbed.StartJobWith(t, "exec "+manual+"run", "succeed")
	first.Says("waiting for a review")
	second := inbed.StartJobWith(t, "exec "+manual+"run", "succeed")
	second.Says("waiting for a review")

	inbed.Run(t, asDev+manual+"review approve "+first.Attempt()).Exits(5, "has no role in project manual")
	inbed.Must(t, asDev+"sudo "+manual+"review approve "+first.Attempt())
	first.Succeeds()
	inbed.Must(t, manual+"review reject --note 'not this way' "+second.Attempt())
	second.Ends(1, protocol.Failed, protocol.ReviewRejected)
}

func TestRunsWaitForAFreeSlot(t *testing.T) {
	notInVM(t)
	first, second := inbed.StartJob(t, "pause; succeed").Paused(), inbed.StartJob(t, "pause; succeed").Paused()
	waiting := []inbed.Job{inbed.StartJob(t, "succeed"), inbed.StartJob(t, "succeed"), inbed.StartJob(t, "succeed")}
	for _, job := range waiting {
		job.Says("waiting for a free slot")
	}
	inbed.Equal(t, "the slot of the second", second.Resume().Succeeds().Mapping, "web-2")
	for _, job := range waiting {
		inbed.Equal(t, "the slot of one that waited", job.Succeeds().Mapping, "web-2")
	}
	first.Resume().Succeeds()
}
