package inside

import (
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// installApprovedProject installs a project that requires an approval, and has an inbox. Its check waits for a line
// on /tmp/resume if the candidate has a file called hold.
func installApprovedProject(t *testing.T) testProject {
	inbed.Must(t, `echo '{"schema": "ace.services/v1"}' >/root/services.json`)
	return installProject(t, "approved", `--approver-group leads --require-approval --forbid-self-approval --services /root/services.json `+
		`--review 'if [ -e hold ]; then mkfifo /tmp/resume; echo paused; read -r _ </tmp/resume; fi; sh tests/add.sh'`)
}

func TestRequiredApprovalFollowsTheChecksAndCannotReplaceThem(t *testing.T) {
	project := installApprovedProject(t)
	project.queueTask("good", "", fixAddition+"touch hold; succeed")
	project.startCommand(member, "logs --follow --review good").Says("^paused$")
	for _, person := range []string{lead, "exec "} {
		project.startCommand(person, "review approve good").Exits(5, "must pass its checks")
	}
	inbed.Must(t, `echo >"/proc/$(systemctl show --value --property MainPID ace-approved-review1.service)/root/tmp/resume"`)
	inbed.Equal(t, "the state of the checks", project.waitForState("good", protocol.TaskNeedsApproval).Checks.State, protocol.CheckStatePassed)
	project.startCommand(member, "review approve good").Exits(5, "is for the role approver")
	project.startCommand(lead, "review approve good").Exits(0)
	project.waitForState("good", protocol.TaskSucceeded)

	project.runTask("bad", "", "succeed").Ends(1, protocol.Failed, protocol.ReviewRejected)
	project.startCommand(lead, "review approve bad").Exits(5)
	project.waitForState("bad", protocol.TaskFailed)
}

func TestSubmitterCannotApproveTheirOwnTask(t *testing.T) {
	project := installApprovedProject(t)
	inbed.Must(t, "useradd --create-home --groups agents,leads bob; chown -R bob: .")
	project.submitter = beginCommandAs("bob")
	project.queueTask("own", "", fixAddition+"succeed")
	project.waitForState("own", protocol.TaskNeedsApproval)
	project.startCommand(project.submitter, "review approve own").Exits(5, "own task")
	project.startCommand(lead, "review approve own").Exits(0)
	project.waitForState("own", protocol.TaskSucceeded)
}

func TestShowNamesWhoApprovedRejectedAnsweredAndTerminated(t *testing.T) {
	project := installApprovedProject(t)
	accepted := project.runTask("accepted", "", "ace-assign ask 'May I?'; "+fixAddition+"succeed")
	accepted.Says("the worker asks: May I")
	project.startCommand(member, "answer accepted Yes").Exits(0)
	project.queueTask("refused", "", fixAddition+"succeed")
	for name, command := range map[string]string{"accepted": "approve", "refused": "reject"} {
		project.waitForState(name, protocol.TaskNeedsApproval)
		project.startCommand(lead, "review "+command+" "+name).Exits(0)
	}
	accepted.Succeeds()
	project.runTask("stopped", "", "pause").Paused()
	project.startCommand(member, "terminate stopped").Exits(0)

	project.startCommand(member, "show accepted").Exits(0, "^review +approved by lena$", "^answered +by alice$")
	project.startCommand(member, "show refused").Exits(0, "^review +rejected by lena$")
	project.startCommand(member, "show stopped").Exits(0, "^terminated +by alice$")
}
