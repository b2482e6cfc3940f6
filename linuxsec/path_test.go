package linuxsec_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ace-authority/ace/linuxsec"
)

func TestPrivateDirIsNeitherALinkNorOpenToOthers(t *testing.T) {
	private := filepath.Join(t.TempDir(), "new", "private")
	check(t, linuxsec.MakePrivateDir(private))
	check(t, os.Symlink(private, private+".link"))
	if linuxsec.MakePrivateDir(private+".link") == nil {
		t.Error("a link was accepted")
	}
	check(t, os.Chmod(private, 0o710))
	if linuxsec.MakePrivateDir(private) == nil {
		t.Error("a directory that its group can enter was accepted")
	}
}
