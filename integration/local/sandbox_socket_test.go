package local_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

func TestSandboxSocketGivesNoOperatorRoleAndKeepsItsDirectory(t *testing.T) {
	t.Parallel()
	box := sandbox.New(t)
	var first os.FileInfo
	for range 2 {
		box.Authority()
		directory, err := os.Open(filepath.Dir(box.Layout.SandboxSocket()))
		box.Check(err)
		// While the directory is open, a new one cannot have its inode number.
		t.Cleanup(func() { _ = directory.Close() })
		info, err := directory.Stat()
		if box.Check(err); first == nil {
			first = info
		}
		if !os.SameFile(first, info) || info.Mode().Perm() != 0o700 {
			t.Errorf("the directory has the mode %s and is the first one: %t", info.Mode(), os.SameFile(first, info))
		}
		if _, err := (&client.Client{Socket: box.Layout.SandboxSocket()}).GetAuthorityInfo(box.Context); !errors.Is(err, protocol.Unauthorized) {
			t.Errorf("authority_status on the sandboxes' socket gave %v, expected %s", err, protocol.Unauthorized)
		}
		box.Output("ace-assign", "journal", "verify")
		box.Output("ace-assign", "authority", "stop")
	}
}
