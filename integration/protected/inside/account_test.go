package inside

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/internal/inbed"
)

// asDev begins a command that runs as the repository's owner, an ordinary user.
const asDev = "env HOME=/home/dev setpriv --reuid dev --regid dev --init-groups "

// unprivileged are the flags of setpriv that the policy calls for.
const unprivileged = "--inh-caps=-all --bounding-set=-all --no-new-privs "

// ids begins a command that has an account's ids. More flags of setpriv may follow.
func ids(account config.Account) string {
	groups := strings.ReplaceAll(strings.Trim(fmt.Sprint(account.Groups), "[]"), " ", ",")
	return fmt.Sprintf("setpriv --reuid %d --regid %d --groups %s ", account.UID, account.GID, groups)
}

// as begins a command that passes the policy for an account.
func as(account config.Account) string { return ids(account) + unprivileged }

func launcher() config.Account   { return installed.Slots[0].Launcher }
func reviewer() config.Account   { return installed.Account(installed.Project.ReviewerUIDs[0]) }
func supervisor() config.Account { return installed.Account(installed.Project.SupervisorUIDs[0]) }

// processesOf reads /proc itself, so that it does not rest on the code under test.
func processesOf(t *testing.T, account config.Account) (found []string) {
	files, err := filepath.Glob("/proc/[0-9]*/status")
	inbed.Check(t, err)
	live := regexp.MustCompile(fmt.Sprintf(`(?s)\nState:\t[^Z].*\nUid:\t%d\t`, account.UID))
	for _, file := range files {
		if status, _ := os.ReadFile(file); live.Match(status) {
			found = append(found, filepath.Dir(file))
		}
	}
	return found
}

func nothingRunsAs(t *testing.T, account config.Account) {
	t.Helper()
	if found := processesOf(t, account); len(found) > 0 {
		t.Fatalf("uid %d still has the processes %v", account.UID, found)
	}
}

// stray starts a process that has the account of the first slot's worker, outside that slot.
func stray(t *testing.T) *inbed.Process {
	p := inbed.Start(t, "exec "+as(cell.Account)+"sh -c 'echo here; read -r _'")
	p.Says("here")
	return p
}

func property(t *testing.T, unit, name string) string {
	t.Helper()
	return inbed.Must(t, "systemctl show --value -p "+name+" "+unit)
}

func uid(account config.Account) string { return fmt.Sprint(account.UID) }
