package workercopy_test

import (
	"errors"
	"os"
	"testing"

	"github.com/ace-authority/ace/client/internal/workercopy"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

func newCopy(task protocol.TaskID, content string) workercopy.Copy {
	return workercopy.Copy{Task: task, Content: []byte(content), SHA256: protocol.Sum([]byte(content))}
}

func TestEqualProgramsShareOneFile(t *testing.T) {
	local := config.Local{GitDir: t.TempDir()}
	err := workercopy.StoreAndSubmit(local, []workercopy.Copy{newCopy("tsk-a", "x"), newCopy("tsk-b", "y"), newCopy("tsk-c", "x")}, func() error {
		a, errA := os.Stat(local.Program("tsk-a"))
		b, errB := os.Stat(local.Program("tsk-b"))
		c, errC := os.Stat(local.Program("tsk-c"))
		if !os.SameFile(a, c) || os.SameFile(a, b) {
			t.Error("expected only tsk-a and tsk-c to be one file")
		}
		return errors.Join(errA, errB, errC)
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyARefusalRestoresTheEarlierFiles(t *testing.T) {
	for code, expected := range map[protocol.Code]string{protocol.Conflict: "old|", protocol.OutcomeUnknown: "new|new"} {
		local := config.Local{GitDir: t.TempDir()}
		if err := workercopy.StoreAndSubmit(local, []workercopy.Copy{newCopy("tsk-a", "old")}, func() error { return nil }); err != nil {
			t.Fatal(err)
		}
		err := workercopy.StoreAndSubmit(local, []workercopy.Copy{newCopy("tsk-b", "new"), newCopy("tsk-a", "new")}, func() error { return protocol.Errorf(code, "no") })
		a, _ := os.ReadFile(local.Program("tsk-a"))
		b, _ := os.ReadFile(local.Program("tsk-b"))
		if actual := string(a) + "|" + string(b); !errors.Is(err, code) || actual != expected {
			t.Errorf("after %s: got %q and %v, expected %q", code, actual, err, expected)
		}
	}
}
