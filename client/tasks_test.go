package client_test

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

func TestSubmitTasksSendsAnEnvironmentUnlessItIsNil(t *testing.T) {
	for _, expected := range []protocol.Environment{nil, {}, {"LATIN1=caf\xe9"}} {
		attempt, requests := startScriptedServer(t, replyWith(protocol.Empty{}))
		if err := attempt.Client.SubmitTasks(t.Context(), &protocol.Submission{}, expected); err != nil {
			t.Fatal(err)
		}
		var actual protocol.Environment
		for _, content := range (<-requests).contents[1:] {
			if err := protocol.DecodeDocument("environment", []byte(content), &actual); err != nil {
				t.Fatal(err)
			}
		}
		if !reflect.DeepEqual(actual, expected) {
			t.Errorf("the server received %#v, expected %#v", actual, expected)
		}
	}
}

func TestAwaitTaskPollsFromTheLastStateUntilTheTaskEnds(t *testing.T) {
	attempt, requests := startScriptedServer(t,
		replyWith(protocol.Task{State: protocol.TaskQueued, Generation: 3, WaitingFor: protocol.WaitSlot}),
		replyWith(protocol.Task{State: protocol.TaskFailed, Generation: 4}))
	task, err := attempt.Client.AwaitTask(t.Context(), "tsk-1", func(*protocol.Task) bool { return false })
	if err != nil || task.State != protocol.TaskFailed {
		t.Fatalf("got %+v and %v", task, err)
	}
	<-requests
	expected := protocol.TaskStatusRequest{TaskRef: protocol.TaskRef{Task: "tsk-1"}, Generation: 3, WaitingFor: protocol.WaitSlot}
	if actual := decodeBody[protocol.TaskStatusRequest](t, <-requests); actual != expected {
		t.Errorf("the second request is %+v, expected %+v", actual, expected)
	}
}

func TestAwaitQueueIdlePollsUntilTheQueueIsIdle(t *testing.T) {
	attempt, _ := startScriptedServer(t, replyWith(protocol.Queue{Running: 1}), replyWith(protocol.Queue{Queued: 2, IsIdle: true}))
	if queue, err := attempt.Client.AwaitQueueIdle(t.Context()); err != nil || queue.Queued != 2 {
		t.Errorf("got %+v and %v", queue, err)
	}
}

func TestListTasksKeepsItsFilterOnEveryPage(t *testing.T) {
	attempt, requests := startScriptedServer(t,
		replyWith(protocol.TaskPage{Items: []protocol.Task{{ID: "tsk-2"}}, Next: 9}), replyWith(protocol.TaskPage{Items: []protocol.Task{{ID: "tsk-1"}}}))
	tasks, err := client.Collect(attempt.Client.ListTasks(t.Context(), protocol.TaskListRequest{Active: true}))
	if err != nil || len(tasks) != 2 {
		t.Fatalf("got %+v and %v", tasks, err)
	}
	<-requests
	if request := decodeBody[protocol.TaskListRequest](t, <-requests); !request.Active || request.Cursor != 9 {
		t.Errorf("the second request is %+v", request)
	}
}

func TestReportActionTruncatesAnOversizedError(t *testing.T) {
	attempt, requests := startScriptedServer(t, replyWith(protocol.Empty{}))
	text := "\xff" + strings.Repeat("é", protocol.MaxNoteBytes)
	failure := &protocol.Error{Code: protocol.Conflict, Message: text, Next: text, Details: []string{"first", text}}
	if err := attempt.Client.ReportAction(t.Context(), protocol.ActionReport{Error: failure}); err != nil || failure.Message != text {
		t.Fatalf("got %v, and the caller's message has %d of %d bytes", err, len(failure.Message), len(text))
	}
	request := <-requests
	if details := request.contents[0]; !strings.HasPrefix(details, "first\n") || !utf8.ValidString(details) {
		t.Errorf("the details are %.40q", details)
	}
	if report := decodeBody[protocol.ActionReport](t, request); report.Error.Code != protocol.Conflict {
		t.Errorf("the code is %s", report.Error.Code)
	}
}
