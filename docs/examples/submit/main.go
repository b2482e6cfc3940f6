// Command submit queues a task in the current repository, and follows it until it ends or needs a person.
//
//	submit TASK_FILE REVIEW_COMMAND WORKER [ARGUMENT...]
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/submission"
	"github.com/ace-authority/ace/protocol"
)

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: submit TASK_FILE REVIEW_COMMAND WORKER [ARGUMENT...]")
	}
	spec := protocol.RunSpec{LocalCommands: protocol.LocalCommands{Reviews: os.Args[2:3], Worker: os.Args[3:]}}
	task, err := runTask(context.Background(), os.Args[1], spec)
	if err != nil {
		log.Fatal(err)
	}
	if task.State != protocol.TaskSucceeded {
		log.Fatalf("task %s is %s: %s", task.Name, task.State, task.Reason)
	}
	fmt.Printf("task %s succeeded with commit %s\n", task.Name, task.Head)
}

// runTask submits taskFile, and prints the output of its first attempt. The task continues if this process exits.
func runTask(ctx context.Context, taskFile string, spec protocol.RunSpec) (*protocol.Task, error) {
	c, err := client.OpenRepository(ctx, ".")
	if err != nil {
		return nil, err
	}
	defer c.Close()
	id, err := submission.SubmitFile(ctx, c, ".", taskFile, spec)
	if err != nil {
		return nil, err
	}
	task, err := c.AwaitTask(ctx, id, func(task *protocol.Task) bool { return len(task.Attempts) > 0 })
	if err != nil || len(task.Attempts) == 0 {
		return task, err
	}
	if err := c.Attempt(task.Attempts[0]).FollowOutput(ctx, protocol.WorkerScope, os.Stdout); err != nil {
		return nil, err
	}
	return c.AwaitTask(ctx, id, func(task *protocol.Task) bool {
		return task.State != protocol.TaskQueued && task.State != protocol.TaskRunning
	})
}
