package protocol

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// The limits of tasks.
const (
	// MaxSubmissionTasks bounds one submission, and MaxActiveTasks the tasks that have not ended.
	MaxSubmissionTasks  = 1000
	MaxActiveTasks      = 20_000
	MaxSubmissionBytes  = 128 << 20
	MaxEnvironmentBytes = 8 << 20
	// These three let a Task fit in a frame.
	MaxTaskIDBytes  = 32
	MaxDependencies = 100
	MaxTaskAttempts = 400
)

// Submission is the JSON part of submit_tasks. The authority accepts all of its tasks or none.
type Submission struct {
	Tasks []TaskRequest `json:"tasks"`
	// Archives has each distinct archive that a RunSpec.ReviewFiles names.
	Archives [][]byte `json:"archives,omitzero"`
}

// TaskRequest asks for one task. Its assignment must be registered, and its base imported.
type TaskRequest struct {
	// ID comes from NewTaskID, unless IsRetry is set.
	ID TaskID `json:"id"`
	// IsRetry queues the existing task ID again, with this Spec. That task must have ended, or need an answer.
	IsRetry      bool         `json:"retry,omitzero"`
	AssignmentID AssignmentID `json:"assignment_id"`
	// DefinitionSHA256, unless zero, must be that of the assignment's current definition.
	DefinitionSHA256 Digest  `json:"definition_sha256,omitzero"`
	Spec             RunSpec `json:"spec"`
	// After has tasks of this submission, or earlier ones, that must succeed first.
	After []TaskID `json:"after,omitzero"`
	// From is an ended attempt whose work the task continues. Its pieces, and its base unless IsRebased is set, replace those given here.
	From AttemptID `json:"from,omitzero"`
	// IsRebased moves the work of From onto Spec.Base.
	IsRebased bool `json:"rebased,omitzero"`
	// IsRerun, with IsRetry, checks the candidate of From again, and starts no worker.
	IsRerun bool `json:"rerun,omitzero"`
	// Variants lists the tasks of this submission, including this one, of which a person picks one.
	Variants []TaskID `json:"variants,omitzero"`
	// Note is a person's advice, which the worker gets as a piece.
	Note string `json:"note,omitzero"`
	// Failure, if set, records the task as failed for that reason, and runs nothing. It is for tasks from another queue.
	Failure string `json:"failure,omitzero"`
}

// Validate checks the submission for an authority of the given mode. It does not look up earlier tasks.
func (s *Submission) Validate(mode Mode) error {
	if len(s.Tasks) == 0 || len(s.Tasks) > MaxSubmissionTasks {
		return Invalid("a submission has 1 to %d tasks, got %d", MaxSubmissionTasks, len(s.Tasks))
	}
	dependencies, variants := map[TaskID][]TaskID{}, map[TaskID][]TaskID{}
	for i := range s.Tasks {
		task := &s.Tasks[i]
		if _, isRepeated := dependencies[task.ID]; isRepeated {
			return Invalid("task %s is in the submission twice", task.ID)
		}
		if err := task.validate(mode); err != nil {
			return err
		}
		dependencies[task.ID], variants[task.ID] = task.After, task.Variants
	}
	for id, ids := range variants {
		isOtherList := func(other TaskID) bool { return !slices.Equal(variants[other], ids) }
		if len(ids) > 0 && (!slices.Contains(ids, id) || slices.ContainsFunc(ids, isOtherList) || len(slices.Compact(slices.Sorted(slices.Values(ids)))) != len(ids)) {
			return Invalid("the variants of task %s must be distinct tasks of the submission that include it and have the same list", id)
		}
	}
	if slices.ContainsFunc(s.Archives, func(archive []byte) bool { return len(archive) > MaxReviewFilesBytes }) {
		return Invalid("an archive of held-out files has at most %d bytes", MaxReviewFilesBytes)
	}
	if cycle := FindCycle(dependencies); cycle != nil {
		return Invalid("the dependencies form a cycle: %v", cycle).WithNext("remove one of them")
	}
	return nil
}

func (r *TaskRequest) validate(mode Mode) error {
	switch {
	case !strings.HasPrefix(string(r.ID), TaskIDPrefix):
		return Invalid("task id %.140q does not start with %s", r.ID, TaskIDPrefix).WithNext("use protocol.NewTaskID")
	case len(r.ID) > MaxTaskIDBytes:
		return Invalid("a task id has at most %d bytes, got %d", MaxTaskIDBytes, len(r.ID)).WithNext("use protocol.NewTaskID")
	case len(r.After) > MaxDependencies:
		return Invalid("a task has at most %d dependencies, got %d", MaxDependencies, len(r.After)).WithNext("let one task depend on several of them, and depend on that")
	case len(r.After) > 0 && (r.IsRetry || r.From != ""):
		return Invalid("a retry takes no dependencies, got %d", len(r.After))
	case r.IsRerun && (!r.IsRetry || r.From == "" || r.IsRebased):
		return Invalid("rerun needs retry and from, and excludes rebased")
	case len(r.Variants) > MaxVariants || len(r.Variants) > 0 && r.IsRetry:
		return Invalid("a task has at most %d variants, and a retry takes none, got %d", MaxVariants, len(r.Variants))
	case len(r.Note)+len(r.Failure) > MaxNoteBytes:
		return Invalid("a note has at most %d bytes, got %d", MaxNoteBytes, len(r.Note)+len(r.Failure))
	}
	err := cmp.Or(CheckID("task", r.ID), CheckID("assignment_id", r.AssignmentID), CheckID("from", cmp.Or(r.From, "none")), r.Spec.Validate(mode))
	for _, id := range r.After {
		err = cmp.Or(err, CheckID("after", id))
	}
	return err
}

// FindCycle returns a cycle of the graph, with its first node repeated at the end, or nil if there is none.
func FindCycle[T cmp.Ordered](edges map[T][]T) []T {
	var path []T
	isOnPath, isDone := map[T]bool{}, map[T]bool{}
	var visit func(T) []T
	visit = func(node T) []T {
		if isOnPath[node] {
			return append(path[slices.Index(path, node):], node)
		}
		if isDone[node] {
			return nil
		}
		path, isOnPath[node] = append(path, node), true
		for _, next := range edges[node] {
			if cycle := visit(next); cycle != nil {
				return cycle
			}
		}
		path, isOnPath[node], isDone[node] = path[:len(path)-1], false, true
		return nil
	}
	for _, node := range slices.Sorted(maps.Keys(edges)) {
		if cycle := visit(node); cycle != nil {
			return cycle
		}
	}
	return nil
}

// Environment has the NAME=VALUE entries with which a local task's commands run. It is only ever held in memory.
type Environment []string

// EnvironmentID is a random name for an Environment. Records hold it, and nothing that derives from the entries.
type EnvironmentID string

// ProvideEnvironmentRequest says which lost environments the JSON part that follows replaces: those of Task and of its
// dependencies, the one with ID, or all if neither is set. An environment that the authority holds is never replaced.
type ProvideEnvironmentRequest struct {
	Task TaskID        `json:"task,omitzero"`
	ID   EnvironmentID `json:"environment_id,omitzero"`
}

// ProvidedEnvironment counts the tasks that got the environment.
type ProvidedEnvironment struct {
	TaskCount int `json:"tasks"`
}
