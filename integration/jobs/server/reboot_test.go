package server

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/bed"
	"github.com/ace-authority/ace/integration/internal/bedsuite"
)

func TestTasksOfTwoMembersEndAcrossAnApplyAndAReboot(t *testing.T) {
	bed.Require(t, bed.VM612)
	t.Parallel()
	dir, disk := t.TempDir(), filepath.Join(t.TempDir(), "disk")
	bedsuite.Suite{Inside: "./integration/jobs/server/reboot/inside"}.Build(t, dir)
	if err := bed.NewDisk(t.Context(), bed.VM612, disk); err != nil {
		t.Fatal(err)
	}
	// Each script has a boot of its own, which ends with a power cut.
	for _, script := range []string{
		"install -m 755 bin/* /usr/local/bin/; inside.test -test.v -test.run BeforeTheReboot",
		"inside.test -test.v -test.run AfterTheReboot",
	} {
		if err := os.WriteFile(filepath.Join(dir, "run.sh"), []byte(script), 0o644); err != nil {
			t.Fatal(err)
		}
		var output bytes.Buffer
		if code, err := bed.RunOn(t.Context(), bed.VM612, disk, dir, &output); code != 0 || !strings.Contains(output.String(), "--- PASS") {
			t.Fatalf("%s: status %d, error %v:\n%s", script, code, err, &output)
		}
		t.Log(output.String())
	}
}
