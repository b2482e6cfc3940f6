package inside

import (
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

func TestToolchainIsOnThePathAndReadOnly(t *testing.T) {
	job := inbed.StartJob(t, "command -v fetch; try change 'touch "+toolchain+"/new'; echo 'echo review finds $(command -v fetch)' >review.sh; succeed")
	job.Succeeds()
	job.Exits(0, "^"+toolchain+"/bin/fetch$", "Read-only file system\nchange: failed$", "^review finds "+toolchain+"/bin/fetch$")
}

func TestCacheStartsEveryAttemptAndNoneCanPoisonIt(t *testing.T) {
	const library, inFirstSlot = "~/packages/read-only/library", "exec ace-assign run --mapping web-1"
	poisoner := inbed.StartJobWith(t, inFirstSlot, `echo "worker finds $(cat `+library+`)"
		chmod -R u+w ~/packages; echo poison >`+library+`; echo poison >~/packages/new
		try source 'touch /run/ace/caches/0/new'
		echo 'echo "review finds $(cat `+library+`) $(ls ~/packages)"' >review.sh; succeed`)
	poisoner.Succeeds()
	poisoner.Exits(0, "^worker finds warm$", "Read-only file system\nsource: failed$", "^review finds warm read-only$")
	inbed.StartJobWith(t, inFirstSlot, `echo "next finds $(cat `+library+`) $(ls ~/packages)"`).RunsItsTask().Says("^next finds warm read-only$")

	inbed.Undo(t, "rm "+cache+"/later")
	inbed.Must(t, "echo warmer >"+cache+"/later")
	inbed.StartJob(t, "cat ~/later").RunsItsTask().Says("^warmer$")
}

func TestCacheThatOthersCanChangeOrThatDoesNotFitIsRefused(t *testing.T) {
	const file = cache + "/packages/odd"
	inbed.Undo(t, "rm -f "+file)
	for spoil, want := range map[string]string{"chown mallory": "not root's", "chmod 666": "mode 0666", "chmod 600": "mode 0600", "truncate -s 17M": "raise --disk"} {
		inbed.Run(t, "rm -f "+file+"; touch "+file+"; "+spoil+" "+file+"; ace-deploy init --project web --apply").Exits(3, want)
	}
	inbed.Must(t, "head -c 17M /dev/urandom >"+file+"; chmod 644 "+file)
	job := inbed.StartJob(t, "true")
	job.Ends(1, protocol.Failed, protocol.SetupFailed)
	job.Exits(1, "No space left on device").NeverSays("the worker runs")
}

func TestSetupRunsBeforeWorkerAndReviewAndItsFailureIsNoVerdict(t *testing.T) {
	t.Chdir(inbed.OpenDir(t))
	inbed.Must(t, `git init -q; echo 'fetch http://mirror.test/package >~/installed' >setup.sh; echo 'grep mirror ~/installed' >review.sh
		git add -A; git commit -qm first`)
	inbed.StartJob(t, "grep mirror ~/installed; succeed").Succeeds()
	if review := inbed.StartJob(t, "echo 'exit 9' >setup.sh; succeed").Ends(1, protocol.Failed, protocol.SetupFailed).Review; review.Verdict != "" {
		t.Errorf("the review gave the verdict %s", review.Verdict)
	}
}

func TestCellSeesOfTheInstallationOnlyWhatItRuns(t *testing.T) {
	const list = `echo "sees" $(find /etc/ace -type f -size +0 | sort)`
	job := inbed.StartJobWith(t, "exec ace-assign run --mapping web-2", list+"; echo '"+list+"' >review.sh; succeed")
	job.Succeeds()
	job.Exits(0, "^sees /etc/ace/execution-slots/web-2/worker.sh /etc/ace/workers/web/worker.sh$", "^sees /etc/ace/execution-slots/web-2/review.sh$")
}
