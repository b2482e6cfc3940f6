package linuxsec_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ace-authority/ace/linuxsec"
)

func TestDetachedOrphanStaysInItsSubreapersLineage(t *testing.T) {
	cmd := child("adopt", `{ setsid sh -c 'echo $$; exec cat <&3 >/dev/null' & } | head -n 1`)
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	start(t, cmd)
	var orphan int
	_, err = fmt.Fscanf(stdout, "%d\norphaned\n", &orphan)
	check(t, err)

	lineage, err := linuxsec.ReadLineage(orphan)
	check(t, err)
	if chain := lineage.Chain; chain[0].PID != orphan || chain[1].PID != cmd.Process.Pid || chain[2].PID != os.Getpid() || lineage.Session != chain[0] {
		t.Errorf("got %+v, want %d, in a session of its own, below %d and %d", lineage, orphan, cmd.Process.Pid, os.Getpid())
	}
	if below, err := linuxsec.Descendants(os.Getpid()); err != nil || !slices.Contains(below, lineage.Chain[0]) {
		t.Errorf("the descendants %v lack the grandchild %d: %v", below, orphan, err)
	}
}

func TestProcessCannotChooseItsParentThroughItsName(t *testing.T) {
	name := filepath.Join(t.TempDir(), "x) S 1 1 1 (y")
	check(t, os.Symlink("/bin/sh", name))
	cmd := exec.Command(name)
	cmd.Args = []string{"sh", "-c", "echo started; read -r line"}
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	start(t, cmd)
	_, err = fmt.Fscanf(stdout, "started\n")
	check(t, err)
	if stat, err := linuxsec.ReadStat(cmd.Process.Pid); err != nil || stat.Parent != os.Getpid() {
		t.Errorf("got %+v, %v, want the parent %d", stat, err, os.Getpid())
	}
}

func TestPIDWithAnotherStartTimeIsNotAdopted(t *testing.T) {
	self, err := linuxsec.ReadStat(os.Getpid())
	check(t, err)
	if !linuxsec.IsAlive(self.Identity) {
		t.Error("this process is not alive")
	}
	if _, err := linuxsec.Adopt(linuxsec.Identity{PID: self.PID, StartedAt: self.StartedAt + "0"}); !errors.Is(err, linuxsec.ErrGone) {
		t.Errorf("got %v, want %v", err, linuxsec.ErrGone)
	}
}

func TestSealedScriptCannotBeChangedAndInheritsNoDescriptor(t *testing.T) {
	inherited, err := os.Create(filepath.Join(t.TempDir(), "inherited"))
	check(t, err)
	defer inherited.Close()
	cmd := child("exec", `(echo x >>"$0") 2>/dev/null || echo sealed; ls -l /proc/$$/fd/ 2>/dev/null | grep -c /inherited; exit 0`)
	cmd.ExtraFiles = []*os.File{inherited}
	if out, err := cmd.Output(); err != nil || string(out) != "sealed\n0\n" {
		t.Errorf("the script printed %q, %v", out, err)
	}
}
