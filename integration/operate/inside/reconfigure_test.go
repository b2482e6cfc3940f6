package inside

import (
	"net"
	"syscall"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
)

const fingerprint = "cd /etc; find ace systemd/system polkit-1/rules.d tmpfiles.d -type f ! -name deploy-input.json | sort | xargs sha256sum"

func TestOnlyTheSlotsThatChangeMustBeIdle(t *testing.T) {
	first := inbed.StartJob(t, "pause; succeed").Paused()
	inbed.Run(t, "ace-deploy plan --project web --slots 3").Exits(0, "web-1: keep; in use", "web-2: keep$", "web-3: create$")
	second := inbed.StartJob(t, "pause; succeed").Paused()
	third := inbed.StartJob(t, "pause; succeed")
	third.Says("waiting for a free slot")
	inbed.Must(t, "ace-deploy apply --project web --slots 3")
	third.Paused()
	second.Resume().Succeeds()

	before := inbed.Must(t, fingerprint)
	inbed.Run(t, "ace-deploy apply --project web --slots 2").Exits(3, "web-3: remove; in use", "cannot change while it is in use")
	inbed.Run(t, "ace-deploy apply --project web --memory 2G").Exits(3, "web-1: replace; in use")
	inbed.Equal(t, "the files after two refusals", inbed.Must(t, fingerprint), before)
	third.Resume().Succeeds()

	// An empty slice is not enough.
	stray := inbed.Start(t, "exec setpriv --reuid ace-web-worker3 sh -c 'echo here; read -r _'")
	stray.Says("here")
	inbed.Run(t, "ace-deploy apply --project web --slots 2").Exits(3, "has the account ace-web-worker3")
	stray.Kill()
	inbed.Must(t, "ace-deploy apply --project web --slots 2")
	first.Resume().Succeeds()
	inbed.Run(t, inbed.Assign+"show "+third.Attempt()).Exits(0, "succeeded")
	inbed.Run(t, inbed.Assign+"status --json "+third.Attempt()).Exits(0, `"mapping_id":"web-3"`)
}

func TestDrainingLetsWorkAndItsReviewFinishBeforeTheWorkerChanges(t *testing.T) {
	job := inbed.StartJob(t, "pause; succeed").Paused()
	inbed.Must(t, "sed 's/the worker runs/the new worker runs/' "+inbed.WorkerPath+" >/root/new.sh")
	const change = "exec ace-deploy apply --project web --worker /root/new.sh --drain"
	abandoned := inbed.Start(t, change)
	abandoned.Says("waiting for ace-web-worker1")
	abandoned.Signal(syscall.SIGINT)
	abandoned.Exits(1, "nothing was changed")
	inbed.Run(t, inbed.Assign+"status").Exits(0, "^web-2 +free")

	apply := inbed.Start(t, change)
	apply.Says("waiting for ace-web-worker1")
	// The drain does not wait for this task, which starts afterwards.
	queued := inbed.StartJob(t, "true")
	queued.Says("drain")
	inbed.Run(t, inbed.Assign+"status").Exits(0, "^web-2 +draining")
	job.Resume().Succeeds()
	apply.Exits(0)
	queued.RunsItsTask().Says("the new worker runs")

	inbed.Must(t, "ace-deploy drain --project web")
	serves(t, "/readyz", "being drained")
	queued = inbed.StartJob(t, "true")
	serves(t, "/metrics", `^ace_tasks_waiting{waiting_for="drain"} 1$`)
	inbed.Run(t, "ace-deploy drain --project wbe --cancel").Exits(3, `no project "wbe"`)
	inbed.Must(t, "ace-deploy drain --project web --cancel")
	queued.RunsItsTask()
}

func TestAnApplyThatFailsLeavesTheOldDeploymentWorking(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:9473")
	inbed.Check(t, err)
	defer taken.Close()
	before := inbed.Must(t, fingerprint)
	inbed.Run(t, "ace-deploy apply --project web --slots 4 --review false --group users --notify true --metrics-port 9473").Exits(1, "the earlier deployment is back")
	inbed.Equal(t, "the files", inbed.Must(t, fingerprint), before)
	inbed.Must(t, inbed.Assign+"doctor; ! systemctl is-active ace-web-members.socket")
	serves(t, "/readyz", "^ok$")
	inbed.StartJob(t, "succeed").Succeeds()
	inbed.Must(t, "ace-deploy apply --project web --slots 4")
}
