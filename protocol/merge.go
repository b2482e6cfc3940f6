package protocol

import (
	"cmp"
	"slices"
	"strings"
)

// The limits of a merge queue.
const (
	// MaxMergeBatch bounds the tasks that are checked and merged together.
	MaxMergeBatch = 100
	// MaxMergeCommitBytes bounds one commit object of a batch.
	MaxMergeCommitBytes = 256 << 10
	// MaxInvolvedTasks and MaxListedConflicts bound the lists of a MergeStatus.
	MaxInvolvedTasks   = 8
	MaxListedConflicts = 10
	maxBranchBytes     = 1 << 10
)

// MergeTrailer is the key of the trailer that names the task in each commit of a merge queue.
const MergeTrailer = "Ace-Task"

// MergeQueueID identifies the queue of one branch.
type MergeQueueID string

// MergeState is how far a task is on its way into a branch.
type MergeState string

// The states of a merge.
const (
	// MergePending: the task enters the queue once it has an accepted candidate.
	MergePending MergeState = "pending"
	MergeQueued  MergeState = "queued"
	Merged       MergeState = "merged"
	// Unmerged: the task has left the queue, and the branch lacks it.
	Unmerged MergeState = "unmerged"
)

// The causes for which a task is Unmerged. It can also have InputsChanged, ReviewError, Interrupted or Terminated.
const (
	MergeConflict      Cause = "merge_conflict"
	MergeCheckFailed   Cause = "merge_check_failed"
	ProtectedChanged   Cause = "protected_changed"
	DependencyUnmerged Cause = "dependency_unmerged"
	MergeError         Cause = "merge_error"
)

// MergeTarget is a branch.
type MergeTarget struct {
	// Branch has no refs/heads/. For a forge it also names the repository and the forge.
	Branch string `json:"branch"`
	// Repository is the git common directory of the caller's clone, in protected mode.
	Repository string `json:"repository,omitzero"`
}

// Validate checks only what the authority relies on. git checks the name.
func (t MergeTarget) Validate() error {
	if t.Branch == "" || len(t.Branch) > maxBranchBytes || strings.ContainsFunc(t.Branch, func(r rune) bool { return r <= ' ' }) {
		return Invalid("%.80q cannot be the name of a branch", t.Branch).WithNext("name a branch of up to %d bytes", maxBranchBytes)
	}
	return nil
}

// MergeStatus is the public state of a task's latest merge.
type MergeStatus struct {
	State   MergeState   `json:"state"`
	Queue   MergeQueueID `json:"queue_id,omitzero"`
	Branch  string       `json:"branch"`
	IsForge bool         `json:"forge,omitzero"`
	// Commit is a commit of the branch that has the task, once that is Merged.
	Commit Commit `json:"commit,omitzero"`
	// The rest says why the task was not merged onto the commit Base.
	Cause Cause  `json:"cause,omitzero"`
	Base  Commit `json:"base_head,omitzero"`
	// Conflicts has the first MaxListedConflicts paths that conflict, or that are protected.
	Conflicts []string `json:"conflicts,omitzero"`
	// CheckAttempt ran the check that did not pass, and has its log.
	CheckAttempt AttemptID `json:"check_attempt_id,omitzero"`
	// Involved has the latest tasks in Base that the candidate lacks: for a conflict, those that changed its paths.
	Involved []TaskID `json:"involved,omitzero"`
}

// MergeRequest is the JSON part of request_merge.
type MergeRequest struct {
	Tasks []TaskID `json:"tasks"`
	// Target is nil to use, for each task, the one of its --deliver merge.
	Target   *MergeTarget `json:"target,omitzero"`
	IsSquash bool         `json:"squash,omitzero"`
}

// Validate checks the ids and the target.
func (r *MergeRequest) Validate() (err error) {
	if len(r.Tasks) == 0 || len(r.Tasks) > MaxActiveTasks || len(slices.Compact(slices.Sorted(slices.Values(r.Tasks)))) != len(r.Tasks) {
		return Invalid("a merge takes 1 to %d distinct tasks, got %d", MaxActiveTasks, len(r.Tasks))
	}
	for _, id := range r.Tasks {
		err = cmp.Or(err, CheckID("task", id))
	}
	if err == nil && r.Target != nil {
		err = r.Target.Validate()
	}
	return err
}

// MergeQueueRef names a queue.
type MergeQueueRef struct {
	Queue MergeQueueID `json:"queue_id"`
}

// MergeQueueRequest reads a queue. While that has the given Version, the reply is held for up to PollTimeout.
type MergeQueueRequest struct {
	MergeQueueRef
	Version Digest `json:"version,omitzero"`
}

// MergeStep is what a queue needs from the repository or the forge that has its branch.
type MergeStep string

// The steps.
const (
	// PrepareBatch: read the branch's head, call build_merge_batch and, in a repository, commit_merge_batch.
	PrepareBatch MergeStep = "prepare"
	// MoveBranch: move the branch from Base to Head, and call report_merge.
	MoveBranch MergeStep = "move"
)

// MergeQueue is the public state of the queue of one branch.
type MergeQueue struct {
	// Version changes with the queue and with each of its tasks.
	Version Digest    `json:"version"`
	Branch  string    `json:"branch,omitzero"`
	Step    MergeStep `json:"step,omitzero"`
	// Tasks are those of the batch or, for PrepareBatch, those that the next one is made of.
	Tasks []TaskID `json:"tasks,omitzero"`
	// Origins has the distinct commits that those tasks were submitted on, for PrepareBatch.
	Origins []Commit `json:"origins,omitzero"`
	// Draft identifies the batch. The branch is to move from Base to Head.
	Draft Commit `json:"draft,omitzero"`
	Base  Commit `json:"base_head,omitzero"`
	Head  Commit `json:"head,omitzero"`
	// CheckAttempt is running checks on Head, or is about to.
	CheckAttempt AttemptID `json:"check_attempt_id,omitzero"`
	// ForgeAttempt is set if the branch is on a forge. It is the attempt that has the pull request.
	ForgeAttempt AttemptID `json:"forge_attempt_id,omitzero"`
}

// BuildBatchRequest asks for the next batch on Base, the branch's head, which must be imported.
type BuildBatchRequest struct {
	MergeQueueRef
	Base Commit `json:"base_head"`
	// Ancestors has those of MergeQueue.Origins that are in the history of Base, which the authority may have only in part.
	Ancestors []Commit `json:"ancestors,omitzero"`
}

// Validate checks the commit ids.
func (r BuildBatchRequest) Validate() error {
	err := r.Base.Check("base_head")
	for _, commit := range r.Ancestors {
		err = cmp.Or(err, commit.Check("ancestors"))
	}
	return err
}

// MergeDraft is the JSON part of the reply to build_merge_batch. It has no entry if there is nothing to commit.
type MergeDraft struct {
	// Head is a commit whose history has the tree and the candidate of each entry.
	Head    Commit       `json:"draft,omitzero"`
	Entries []DraftEntry `json:"entries"`
}

// MergeEntry is one commit of a batch. Its first parent is the commit before, and its second Head, unless IsSquash is set.
type MergeEntry struct {
	Task     TaskID `json:"task"`
	Head     Commit `json:"head"`
	Tree     string `json:"tree"`
	IsSquash bool   `json:"squash,omitzero"`
}

// ListParents returns those of the entry's commit, which follows previous.
func (e MergeEntry) ListParents(previous Commit) []Commit {
	if e.IsSquash {
		return []Commit{previous}
	}
	return []Commit{previous, e.Head}
}

// DraftEntry is a MergeEntry with what its message is made of.
type DraftEntry struct {
	MergeEntry
	Name string `json:"name"`
	// Base is that of the task's attempt.
	Base Commit `json:"base_head"`
}

// BatchRef names the current batch of a queue.
type BatchRef struct {
	MergeQueueRef
	Draft Commit `json:"draft"`
}

// MergeResult is what became of a MergeStep.
type MergeResult string

// The results.
const (
	// BranchMoved: the branch has the batch.
	BranchMoved MergeResult = "merged"
	// BatchOutdated: the branch or its working tree has changed, so the batch is to be built again.
	BatchOutdated MergeResult = "outdated"
	// ForgeCheckFailed: a check that the forge requires has failed.
	ForgeCheckFailed MergeResult = "check_failed"
	// StepFailed: the tasks cannot be merged until a person acts.
	StepFailed MergeResult = "failed"
)

// MergeReport ends a batch, or a PrepareBatch that built none. Draft is then empty.
type MergeReport struct {
	BatchRef
	Result MergeResult `json:"result"`
	// Tasks are those that Result applies to, for StepFailed and on a forge.
	Tasks []TaskID `json:"tasks,omitzero"`
	// Commit is the merge commit that a forge has made.
	Commit Commit `json:"commit,omitzero"`
	// Error is set for ForgeCheckFailed and StepFailed.
	Error *Error `json:"error,omitzero"`
}

// Validate checks that the fields fit Result.
func (r MergeReport) Validate() error {
	isFailure := r.Result == ForgeCheckFailed || r.Result == StepFailed
	if !isFailure && r.Result != BranchMoved && r.Result != BatchOutdated || isFailure != (r.Error != nil) {
		return Invalid("result %.40q is unknown, or does not go with the presence of error", r.Result)
	}
	if r.Commit != "" {
		return r.Commit.Check("commit")
	}
	return nil
}

// CandidatesRequest asks for the accepted candidates of tasks, without the history of the commits that they were submitted on.
type CandidatesRequest struct {
	Tasks []TaskID `json:"tasks"`
}

// Validate checks the number of tasks.
func (r CandidatesRequest) Validate() error {
	if len(r.Tasks) > MaxMergeBatch {
		return Invalid("tasks has at most %d ids, got %d", MaxMergeBatch, len(r.Tasks))
	}
	return nil
}
