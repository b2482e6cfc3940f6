// Package inside has the tests that package operate runs as root in a test bed. They share one installation, and run in order.
package inside

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
)

const (
	repository = "/srv/web"
	install    = "ace-deploy init --project web --slots 2 --worker " + inbed.WorkerPath + " --review 'test -f out.txt' --metrics-port 9472 --apply"
)

const setUp = `
git config --system user.name dev
git config --system user.email dev@example.invalid
git init -q ` + repository + `
git -C ` + repository + ` commit -q --allow-empty -m first
` + install

func TestMain(m *testing.M) {
	inbed.Main(m, func() error {
		if err := inbed.Shell(setUp); err != nil {
			return err
		}
		return os.Chdir(repository)
	})
}

// shown returns the block of commands in docs/operating.md that has the given text.
func shown(t *testing.T, text string) string {
	t.Helper()
	page, err := os.ReadFile("/bed/operating.md")
	inbed.Check(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[1], text) {
			return block[1]
		}
	}
	t.Fatalf("docs/operating.md does not show %s", text)
	return ""
}
