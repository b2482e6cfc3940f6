package handler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
)

const (
	// maxListedMatches bounds the ids that the refusal of an ambiguous name lists.
	maxListedMatches = 8
	// maxTasksPerName is how many of the newest tasks with one name are considered.
	maxTasksPerName = 256
	// minUntypedPrefixLength keeps a short word, such as a mistyped name, from selecting a task by its id.
	minUntypedPrefixLength = 4
)

// resolveName tries a whole id, then a task's name, then a prefix of an id.
func resolveName(c *call, request protocol.ResolveRequest) (response[protocol.Resolution], error) {
	findByName := func(name string) (*protocol.Resolution, error) { return c.findByName(name, request.AcceptsVariants) }
	for _, find := range []func(string) (*protocol.Resolution, error){c.findByID, findByName, c.findByPrefix} {
		resolution, err := find(request.Name)
		if err != nil {
			return refuse[protocol.Resolution](err)
		}
		if resolution != nil {
			return respond(c, *resolution)
		}
	}
	return refuse[protocol.Resolution](protocol.Errorf(protocol.Missing, "there is no attempt or task %.140q", request.Name).WithNext("ace-assign tasks and ace-assign status list them"))
}

func isValidID(text string) bool { return protocol.CheckID("", text) == nil }

func resolveTask(task *ledger.Task) *protocol.Resolution {
	return &protocol.Resolution{Task: task.ID, AttemptID: cmp.Or(task.GetLatestAttemptID(), task.Attempt), IsStarted: len(task.Attempts) > 0}
}

// findByID returns nil if no task or attempt has, or will have, exactly that id.
func (c *call) findByID(id string) (*protocol.Resolution, error) {
	if !isValidID(id) {
		return nil, nil
	}
	attemptID := protocol.AttemptID(id)
	if view, err := c.Engine.GetView(engine.NewInternalRequest(attemptID)); err == nil {
		return &protocol.Resolution{Task: view.Attempt.Task.ID, AttemptID: attemptID, IsStarted: true, IsAttempt: true}, nil
	} else if !errors.Is(err, protocol.Missing) {
		return nil, err
	}
	if task, err := c.Engine.GetTask(protocol.TaskID(id)); !errors.Is(err, protocol.Missing) {
		if err != nil {
			return nil, err
		}
		return resolveTask(task), nil
	}
	if !strings.HasPrefix(id, protocol.AttemptIDPrefix) {
		return nil, nil
	}
	evaluation, err := c.Scheduler.Evaluate()
	if err != nil {
		return nil, err
	}
	taskID := protocol.GetTaskID(attemptID)
	if index := slices.IndexFunc(evaluation.ActiveTasks, func(task *ledger.Task) bool { return task.Attempt == attemptID }); index >= 0 {
		taskID = evaluation.ActiveTasks[index].ID
	}
	task, err := c.Engine.GetTask(taskID)
	if errors.Is(err, protocol.Missing) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// The attempt may have started since the call of GetView.
	return &protocol.Resolution{Task: task.ID, AttemptID: attemptID, IsStarted: slices.Contains(task.Attempts, attemptID), IsAttempt: true}, nil
}

// findByName takes the newest task with that name, among the caller's own if there are any.
// The name is ambiguous if that task and another have not ended, or if several other people have used it.
func (c *call) findByName(name string, acceptsVariants bool) (*protocol.Resolution, error) {
	baseName, suffix, _ := strings.Cut(name, "/")
	number, _ := strconv.Atoi(suffix)
	if number < 1 {
		baseName = name
	}
	tasks, err := c.Engine.ListTasks(protocol.TaskListRequest{}, new(protocol.Sum([]byte(baseName))), maxTasksPerName)
	if number > 0 {
		tasks = slices.DeleteFunc(tasks, func(task *ledger.Task) bool { return task.GetVariantNumber() != number })
	}
	if err != nil || len(tasks) == 0 {
		return nil, err
	}
	caller := c.getPersonUID()
	if own := slices.DeleteFunc(slices.Clone(tasks), func(task *ledger.Task) bool { return task.Submitter != caller }); len(own) > 0 {
		tasks = own
	}
	isOpen := func(task *ledger.Task) bool { return !task.State.IsEnded() }
	isConflicting := func(task *ledger.Task) bool {
		return task == tasks[0] || !slices.Contains(tasks[0].Variants, task.ID) && (task.Submitter != tasks[0].Submitter || isOpen(task) && isOpen(tasks[0]))
	}
	var conflicts []string
	for _, task := range tasks {
		if isConflicting(task) {
			conflicts = append(conflicts, fmt.Sprintf("%s, %s, by %s", task.ID, task.State, c.getPerson(task.Submitter).Name))
		}
	}
	if len(conflicts) > 1 {
		return nil, newAmbiguityError(name, conflicts)
	}
	if number < 1 && len(tasks[0].Variants) > 0 {
		return c.resolveVariants(name, tasks[0].Variants, acceptsVariants)
	}
	return resolveTask(tasks[0]), nil
}

// resolveVariants returns the variant that was picked. Until there is one, the name of a --best-of is ambiguous.
func (c *call) resolveVariants(name string, ids []protocol.TaskID, acceptsVariants bool) (resolution *protocol.Resolution, err error) {
	var candidates []string
	for _, id := range ids {
		task, err := c.Engine.GetTask(id)
		if err != nil {
			return nil, err
		}
		view, err := c.Engine.GetView(engine.NewInternalRequest(task.GetLatestAttemptID()))
		if err != nil {
			return nil, err
		}
		isPicked := task.IsStarted && view.Attempt.IsAccepted()
		if resolution == nil || isPicked {
			resolution = resolveTask(task)
			resolution.Variants = ids
		}
		if isPicked {
			return resolution, nil
		}
		candidates = append(candidates, fmt.Sprintf("%s, %s", c.getTaskName(task), task.State))
	}
	if !acceptsVariants {
		return nil, protocol.Errorf(protocol.Conflict, "%.140q has %d variants, and none is picked", name, len(ids)).WithDetails(candidates).WithNext("name one of those")
	}
	return resolution, nil
}

// findByPrefix takes a prefix with or without protocol.AttemptIDPrefix or protocol.TaskIDPrefix.
func (c *call) findByPrefix(prefix string) (*protocol.Resolution, error) {
	suffix, isAttempt := strings.CutPrefix(prefix, protocol.AttemptIDPrefix)
	suffix, isTask := strings.CutPrefix(suffix, protocol.TaskIDPrefix)
	if !isValidID(suffix) || !isAttempt && !isTask && len(suffix) < minUntypedPrefixLength {
		return nil, nil
	}
	attempts, tasks, err := c.Engine.FindIDs(protocol.AttemptIDPrefix+suffix, protocol.TaskIDPrefix+suffix, maxListedMatches+1)
	if err != nil {
		return nil, err
	}
	var matches []string
	for _, id := range tasks {
		if isAttempt {
			matches = append(matches, string(id.GetFirstAttemptID()))
		} else {
			matches = append(matches, string(id))
		}
	}
	for _, id := range attempts {
		if !isTask && !slices.Contains(tasks, protocol.GetTaskID(id)) {
			matches = append(matches, string(id))
		}
	}
	switch len(matches) {
	case 0:
		return nil, nil
	case 1:
		return c.findByID(matches[0])
	}
	return nil, newAmbiguityError(prefix, matches)
}

func newAmbiguityError(name string, matches []string) error {
	return protocol.Errorf(protocol.Conflict, "%.140q is ambiguous", name).WithDetails(matches[:min(len(matches), maxListedMatches)]).WithNext("use the id of one of those")
}
