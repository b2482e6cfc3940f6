// Package ledger has the state and the rules of assignments, attempts and tasks.
// Given a state, a request and the facts that the daemon observed, it returns events or a refusal.
// It reads no clock, disk or process, so replaying the journal through Apply always gives the same state.
//
// A State is immutable once Apply has returned it, and may be shared freely.
package ledger

import (
	"time"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// State is what one mutation can see and change. Any field may be nil.
type State struct {
	Assignment *Assignment
	Attempt    *Attempt
	Queue      *Queue
	// Tasks has the tasks that the mutation names, and their dependencies.
	Tasks map[protocol.TaskID]*Task
	// TaskAttempts has the current attempts of those tasks. A mutation only reads them.
	TaskAttempts map[protocol.AttemptID]*Attempt
}

// Assignment is a registration and the attempts that hold its steps.
type Assignment struct {
	ID protocol.AssignmentID
	record.Registration
	Claims []Claim
	// Bundles has every definition ever registered here, each with its one bundle.
	Bundles []BundlePin
	// Services has the requests of all its attempts, oldest first.
	Services []protocol.Service
}

// Claim reserves a step for an attempt until nothing of that attempt can be running.
type Claim struct {
	Attempt protocol.AttemptID
	Step    protocol.Step
}

// BundlePin ties a definition to the bytes of its bundle.
type BundlePin struct{ Definition, Bundle protocol.Digest }

// Attempt is one run of a worker.
type Attempt struct {
	ID           protocol.AttemptID
	AssignmentID protocol.AssignmentID
	record.AttemptReserved
	// Generation counts the attempt's mutations.
	Generation uint64
	// FirstSeq and LastSeq locate the first and the latest of them in the journal.
	FirstSeq, LastSeq uint64
	// StaleRecords lists its records that were decided on an outdated state.
	StaleRecords                     []StaleRecord
	CreatedAt, UpdatedAt, FinishedAt time.Time
	// WaitingSince is when its wait last changed.
	WaitingSince time.Time

	Outcome protocol.Outcome
	// StopCause is set once a stop was requested. The attempt can then no longer succeed.
	StopCause protocol.Cause
	// StoppedBy is the uid of the person who requested the stop, or nil.
	StoppedBy *uint32
	Gate      Gate
	// Scopes are the worker's and then one for each run of a check.
	Scopes []Scope
	// Candidates is indexed by generation. Zero is the base, which can only fail.
	Candidates []Candidate
	Reviews    []Review
	Effects    []Effect
	Inbox      []InboxEvent
	// Snapshot is work that was saved and not submitted.
	Snapshot       protocol.Commit
	SnapshotBundle *record.Blob
	// OutsideChanges is the report of what its worker tried to change outside its checkout, or nil.
	OutsideChanges *record.OutsideChangesReported
	// StartedBy is the uid of the person that it is attributed to.
	StartedBy uint32
	// UsedBytes is what its worker has added to the journal.
	UsedBytes int64
	// Unscoped is set if the user started its agent, which Agent may pin.
	Unscoped         bool
	Agent            *protocol.AgentBinding
	Observed         *protocol.JournaledObservation
	RedactedPayloads []string
	RedactedCommits  []protocol.Commit
	// GreatestMutation is the greatest mutation id so far. A greater id cannot be a retry.
	GreatestMutation protocol.MutationID
	// Bindings is append-only.
	Bindings []Binding
}

// Gate is the state of delivery. Pieces are acknowledged in order.
type Gate struct {
	State     protocol.DeliveryState
	Revisions []record.Revision
	Context   protocol.ContextID
	// Recognized is set if a registered host opened Context.
	Recognized bool
	Pieces     int
	Acked      int
	// PendingDelivery is the delivery whose nonce is valid, if there is one.
	PendingDelivery *record.PieceDelivered
	Expansion       Expansion
}

// Expansion is the worker's latest request for more context.
type Expansion struct {
	State            protocol.ExpansionState
	Request, Refusal *record.Blob
	RequestCount     uint64
}

// Scope is a set of processes that can be proved empty.
type Scope struct {
	protocol.ScopeStatus
	Head protocol.Commit
	// Plan, Wrapper and Cell are those of its record.Command.
	Plan, Wrapper record.Blob
	Cell          record.Cell
	// Launcher is the process that reserved it, and the only one that may release it.
	Launcher             protocol.Process
	ReleasedAt, SealedAt time.Time
	// IsInterrupted is set if its launcher, or the daemon that was starting it, died before its release.
	IsInterrupted bool
	Native        protocol.Native
	Child         protocol.Process
	// IsSealedBeforeExit is set if it was sealed before its first process exited. The exit status is then no verdict.
	IsSealedBeforeExit bool
	// ServiceFailed is set if systemd saw its host end with another status than 0.
	ServiceFailed bool
	// Lost is set once it can no longer be proved empty.
	Lost bool
	Log  *record.Blob
	// Denied and Contacted have the digest of each denial, and of each destination, that was recorded.
	Denied, Contacted []protocol.Digest
	// SetupExit is how its set-up ended, if that failed.
	SetupExit protocol.Exit
	// Gate and Findings belong to a reviewing agent.
	Gate     *Gate
	Findings *record.FindingsSubmitted
}

// Candidate is a commit and its one result.
type Candidate struct {
	Head   protocol.Commit
	Bundle *record.Blob
	Diff   *protocol.DiffSize
	Result *record.ResultSubmitted
}

// Review is one assignment of a reviewer to a candidate, with its verdict.
type Review struct {
	record.ReviewAssigned
	Verdict protocol.ReviewVerdict
	Note    *record.Blob
	// DecidedBy is the uid of the person who gave Verdict, or nil.
	DecidedBy *uint32
	// Plan is set if checks give the verdict. Runs has one entry for each of their scopes.
	Plan *record.ChecksPlanned
	Runs []record.CheckStarted
}

// IsActive reports whether any process of the attempt may still run.
func (a *Attempt) IsActive() bool {
	return !a.Outcome.State.Ended() || a.Outcome.State == protocol.Uncertain
}

// GetScope returns the scope with the given id, or nil.
func (a *Attempt) GetScope(id protocol.ScopeID) *Scope {
	for i := range a.Scopes {
		if a.Scopes[i].Scope == id {
			return &a.Scopes[i]
		}
	}
	return nil
}

// GetCurrentCandidate returns the latest candidate.
func (a *Attempt) GetCurrentCandidate() protocol.Candidate {
	generation := len(a.Candidates) - 1
	return protocol.Candidate{Head: a.Candidates[generation].Head, CandidateGeneration: generation}
}

// FindReview returns the latest review of a candidate, or nil. Earlier ones are revoked.
func (a *Attempt) FindReview(generation int) *Review {
	for i := len(a.Reviews) - 1; i >= 0; i-- {
		if a.Reviews[i].CandidateGeneration == generation {
			return &a.Reviews[i]
		}
	}
	return nil
}

// GetCurrentReview returns the latest review of the current candidate, or nil.
func (a *Attempt) GetCurrentReview() *Review { return a.FindReview(len(a.Candidates) - 1) }
