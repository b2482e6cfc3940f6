package inside

import (
	"net"
	"strconv"
	"syscall"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

const restartDaemon = "systemctl restart " + daemonUnit

const killDaemon = "systemctl kill --signal KILL --kill-who main " + daemonUnit

// requireRefusedStart restarts the daemon, which must refuse its host.
func requireRefusedStart(t *testing.T) {
	t.Helper()
	inbed.Run(t, restartDaemon).Exits(1)
	inbed.WaitUntil(t, "the daemon exits with 3", func() bool { return property(t, daemonUnit, "ExecMainStatus") == "3" })
}

func daemonPID(t *testing.T) int {
	return inbed.Decode[protocol.AuthorityInfo](t, inbed.Must(t, inbed.Assign+"authority status --json")).PID
}

func TestWorkerOutlivesARestartAndAKillOfTheDaemon(t *testing.T) {
	notInVM(t)
	job := inbed.StartJob(t, "pause; succeed").Paused()
	for _, command := range []string{restartDaemon, killDaemon} {
		before := daemonPID(t)
		inbed.Must(t, command)
		if daemonPID(t) == before {
			t.Fatalf("the daemon outlived %s", command)
		}
	}
	job.Resume().Succeeds()
	inbed.Equal(t, "the number of starts, for the worker and the review", count(recordsOf(t, job.Attempt()), "service_admitted"), 2)
	inbed.Must(t, "systemctl stop "+daemonUnit)
	inbed.Equal(t, "the result of stopping", property(t, daemonUnit, "Result"), "success")
	inbed.Equal(t, "what git finds wrong with the journal", inbed.Run(t, journalGit()+"fsck --strict").Exits(0).Output.String(), "")
	daemonPID(t)
}

func TestTaskGoesOnOnceTheDaemonCanStartAgain(t *testing.T) {
	notInVM(t)
	const dataDirectory, failedStartCount = "/var/lib/ace", 12
	job := inbed.StartJob(t, "pause; succeed").Paused()
	job.Kill()
	inbed.Undo(t, "chmod o-w "+dataDirectory+"; "+restartDaemon)
	inbed.Must(t, "chmod o+w "+dataDirectory+"; "+killDaemon)
	inbed.WaitUntil(t, "systemd has tried many starts", func() bool {
		restartCount, err := strconv.Atoi(property(t, daemonUnit, "NRestarts"))
		inbed.Check(t, err)
		return restartCount >= failedStartCount
	})
	inbed.Must(t, "chmod o-w "+dataDirectory)
	job.Resume()
	inbed.Must(t, inbed.Assign+"wait "+job.Attempt())
}

func TestDaemonThatFailsAtEveryStartIsReportedAndPreventsNoApply(t *testing.T) {
	notInVM(t)
	const dropIns = "/run/systemd/system/" + daemonUnit + ".d"
	const change = "ace-deploy apply --project web --env "
	inbed.Undo(t, "rm -r "+dropIns+"; systemctl daemon-reload; "+change+"''; "+restartDaemon)
	inbed.Must(t, "mkdir "+dropIns+`; printf '[Service]\nExecStartPre=/bin/false\n' >`+dropIns+"/fail.conf; systemctl daemon-reload")
	inbed.Run(t, restartDaemon).Exits(1)
	inbed.Run(t, inbed.Assign+"doctor").Exits(3, "^UNMET +web: daemon")
	inbed.Must(t, change+"COLOUR=blue")
}

func TestTaskGoesOnWithoutItsCommandAndAcrossAStopOfTheRunner(t *testing.T) {
	notInVM(t)
	job := inbed.StartJob(t, "pause; succeed").Paused()
	job.Kill()
	inbed.Undo(t, "systemctl start "+runnerUnit)
	inbed.Must(t, "systemctl stop "+runnerUnit)
	inbed.Equal(t, "the result of stopping", property(t, runnerUnit, "Result"), "success")
	inbed.Run(t, inbed.Assign+"doctor").Exits(3, "^UNMET +web: runner")
	job.Resume()
	awaitClosed(t, job.Attempt())
	inbed.Must(t, "systemctl start "+runnerUnit+"; "+inbed.Assign+"wait "+job.Attempt())

	// systemd replaces a runner that dies, and the runner a daemon that was stopped.
	inbed.Must(t, "systemctl kill --signal KILL "+runnerUnit+"; "+inbed.Assign+"authority stop")
	inbed.WaitUntil(t, "the daemon runs again", func() bool { return property(t, daemonUnit, "ActiveState") == "active" })
	slotWorks(t)
}

// A slot host that is denied while systemd creates the socket again would not reconnect.
func TestNewSocketHasThePeersGroupBeforeSystemdChangesIt(t *testing.T) {
	notInVM(t)
	path := installed.Authority.SocketPath + ".new"
	listener, err := net.Listen("unix", path)
	inbed.Check(t, err)
	defer listener.Close()
	inbed.Equal(t, "the group of a socket that root has bound", inbed.Must(t, "stat -c %G "+path), "ace-web-peers")
}

func TestWatchdogReplacesADaemonThatHangs(t *testing.T) {
	notInVM(t)
	inbed.Equal(t, "the unit's type", property(t, daemonUnit, "Type"), "notify")
	const dropIns = "/run/systemd/system/" + daemonUnit + ".d"
	inbed.Undo(t, "rm -r "+dropIns+"; systemctl daemon-reload; "+restartDaemon)
	inbed.Must(t, "mkdir "+dropIns+`; printf '[Service]\nWatchdogSec=6\n' >`+dropIns+"/short.conf; systemctl daemon-reload; "+restartDaemon)
	pid, first := property(t, daemonUnit, "MainPID"), property(t, daemonUnit, "WatchdogTimestampMonotonic")
	inbed.WaitUntil(t, "the daemon reports progress", func() bool { return property(t, daemonUnit, "WatchdogTimestampMonotonic") != first })
	inbed.Equal(t, "the pid of the daemon that makes progress", strconv.Itoa(daemonPID(t)), pid)

	inbed.Must(t, "systemctl kill --signal STOP --kill-who main "+daemonUnit)
	if strconv.Itoa(daemonPID(t)) == pid {
		t.Error("the stopped daemon answered")
	}
	inbed.Run(t, "journalctl --no-pager -o cat -u "+daemonUnit).Exits(0, "Watchdog timeout")
}

func TestDaemonAndRunnerUnitsScoreAtMostOne(t *testing.T) {
	notInVM(t)
	for _, unit := range []string{daemonUnit, runnerUnit} {
		score, err := strconv.ParseFloat(inbed.Run(t, "systemd-analyze security --no-pager "+unit).Says(`Overall exposure level for \S+ ([0-9.]+)`), 64)
		inbed.Check(t, err)
		if score > 1 {
			t.Errorf("systemd-analyze security gives %s %.1f", unit, score)
		}
	}
}

func TestDaemonsAccountCanStartOnlyItsOwnUnits(t *testing.T) {
	const other, mark = "bystander.service", "/run/bystander-ran"
	inbed.Undo(t, "rm -f /run/systemd/system/"+other+" "+mark)
	inbed.Must(t, `printf '[Service]\nType=oneshot\nExecStart=touch `+mark+`\n' >/run/systemd/system/`+other)
	authority := as(installed.Authority.Account)
	systemctl, transient := "systemctl --no-ask-password ", "systemd-run --no-ask-password "
	inbed.Must(t, authority+systemctl+"start "+cell.Slice.Name+"; "+authority+systemctl+"stop "+cell.Slice.Name)
	for _, command := range []string{
		authority + systemctl + "start " + other,
		authority + transient + "touch " + mark,
		authority + transient + "--unit " + cell.Service.Name + " touch " + mark,
		authority + systemctl + "set-property --runtime " + cell.Service.Name + " TasksMax=999",
		as(launcher()) + systemctl + "start " + cell.Slice.Name,
	} {
		if p := inbed.Run(t, command); p.Code() == 0 {
			p.Fail("was allowed")
		} else {
			p.Says("Access denied|authentication required|already exists|already loaded")
		}
	}
	inbed.Must(t, "test ! -e "+mark+"; systemctl start "+other+"; test -e "+mark)
}

func TestDaemonServesInTheForeground(t *testing.T) {
	notInVM(t)
	const socketUnit = "ace-web-authority.socket"
	const serve = "exec ace-assign authority serve --authority web"
	// It must not take the socket from under systemd, whether or not that has started a daemon yet.
	inbed.Must(t, "systemctl stop "+daemonUnit)
	inbed.Run(t, serve).Exits(3, "systemctl stop")
	daemonPID(t)

	inbed.Undo(t, "systemctl start "+socketUnit)
	inbed.Must(t, "systemctl stop "+socketUnit+" "+daemonUnit)
	daemon := inbed.Start(t, serve)
	daemon.Says(`"serving"`)
	t.Cleanup(func() { daemon.Signal(syscall.SIGTERM); daemon.Wait() })
	inbed.StartJob(t, "succeed").Succeeds()
	daemon.Signal(syscall.SIGTERM)
	daemon.Exits(0, `"stopping"`)
}

func TestSystemLogSaysWhyAPeerWasRefused(t *testing.T) {
	notInVM(t)
	inbed.Run(t, ids(supervisor())+"probe ask").Exits(1, "CapBnd")
	inbed.WaitUntil(t, "the log says why", func() bool {
		return inbed.Run(t, "journalctl --no-pager -o cat -u "+daemonUnit+" | grep 'refused a peer'").Said("CapBnd")
	})
}
