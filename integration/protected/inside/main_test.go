// Package inside has the tests that package protected runs as root in a test
// bed. They share one installation, run one at a time, and leave it as they found it.
package inside

import (
	"os"
	"testing"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/internal/inbed"
)

const (
	repository = "/home/dev/web"
	secretFile = "/etc/web-token"
	secret     = "only-for-the-worker"
	daemonUnit = "ace-web-authority.service"
	runnerUnit = "ace-web-runner.service"
)

var (
	inVM      = os.Getenv("BED_KIND") != "namespaces"
	installed *config.Installation
	// cell is where an attempt's worker runs when no other does.
	cell *config.Cell
)

// setUp is what an administrator and a developer would do. $limits has more flags.
const setUp = `
useradd --create-home dev
echo 'dev ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/dev
git config --system user.name dev
git config --system user.email dev@example.invalid
git init -q ` + repository + `
cd ` + repository + `
echo 'test -f out.txt' >review.sh
git add review.sh
git commit -qm first
chown -R dev: .
(umask 077; echo ` + secret + ` >` + secretFile + `)
ace-deploy init --project web --slots 2 --worker ` + inbed.WorkerPath + ` --review 'sh review.sh' --secret token=` + secretFile + ` $limits --apply
`

func TestMain(m *testing.M) { inbed.Main(m, install) }

func install() error {
	var limits string
	if inVM {
		limits = "--memory 128M --tasks 64 --disk 8M"
	}
	if err := inbed.Shell("limits='" + limits + "'" + setUp); err != nil {
		return err
	}
	deployment, err := config.Load()
	if err != nil {
		return err
	}
	if installed, err = deployment.Select(config.Selector{Project: "web"}); err != nil {
		return err
	}
	cell = &installed.Slots[0].Worker
	return os.Chdir(repository)
}

// needsVM is for what only a kernel of the bed's own enforces.
func needsVM(t *testing.T) { belongsHere(t, inVM) }

// notInVM is for what does not depend on the kernel, and is slow under emulation.
func notInVM(t *testing.T) { belongsHere(t, !inVM) }

func belongsHere(t *testing.T, here bool) {
	if !here {
		t.Skip("belongs to another kind of bed")
	}
}
