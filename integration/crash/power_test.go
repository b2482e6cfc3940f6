package crash

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/bed"
)

// cutter cuts the power once it has seen enough acknowledgements.
type cutter struct {
	seen bytes.Buffer
	cut  context.CancelFunc
}

func (c *cutter) Write(p []byte) (int, error) {
	if c.seen.Write(p); strings.Count(c.seen.String(), "\nack ") >= 24 {
		c.cut()
	}
	return len(p), nil
}

func TestAHardKillOfTheMachineUnderLoadLosesNothing(t *testing.T) {
	bed.Require(t, bed.VM612)
	t.Parallel()
	dir, disk := t.TempDir(), filepath.Join(t.TempDir(), "disk")
	inside.Build(t, dir)
	write := func(name, content string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := bed.NewDisk(t.Context(), bed.VM612, disk); err != nil {
		t.Fatal(err)
	}

	write("run.sh", "install -m 755 bin/* /usr/local/bin/; inside.test -test.v -test.run BeforeThePowerCut")
	powered, cut := context.WithCancel(t.Context())
	defer cut()
	before := &cutter{cut: cut}
	if code, err := bed.RunOn(powered, bed.VM612, disk, dir, before); !errors.Is(err, context.Canceled) {
		t.Fatalf("the machine ended by itself with %d, %v:\n%s", code, err, &before.seen)
	}

	acks := before.seen.String()
	write("acknowledged", acks[:strings.LastIndexByte(acks, '\n')+1])
	write("run.sh", "inside.test -test.v -test.run AfterThePowerCut")
	var after bytes.Buffer
	if code, err := bed.RunOn(t.Context(), bed.VM612, disk, dir, &after); code != 0 || !strings.Contains(after.String(), "--- PASS") {
		t.Errorf("after the next boot: status %d, error %v:\n%s", code, err, &after)
	}
}
