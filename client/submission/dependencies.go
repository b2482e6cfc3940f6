package submission

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/memo"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/protocol"
)

// getName returns the name by which other tasks refer to e, or its assignment's id if it has no definition here.
func (e *entry) getName() string {
	switch {
	case e.Input != nil:
		return prepare.GetTaskName(e.Input.Task)
	case e.prepared != nil:
		return e.prepared.Definition.TaskName
	}
	return string(e.Assignment)
}

// resolveDependencies sets each request's After. A name is that of a task file in the batch, or else of an earlier task.
func (b *batch) resolveDependencies(ctx context.Context) error {
	indexesByName := map[string][]int{}
	for i, e := range b.entries {
		if e.Input != nil {
			indexesByName[e.getName()] = append(indexesByName[e.getName()], i)
		}
	}
	var earlierTasks memo.Map[string, []protocol.TaskID]
	edges := map[int][]int{}
	for i, e := range b.entries {
		for _, name := range e.After {
			var ids []protocol.TaskID
			var err error
			switch indexes := indexesByName[name]; len(indexes) {
			case 0:
				ids, err = earlierTasks.Get(name, func() ([]protocol.TaskID, error) { return b.findEarlierTask(ctx, e, name) })
			case 1:
				ids, edges[i] = b.entries[indexes[0]].listTaskIDs(), append(edges[i], indexes[0])
			default:
				err = protocol.Invalid("task %s is after %q, which is ambiguous: it names both %s and %s", e.getName(), name, b.entries[indexes[0]].Input.Task, b.entries[indexes[1]].Input.Task).
					WithNext("rename one of the files")
			}
			if err != nil {
				return err
			}
			for _, id := range ids {
				if !slices.Contains(e.request.After, id) {
					e.request.After = append(e.request.After, id)
				}
			}
		}
	}
	var cycle []string
	for _, index := range protocol.FindCycle(edges) {
		cycle = append(cycle, b.entries[index].getName())
	}
	switch len(cycle) {
	case 0:
		return nil
	case 2:
		return protocol.Invalid("the dependencies form a cycle: task %s is after itself", cycle[0]).
			WithNext("--after applies to every task of the command, so use after in the others' front matter; name an earlier task of the same name by its id")
	}
	return protocol.Invalid("the dependencies form a cycle: %s", strings.Join(cycle, " after ")).WithNext("remove one of them")
}

// findEarlierTask asks the authority for the task that dependent names, or for all of its variants.
func (b *batch) findEarlierTask(ctx context.Context, dependent *entry, name string) ([]protocol.TaskID, error) {
	resolution, err := b.resolveDependencyName(ctx, name)
	switch {
	case errors.Is(err, protocol.Missing):
		next := "give a task file's name without its directory and extension, or an id that ace-assign tasks lists"
		if stem := prepare.GetTaskName(name); slices.ContainsFunc(b.entries, func(e *entry) bool { return e.getName() == stem }) {
			next = "write " + stem + ", without the directory and the extension"
		}
		return nil, protocol.Invalid("task %s is after %.140q, but no task has that name", dependent.getName(), name).WithNext("%s", next)
	case errors.Is(err, protocol.InvalidInput), errors.Is(err, protocol.Conflict):
		refusal := protocol.AsError(err, protocol.InvalidInput)
		return nil, protocol.Invalid("task %s is after %.140q: %s", dependent.getName(), name, refusal.Message).WithDetails(refusal.Details).WithNext("%s", refusal.Next)
	case err == nil && resolution.Task == "":
		return nil, protocol.Invalid("task %s is after %s, an attempt that belongs to no task", dependent.getName(), resolution.AttemptID).
			WithNext("get its commit with ace-assign candidate fetch, and give that as --base")
	}
	return resolution.ListTaskIDs(), err
}

// resolveDependencyName is ResolveName, except that a prefix of an id must include the id's type. Otherwise a mistyped
// name could select an unrelated task.
func (b *batch) resolveDependencyName(ctx context.Context, name string) (protocol.Resolution, error) {
	resolution, err := b.getReader().ResolveNameOrVariants(ctx, name)
	isUntypedPrefix := strings.HasPrefix(string(resolution.Task), protocol.TaskIDPrefix+name) || strings.HasPrefix(string(resolution.AttemptID), protocol.AttemptIDPrefix+name)
	if err != nil || !isUntypedPrefix || resolution.Task == "" {
		return resolution, err
	}
	task, err := b.getReader().GetTask(ctx, resolution.Task)
	if err == nil && task.Name != name {
		err = protocol.Errorf(protocol.Missing, "no task has the name %.140q", name)
	}
	return resolution, err
}
