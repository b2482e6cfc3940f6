package record

import "github.com/ace-authority/ace/protocol"

// MergeTerms say where and how a task is to be merged.
type MergeTerms struct {
	Queue protocol.MergeQueueID `json:"queue_id"`
	// Target is a protocol.MergeTarget as JSON.
	Target  Blob `json:"target"`
	IsForge bool `json:"forge,omitzero"`
	// Requester is the uid of the person who asked. On a server, a branch that is not on a forge is in their clone.
	Requester uint32 `json:"requester_uid"`
	IsSquash  bool   `json:"squash,omitzero"`
}

// MergeRequested puts a task's accepted candidate into a queue, and takes it out of any other.
type MergeRequested struct {
	Task protocol.TaskID `json:"task"`
	Head protocol.Commit `json:"head"`
	MergeTerms
	// EnvironmentID, unless empty, replaces the task's.
	EnvironmentID protocol.EnvironmentID `json:"environment_id,omitzero"`
}

// MergeBatchBuilt has the trees that merging some queued tasks onto Base gives. It replaces a batch that has no commits yet.
type MergeBatchBuilt struct {
	protocol.BatchRef
	Base    protocol.Commit       `json:"base_head"`
	Entries []protocol.MergeEntry `json:"entries"`
	// Carried are other tasks whose changes the entries bring: dependencies that Base lacks, and tasks with the same change.
	Carried []protocol.TaskID `json:"carried,omitzero"`
	// Involved has the latest tasks in Base that the candidate of the first entry lacks.
	Involved []protocol.TaskID `json:"involved,omitzero"`
}

// MergeBatchCommitted fixes the commit of each entry, and what must pass on the last before the branch moves to it.
type MergeBatchCommitted struct {
	protocol.BatchRef
	Commits []protocol.Commit `json:"commits"`
	// Checks are submitted one at a time, each once the one before has succeeded. Each has a MergeCheck.
	Checks []TaskSubmitted `json:"checks,omitzero"`
}

// MergeCheck marks a task of the authority's own, whose attempt has no worker and runs checks on the head of a batch.
type MergeCheck struct {
	protocol.BatchRef
	Head protocol.Commit `json:"head"`
	// Sources are the tasks that its checks come from.
	Sources   []protocol.TaskID `json:"sources"`
	Requester uint32            `json:"requester_uid"`
	// AllowedPaths is a JSON list of the paths whose changes are intended or approved, and stay in the baseline tree.
	AllowedPaths *Blob `json:"allowed_paths,omitzero"`
}

// MergeAdopted gives the new attempt of a MergeCheck its candidate, in place of a worker.
type MergeAdopted struct {
	Head protocol.Commit `json:"head"`
}

// MergeBatchEnded removes the batch of a queue. The MergeEnded of its tasks precede it in the same record.
type MergeBatchEnded struct {
	protocol.BatchRef
	Result BatchResult `json:"result"`
}

// BatchResult says why a batch has ended.
type BatchResult string

// The results. After BatchFailed the queue bisects.
const (
	BatchMerged    BatchResult = "merged"
	BatchFailed    BatchResult = "failed"
	BatchAbandoned BatchResult = "abandoned"
)

// MergeEnded takes a task out of its queue.
type MergeEnded struct {
	Task protocol.TaskID `json:"task"`
	// Commit is set if the branch has the task, and Cause if it does not. A forge need not name its commit.
	Commit protocol.Commit `json:"commit,omitzero"`
	Cause  protocol.Cause  `json:"cause,omitzero"`
	// IsContained is set if the branch had the task's change already.
	IsContained bool `json:"contained,omitzero"`
	// The next three are those of protocol.MergeStatus.
	Base         protocol.Commit    `json:"base_head,omitzero"`
	CheckAttempt protocol.AttemptID `json:"check_attempt_id,omitzero"`
	Involved     []protocol.TaskID  `json:"involved,omitzero"`
	// CheckSources are the tasks that the failed check came from. Their checks apply to every later merge of the task.
	CheckSources []protocol.TaskID `json:"check_sources,omitzero"`
	// Conflicts is a JSON list of paths, and Error a protocol.Error as JSON.
	Conflicts *Blob `json:"conflicts,omitzero"`
	Error     *Blob `json:"error,omitzero"`
}

// MergeQueueEmptied discards the state of the bisection of a queue that has no task left.
type MergeQueueEmptied protocol.MergeQueueRef

// GetTaskID implements TaskEvent.
func (e MergeRequested) GetTaskID() protocol.TaskID { return e.Task }

// GetTaskID implements TaskEvent.
func (e MergeEnded) GetTaskID() protocol.TaskID { return e.Task }
