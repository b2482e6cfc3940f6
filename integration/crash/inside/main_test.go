// Package inside has the tests that package crash runs as root in a test bed, on an installation with a small disk of its own.
package inside

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
)

const (
	repository = "/srv/web"
	dataDir    = "/var/lib/ace"
)

// setUp does nothing on a machine that has booted before.
const setUp = `
test ! -e /etc/ace || exit 0
if [ "$BED_KIND" = namespaces ]; then
	mkdir ` + dataDir + `
	mount -t tmpfs -o size=48M,mode=755 data ` + dataDir + `
fi
git config --system user.name dev
git config --system user.email dev@example.invalid
git init -q ` + repository + `
cd ` + repository + `
git commit -q --allow-empty -m first
ace-deploy init --project web --slots 2 --worker ` + inbed.WorkerPath + ` --review 'test -f out.txt' --apply
`

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "flood" {
		flood(os.Args[1])
	}
	inbed.Main(m, func() error {
		if err := inbed.Shell(setUp); err != nil {
			return err
		}
		return os.Chdir(repository)
	})
}

func only(t *testing.T, inVM bool) {
	if (os.Getenv("BED_KIND") != "namespaces") != inVM {
		t.Skip("belongs to another kind of bed")
	}
}
