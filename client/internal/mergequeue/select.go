package mergequeue

import (
	"context"
	"slices"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/gitmerge"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// Selection is what a merge command is about.
type Selection struct {
	Target protocol.MergeTarget
	// Tasks are to be queued, dependencies first.
	Tasks []protocol.Task
	// Skipped are accepted tasks that merge --all leaves out, each with that as its Reason.
	Skipped []protocol.Task

	client *client.Client
	branch *branch
	head   protocol.Commit
}

// NewSelection returns an empty selection for the branch name of repo or, if that is empty, for the current one.
func NewSelection(ctx context.Context, c *client.Client, repo git.Git, name string) (s *Selection, err error) {
	s = &Selection{client: c, branch: &branch{repo: repo, name: name}}
	if s.branch.gitDir, err = repo.CommonDir(ctx); err != nil {
		return nil, err
	}
	if name == "" {
		if s.branch.name = repo.GetBranch(ctx); s.branch.name == "" {
			return nil, protocol.Invalid("HEAD is on no branch").WithNext("check one out, or name it with --into")
		}
	} else if !repo.HasBranch(ctx, name) {
		return nil, protocol.Invalid("there is no branch %q", name).WithNext("give --into the name of a local branch")
	}
	s.Target = protocol.MergeTarget{Branch: s.branch.name, Repository: s.branch.gitDir}
	s.head, err = s.branch.readHead(ctx)
	return s, err
}

// AddNamed adds the tasks that names stand for, with their unmerged dependencies. It refuses one that has not succeeded.
func (s *Selection) AddNamed(ctx context.Context, names []string) error {
	var tasks []protocol.Task
	for _, name := range names {
		resolution, err := listing.ResolveName(ctx, s.client, name)
		if err != nil {
			return err
		}
		if resolution.Task == "" {
			return protocol.Errorf(protocol.Missing, "attempt %s belongs to no task", resolution.AttemptID).WithNext("get it with ace-assign candidate fetch, and merge it with git")
		}
		task, err := s.client.GetTask(ctx, resolution.Task)
		switch {
		case err != nil:
			return err
		case task.Cause == protocol.AwaitingPick:
			return protocol.Errorf(protocol.Conflict, "%s", statustext.ExplainTask(task)).WithNext("ace-assign pick %s", task.ID)
		case !task.State.HasSucceeded():
			return protocol.Errorf(protocol.Conflict, "%s", statustext.ExplainTask(task)).WithNext("only a task that has succeeded can be merged")
		case resolution.AttemptID != task.GetLatestAttemptID():
			return protocol.Errorf(protocol.Conflict, "attempt %s is not the latest of task %s", resolution.AttemptID, task.Name).WithNext("name the task, to merge its accepted candidate")
		}
		tasks = append(tasks, *task)
	}
	return s.addWithDependencies(ctx, tasks)
}

// AddAll adds every task that has succeeded and is not merged, except those that isExcluded names. It skips one
// whose base the branch lacks, since merging that would bring commits which are not the task's.
func (s *Selection) AddAll(ctx context.Context) error {
	tasks, _, err := listing.ListTasks(ctx, s.client, listing.TaskFilter{States: []protocol.TaskState{protocol.TaskSucceeded}})
	if err != nil {
		return err
	}
	if err := s.addWithDependencies(ctx, slices.DeleteFunc(tasks, func(task protocol.Task) bool { return isExcluded(&task) })); err != nil {
		return err
	}
	var commits []protocol.Commit
	for _, task := range s.Tasks {
		commits = append(commits, task.Origin, task.Head)
	}
	isAncestor, err := gitmerge.FindAncestors(ctx, s.branch.getObjectReader(), s.head, commits)
	if err != nil {
		return err
	}
	// omittedNames has the name of each task that is left out.
	omittedNames := map[protocol.TaskID]string{}
	s.Tasks = slices.DeleteFunc(s.Tasks, func(task protocol.Task) bool {
		switch index := slices.IndexFunc(task.After, func(id protocol.TaskID) bool { return omittedNames[id] != "" }); {
		case isAncestor[task.Head]:
			return false
		case isExcluded(&task):
			omittedNames[task.ID] = task.Name
			return true
		case index >= 0:
			task.Reason = "skipped with its dependency " + omittedNames[task.After[index]] + "; name it to merge both"
		case !isAncestor[task.Origin]:
			task.Reason = "skipped, since " + s.branch.name + " lacks its base " + task.Origin.Short() + "; name it to merge that too, or retry it with --base"
		default:
			return false
		}
		if omittedNames[task.ID] = task.Name; task.State == protocol.TaskSucceeded {
			s.Skipped = append(s.Skipped, task)
		}
		return true
	})
	return nil
}

// isExcluded reports whether merge --all leaves the task out: it has another way into a branch, or a person has terminated it.
func isExcluded(task *protocol.Task) bool {
	return task.Goal == protocol.GoalPull || task.Goal == protocol.GoalManual || task.Merge != nil && (task.Merge.IsForge || task.Merge.Cause == protocol.Terminated)
}

func (s *Selection) addWithDependencies(ctx context.Context, tasks []protocol.Task) error {
	isAdded := map[protocol.TaskID]bool{}
	for _, task := range tasks {
		if !isAdded[task.ID] {
			isAdded[task.ID], s.Tasks = true, append(s.Tasks, task)
		}
	}
	for i := 0; i < len(s.Tasks); i++ {
		for _, id := range s.Tasks[i].After {
			if isAdded[id] {
				continue
			}
			dependency, err := s.client.GetTask(ctx, id)
			if err != nil {
				return err
			}
			isInOtherBranch := dependency.State == protocol.TaskMerged && !dependency.Merge.IsForge && dependency.Merge.Branch != s.branch.name
			if isAdded[id] = true; dependency.State == protocol.TaskSucceeded || isInOtherBranch {
				s.Tasks = append(s.Tasks, *dependency)
			}
		}
	}
	slices.SortStableFunc(s.Tasks, func(a, b protocol.Task) int { return a.CreatedAt.Compare(b.CreatedAt) })
	s.Tasks = orderByDependencies(s.Tasks)
	return nil
}

// orderByDependencies moves each dependency among tasks before the first task that needs it.
func orderByDependencies(tasks []protocol.Task) (ordered []protocol.Task) {
	remaining := map[protocol.TaskID]*protocol.Task{}
	for i := range tasks {
		remaining[tasks[i].ID] = &tasks[i]
	}
	var visit func(protocol.TaskID)
	visit = func(id protocol.TaskID) {
		if task := remaining[id]; task != nil {
			delete(remaining, id)
			for _, dependency := range task.After {
				visit(dependency)
			}
			ordered = append(ordered, *task)
		}
	}
	for _, task := range tasks {
		visit(task.ID)
	}
	return ordered
}

// ListTaskIDs returns the ids of Tasks.
func (s *Selection) ListTaskIDs() (ids []protocol.TaskID) {
	for _, task := range s.Tasks {
		ids = append(ids, task.ID)
	}
	return ids
}
