package inside

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
)

// refusedWhile shows that the daemon launches nothing between spoil and mend, and passes the slot afterwards.
func refusedWhile(t *testing.T, spoil, mend, cause string) {
	t.Helper()
	t.Run("spoiled", func(t *testing.T) {
		daemonPID(t)
		inbed.Undo(t, mend)
		inbed.Must(t, spoil)
		job := inbed.StartJobWith(t, "exec ace-assign run --mapping web-1", "true")
		job.Exits(3, cause).NeverSays("att-")
		if !inVM {
			inbed.Run(t, "ace-assign doctor").Exits(3, cause)
		}
	})
	inbed.Run(t, dryRun).Exits(0, "passes its checks; free: true")
}

// refusedOnceChanged appends to a file. A program that is running cannot be written, so a copy takes its place.
func refusedOnceChanged(t *testing.T, path string) {
	t.Helper()
	refusedWhile(t, "mv "+path+" "+path+".real; cp -p "+path+".real "+path+"; echo '# changed' >>"+path, "mv "+path+".real "+path, path+".* has changed")
}

func TestChangedBootstrapIsRefused(t *testing.T) { refusedOnceChanged(t, cell.Bootstrap.Path) }

func TestChangedWrapperIsRefused(t *testing.T) { refusedOnceChanged(t, cell.Entry.Wrapper.Path) }

func TestChangedWorkerIsRefused(t *testing.T) {
	notInVM(t)
	refusedOnceChanged(t, "/etc/ace/workers/web/worker.sh")
}

func TestChangedUnitIsRefused(t *testing.T) { refusedOnceChanged(t, cell.Service.Fragment.Path) }

func TestNewDropInIsRefused(t *testing.T) {
	notInVM(t)
	// No pinned file changes, and this one's name is only a prefix of the unit's.
	const dir = "/run/systemd/system/ace-web-.service.d"
	refusedWhile(t, "mkdir "+dir+`; printf '[Service]\nBindPaths=/home\n' >`+dir+"/more.conf; systemctl daemon-reload",
		"rm -r "+dir+"; systemctl daemon-reload", "DropInPaths")
}

func TestWritableAncestorIsRefused(t *testing.T) {
	programs := filepath.Dir(filepath.Dir(cell.Bootstrap.Path))
	refusedWhile(t, "chmod o+w "+programs, "chmod o-w "+programs, programs+" .*writ")
	refusedWhile(t, "chmod g+w /etc/ace", "chmod g-w /etc/ace", "/etc/ace .*writ")
}

func TestDaemonRefusesAJournalBelowAWritableDirectory(t *testing.T) {
	const data = "/var/lib/ace"
	inbed.Undo(t, "chmod o-w "+data+"; "+restartDaemon)
	inbed.Must(t, "chmod o+w "+data)
	requireRefusedStart(t)
}

func TestPinnedDropInCannotOpenTheSlot(t *testing.T) {
	notInVM(t)
	dir := "/run/systemd/system/" + cell.Service.Name + ".d"
	const pin = "systemctl daemon-reload; ace-deploy init --apply"
	for setting, cause := range map[string]string{
		"BindPaths=/home/dev:/tmp/dev": `can write to \["/tmp/dev"\]`,
		"NoNewPrivileges=no":           "NoNewPrivileges is false",
	} {
		t.Run(setting, func(t *testing.T) {
			inbed.Undo(t, "rm -r "+dir+"; "+pin)
			inbed.Run(t, "mkdir "+dir+`; printf '[Service]\n`+setting+`\n' >`+dir+"/open.conf; "+pin)
			job := inbed.StartJobWith(t, "exec ace-assign run --mapping web-1", "true")
			job.Says(cause)
			job.NeverSays(workerRuns)
		})
	}
	slotWorks(t)
}

func TestWrapperThatChangesDuringALaunchNeverRuns(t *testing.T) {
	notInVM(t)
	held, wrapper := heldLauncher(t, "release_child"), cell.Entry.Wrapper.Path
	// In place, because the slot has this very file mounted.
	inbed.Undo(t, "cat "+wrapper+".real >"+wrapper+"; rm "+wrapper+".real")
	inbed.Must(t, "cp "+wrapper+" "+wrapper+".real; echo '# changed' >>"+wrapper)
	_, err := fmt.Fprintln(held.Stdin)
	inbed.Check(t, err)
	attempt := held.Attempt()
	awaitClosed(t, attempt)
	inbed.Run(t, inbed.Assign+"finish "+attempt+"; "+inbed.Assign+"evidence get worker.log --attempt "+attempt).Exits(0, "has changed since").NeverSays(workerRuns)
}
