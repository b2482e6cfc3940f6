package handler

import (
	"slices"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/protocol"
)

// readEnvironment returns nil if the upload has no further part.
func (c *call) readEnvironment() (protocol.Environment, error) {
	if c.wire.CountRemainingParts() == 0 {
		return nil, nil
	}
	if c.Info.Mode != protocol.Local {
		return nil, protocol.Invalid("in protected mode a task's environment is installed, not given").WithNext("leave the environment out")
	}
	data, err := c.readPart()
	if err != nil {
		return nil, err
	}
	environment := protocol.Environment{}
	if protocol.DecodeDocument("environment", data, &environment) != nil {
		return nil, protocol.Invalid("the environment is not a JSON list of strings") // The decoder's error could quote a value.
	}
	return environment, nil
}

// omitEnvironment returns the call's request with only its first part, since a record's input_sha256 must not derive from an environment.
func (c *call) omitEnvironment() engine.Request {
	request, header := c.request, *c.request.Request
	header.Parts, request.Request = header.Parts[:1], &header
	return request
}

// deriveEnvironmentID returns the id for the call's environment. An exact retry, which may reach another daemon, gives the same.
func (c *call) deriveEnvironmentID() protocol.EnvironmentID {
	return protocol.EnvironmentID("env-" + protocol.Sum([]byte(c.request.MutationID)).String()[:16])
}

func provideEnvironment(c *call, request protocol.ProvideEnvironmentRequest) (response[protocol.ProvidedEnvironment], error) {
	environment, err := c.readEnvironment()
	if err != nil {
		return refuse[protocol.ProvidedEnvironment](err)
	}
	// Only a runner names an ID. A person's environment must not replace one that the runner still holds.
	evaluate := c.awaitEnvironmentsReturned
	if request.ID != "" {
		evaluate = c.Scheduler.Evaluate
	}
	evaluation, err := evaluate()
	if err != nil {
		return refuse[protocol.ProvidedEnvironment](err)
	}
	isSelected := map[protocol.TaskID]bool{}
	for pending := []protocol.TaskID{request.Task}; len(pending) > 0; pending = pending[1:] {
		if task := evaluation.Tasks[pending[0]]; task != nil && !isSelected[task.ID] {
			isSelected[task.ID], pending = true, append(pending, task.After...)
		}
	}
	tasks := slices.DeleteFunc(slices.Clone(evaluation.ActiveTasks), func(task *ledger.Task) bool {
		return request.Task != "" && !isSelected[task.ID] || request.ID != "" && task.EnvironmentID != request.ID
	})
	count := c.Scheduler.ProvideEnvironment(evaluation.Workload, tasks, environment)
	if count > 0 && request.ID == "" {
		if err := c.awaitEnvironmentsShared(); err != nil {
			return refuse[protocol.ProvidedEnvironment](err)
		}
	}
	return respond(c, protocol.ProvidedEnvironment{TaskCount: count})
}

func (c *call) awaitEnvironmentsReturned() (*scheduler.Evaluation, error) {
	return c.Scheduler.AwaitEnvironmentsReturned(c.newWaitContext(protocol.PollTimeout))
}

// awaitEnvironmentsShared fails if the daemon is stopping, so that the caller gives its environment to the next one.
func (c *call) awaitEnvironmentsShared() error {
	c.Scheduler.AwaitEnvironmentsShared(c.newWaitContext(environmentShareTimeout))
	return c.wire.ServerContext().Err()
}

// provideToDependents gives environment to the tasks that wait for any of dependencies and have lost their own.
func (c *call) provideToDependents(dependencies []protocol.TaskID, environment protocol.Environment) error {
	evaluation, err := c.Scheduler.Evaluate()
	if err != nil {
		return err
	}
	dependents := map[protocol.TaskID][]*ledger.Task{}
	for _, task := range evaluation.ActiveTasks {
		for _, id := range task.After {
			dependents[id] = append(dependents[id], task)
		}
	}
	var tasks []*ledger.Task
	for pending := slices.Clone(dependencies); len(pending) > 0; pending = pending[1:] {
		for _, task := range dependents[pending[0]] {
			tasks, pending = append(tasks, task), append(pending, task.ID)
		}
		delete(dependents, pending[0])
	}
	c.Scheduler.ProvideEnvironment(evaluation.Workload, tasks, environment)
	return nil
}
