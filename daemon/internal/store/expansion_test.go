package store

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

func TestOversizedPathsAndCommitsAreRefused(t *testing.T) {
	t.Parallel()
	f := newMergeFixture(t)
	// nest NAME_BYTES COUNT puts COUNT copies of $tree into a new one.
	const prelude = `tree=$(git rev-parse HEAD:d); echo Work >.git/message
		nest() { tree=$(seq -f "040000 tree $tree	%0$1g" "$2" | git mktree); }
	`
	for script, expected := range map[string]string{
		"nest 4097 1": "a path of more than",
		"nest 1000 100; nest 1000 100; nest 1000 100": "bytes together",
		"seq 200000 >.git/message":                    "shorten its message",
	} {
		head := f.runShell(prelude + script + `; head=$(git commit-tree -p HEAD -F .git/message $tree); git update-ref refs/work $head
			git bundle create -q .git/bundle refs/work ^HEAD 2>/dev/null; echo $head`)
		err := f.AdmitCandidate(t.Context(), f.base, protocol.Commit(head), func() (io.ReadCloser, error) { return os.Open(f.workTree + "/.git/bundle") }, Rules{})
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s gives %v, expected %q", script, err, expected)
		}
	}
}
