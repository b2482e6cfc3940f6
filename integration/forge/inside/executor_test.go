package inside

import (
	"os"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
)

const assign = inbed.Assign

func TestWorkerGetsItsChangeMergedWithoutTheToken(t *testing.T) {
	job := inbed.StartJobWith(t, "exec "+assign+"run --deliver merge", `
try token 'cat /etc/keys/forge'
try executor 'ls /run/ace/executors/web'
echo "told: $(ace-assign ask 'Shall I go on?')"
succeed
ace-assign delivery --operation create --title 'From the slot'
try ready 'ace-assign delivery --operation ready'`)
	job.Says("the worker asks: Shall I go on")
	inbed.Run(t, assign+"status").Exits(0, "answer")
	inbed.Must(t, assign+"answer --attempt "+job.Attempt()+" Yes")
	status := job.Succeeds()
	job.Exits(0, "^token: failed", "^executor: failed", "^told: Yes", "pull request 1 is a draft", "^ready: failed", "merge succeeded")
	inbed.Must(t, `git fetch -q "http://zoe:$(cat /etc/keys/forge)@127.0.0.1:3000/zoe/web.git" main`)
	inbed.Equal(t, "what main merged", inbed.Must(t, "git rev-parse FETCH_HEAD^2"), string(status.Head))
	inbed.Run(t, assign+"show "+job.Attempt()).Exits(0, "worker +service_requested", "launcher +service_requested", "executor +service_completed", "supervisor +inbox_answered")
	inbed.Run(t, assign+"doctor").Exits(0, "met +web: directories")
}

func TestOnlyTheExecutorReadsTheTokenAndNothingOfItOutlivesIt(t *testing.T) {
	job := inbed.StartJobWith(t, "exec "+assign+"run --deliver manual", "succeed")
	job.Says("waiting for requests")
	attempt := " --attempt " + job.Attempt()
	request := inbed.Start(t, assign+"service request publish --set pace=stall"+attempt)
	var pids []string
	inbed.WaitUntil(t, "the script stalled", func() bool {
		text, _ := os.ReadFile("/srv/shelf/stalled")
		pids = strings.Fields(string(text))
		return len(pids) == 2
	})
	executor, leftover := pids[0], pids[1]
	copied := inbed.Must(t, `tr '\0' '\n' </proc/`+executor+`/environ | sed -n 's/^CREDENTIALS_DIRECTORY=//p'`) + "/forge"
	for _, role := range []string{"executor", "authority", "launcher", "reviewer", "supervisor", "worker1", "review1"} {
		as := "setpriv --reuid ace-web-" + role + " --regid ace-web-" + role + " --init-groups "
		// Even in the executor's own view of the file system.
		inbed.Equal(t, "whether the "+role+" reads the token", inbed.Run(t, "nsenter --mount --target "+executor+" "+as+"cat "+copied).Code() == 0, role == "executor")
		inbed.Equal(t, "whether the "+role+" reads its file", inbed.Run(t, as+"cat /etc/keys/forge").Code() == 0, false)
		inbed.Equal(t, "whether the "+role+" may connect", inbed.Run(t, as+"/usr/bin/test -w /run/ace/executors/web/socket").Code() == 0, role == "executor" || role == "authority")
	}

	inbed.Must(t, "systemctl kill --signal KILL ace-web-authority.service; kill -KILL "+executor)
	request.Exits(6, "is uncertain")
	inbed.Run(t, assign+"finish"+attempt).Exits(5, "is uncertain")
	inbed.Run(t, assign+"service settle"+attempt).Exits(0, "failed-settled")
	inbed.Run(t, "grep -s State /proc/"+leftover+"/status | grep -v zombie").Exits(1)

	inbed.Run(t, assign+"service request publish --set pace=go"+attempt).Exits(0, "publish succeeded")
	inbed.Run(t, assign+"evidence get log-1.txt"+attempt).Exits(0, `^ace-web-executor has \*+$`)
	inbed.Must(t, assign+"finish"+attempt)
	inbed.Equal(t, "what was published", inbed.Must(t, "cat /srv/shelf/"+string(job.Succeeds().Head)), job.Attempt())
}

func TestMisplacedReceiverKeepsTheDaemonFromServing(t *testing.T) {
	const socket = "/run/ace/executors/web/socket"
	inbed.Must(t, assign+"status")
	for _, c := range []struct{ spoil, mend, complaint string }{
		{"chmod o+w " + socket, "chmod o-w " + socket, "no permission for others"},
		{"chgrp root " + socket, "chgrp ace-web-executor " + socket, "must be a socket of"},
		{"chmod 750 /var/lib/ace/web/staging", "chmod 700 /var/lib/ace/web/staging", "with mode 0700"},
		{"echo 'a+ /run/ace/executors - - - - user:ace-web-executor:r--' | systemd-tmpfiles --create -",
			"echo 'a+ /run/ace/executors - - - - user:ace-web-executor:r-x' | systemd-tmpfiles --create -", "may not search /run/ace/executors,"},
	} {
		inbed.Must(t, c.spoil)
		inbed.Run(t, "systemctl restart ace-web-authority.service").Exits(1)
		inbed.Run(t, assign+"doctor").Exits(3, c.complaint)
		inbed.Must(t, c.mend+"; systemctl restart ace-web-authority.service")
	}
}

func TestInstallerRefusesWhatOthersCouldReadOrChange(t *testing.T) {
	const apply = "ace-deploy init --project web --apply "
	inbed.Run(t, apply+"--secret leak=/etc/keys/forge").Exits(3, "is also the workers' --secret leak")
	inbed.Run(t, "chmod 640 /etc/keys/forge; chmod g+w /usr/local/bin/publish; "+apply).Exits(3, "needs mode 600", "publish is writable by other accounts")
	inbed.Run(t, "chmod 600 /etc/keys/forge; chmod g-w /usr/local/bin/publish; "+apply).Exits(0, "Nothing to change")
}

func TestServicesCanBeRemovedAndAddedAgain(t *testing.T) {
	inbed.Must(t, "ace-deploy init --project web --services '' --apply; test ! -e /run/ace/executors/web/socket")
	inbed.StartJobWith(t, "exec "+assign+"run --deliver pr", "succeed").Exits(3, "installed without services")
	inbed.Must(t, "ace-deploy init --project web --services /root/services.json --apply")
	job := inbed.StartJobWith(t, "exec "+assign+"run --deliver pr", "succeed")
	job.Succeeds()
	job.Says("ready succeeded")
}

func TestMovedBaseIsFetchedAndPullRequestUpdated(t *testing.T) {
	const remote = `"http://zoe:$(cat /etc/keys/forge)@127.0.0.1:3000/zoe/web.git"`
	job := inbed.StartJobWith(t, "exec "+assign+"run --deliver merge", "pause; succeed").Paused()
	// The commit is made in another clone, so only the executor can bring it to the authority. It removes an earlier test's out.txt, which would conflict.
	base := inbed.Must(t, `cd "$(mktemp -d)"; git clone -q `+remote+` .; rm -f out.txt; touch colleague.txt; git add -A; git commit -qm 'Move main'; git push -q origin main; git rev-parse HEAD`)
	status := job.Resume().Succeeds()
	job.Exits(0, "merge succeeded")
	inbed.Run(t, assign+"service status --attempt "+job.Attempt()).Exits(0, "forge:fetch .*succeeded", "update .*succeeded")
	inbed.Must(t, "git fetch -q "+remote+" main")
	inbed.Equal(t, "the first parent of main", inbed.Must(t, "git rev-parse FETCH_HEAD^1"), base)
	inbed.Must(t, "git merge-base --is-ancestor "+base+" FETCH_HEAD^2 && git merge-base --is-ancestor "+string(status.Head)+" FETCH_HEAD^2")
}
