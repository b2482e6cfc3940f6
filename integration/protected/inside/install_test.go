package inside

import (
	"testing"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/internal/inbed"
)

func TestDoctorFindsAFreshInstallationSound(t *testing.T) {
	notInVM(t)
	inbed.Run(t, "ace-assign doctor").Exits(0, "met +slot web-2: loaded units", "met +web: runner")
}

func TestInitAgainChangesNothing(t *testing.T) {
	notInVM(t)
	state := func() string {
		return inbed.Must(t, `find /etc/ace /etc/systemd/system /etc/polkit-1 /etc/passwd /etc/group -type f -printf '%p %i %C@\n' | sort`) + property(t, daemonUnit+" "+runnerUnit, "InvocationID")
	}
	daemonPID(t)
	before := state()
	inbed.Run(t, "ace-deploy init --project web --slots 2 --worker /root/worker.sh --review 'sh review.sh' --apply").Exits(0, "Nothing to change")
	inbed.Run(t, "ace-deploy init --project web --slots 3").Exits(0, "ace-web-worker3", "only the plan")
	inbed.Equal(t, "the installation", state(), before)
}

func TestApplyRemovesTheSudoersRuleOfAnEarlierRelease(t *testing.T) {
	notInVM(t)
	const rule = "/etc/sudoers.d/ace-web"
	inbed.Must(t, "echo '# An administrator wrote this.' >"+rule)
	inbed.Run(t, "ace-deploy apply").Exits(0, "Nothing to change")
	inbed.Must(t, "echo '# Rendered by ace-deploy. Change it with ace-deploy init, not here.' >"+rule)
	inbed.Run(t, "ace-deploy apply; test ! -e "+rule).Exits(0, "^remove +"+rule)
}

func TestMappedAccountIsRefusedLocalMode(t *testing.T) {
	notInVM(t)
	inOwnRepository := func(account config.Account) *inbed.Process {
		dir := inbed.OpenDir(t)
		return inbed.Run(t, "cd "+dir+"; chown "+uid(account)+" .; HOME="+dir+" "+as(account)+"sh -ec 'git init -q; ace-assign authority stop'")
	}
	for _, account := range []config.Account{installed.Authority.Account, launcher(), reviewer(), supervisor(), cell.Account, installed.Slots[0].Review.Account} {
		inOwnRepository(account).Exits(3, "reserves uid "+uid(account))
	}
	inOwnRepository(config.Account{UID: unmappedUID, GID: unmappedUID, Groups: []uint32{unmappedUID}}).Exits(0, "no daemon is running")
}

func TestSettingsChangeOnlyBetweenAttempts(t *testing.T) {
	notInVM(t)
	const change = "ace-deploy init --project web --apply --env "
	job := inbed.StartJob(t, "pause; succeed").Paused()
	inbed.Run(t, change+"COLOUR=blue").Exits(3, cell.Slice.Name)
	job.Resume().Succeeds()
	inbed.Undo(t, change+"''")
	inbed.Must(t, change+"COLOUR=blue")
	inbed.StartJob(t, `echo "it is $COLOUR"`).RunsItsTask().Says("^it is blue$")
}
