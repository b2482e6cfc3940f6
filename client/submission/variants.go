package submission

import (
	"fmt"
	"slices"

	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/protocol"
)

// newEntry gives task its id or, with --best-of, one for each variant.
func newEntry(task runspec.Task) *entry {
	e := &entry{Task: task, request: protocol.TaskRequest{ID: protocol.NewTaskID()}}
	if task.VariantCount > 1 {
		e.request.Variants = []protocol.TaskID{e.request.ID}
	}
	for range task.VariantCount - 1 {
		e.request.Variants = append(e.request.Variants, protocol.NewTaskID())
	}
	return e
}

// listTaskIDs returns the ids of the entry's variants, or else its own.
func (e *entry) listTaskIDs() []protocol.TaskID {
	if len(e.request.Variants) > 0 {
		return e.request.Variants
	}
	return []protocol.TaskID{e.request.ID}
}

// listRequests returns one request for each of listTaskIDs. Each variant has a step within the task's, so that they run at once.
func (e *entry) listRequests() []protocol.TaskRequest {
	requests := slices.Repeat([]protocol.TaskRequest{e.request}, len(e.listTaskIDs()))
	for i, id := range e.request.Variants {
		requests[i].ID, requests[i].Spec.Step = id, protocol.Step(fmt.Sprintf("%s.%02d", e.request.Spec.WithDefaults().Step, i+1))
	}
	return requests
}
