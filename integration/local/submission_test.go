package local_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/submission"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

func TestProgramSubmitsAFileFromOutsideTheRepository(t *testing.T) {
	box := sandbox.New(t)
	for _, variable := range box.Env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	box.Shell(`printf '#!/bin/sh\nexec ./worker.sh uncommitted\n' >new.sh; chmod +x new.sh`)
	var spec protocol.RunSpec
	if _, err := submission.SubmitFile(box.Context, box.Client, box.Repo, "task.md", spec); !errors.Is(err, protocol.InvalidInput) {
		t.Errorf("without a worker the error is %v, expected %s", err, protocol.InvalidInput)
	}
	spec.Worker, spec.Reviews = []string{"./new.sh"}, []string{"grep -qx uncommitted hello.txt"}
	id, err := submission.SubmitFile(box.Context, box.Client, box.Repo, "task.md", spec)
	box.Check(err)
	task, err := box.Client.AwaitTask(box.Context, id, func(task *protocol.Task) bool { return task.State.IsEnded() })
	box.Check(err)
	if task.Name != "task" || task.State != protocol.TaskSucceeded {
		t.Errorf("the task is %+v, expected one named task that succeeded", task)
	}
}
