package protocol

import (
	"cmp"
	"fmt"
	"path"
	"strings"
)

// AuthorityInfo describes a running authority.
type AuthorityInfo struct {
	Release           string    `json:"release"`
	Mode              Mode      `json:"mode"`
	ProjectID         ProjectID `json:"project_id"`
	PID               int       `json:"pid"`
	JournalRepository string    `json:"journal_repository"`
	// Halted says why the journal has stopped taking writes, if it has.
	Halted string `json:"halted,omitzero"`
	// Records is the sequence number of the last one.
	Records uint64 `json:"records"`
	Slots   []Slot `json:"slots,omitzero"`
	// Draining is set while an administrator has stopped new attempts.
	Draining bool `json:"draining,omitzero"`
}

// AssignmentRef names an assignment.
type AssignmentRef struct {
	AssignmentID AssignmentID `json:"assignment_id"`
}

// Validate checks the id.
func (r AssignmentRef) Validate() error { return CheckID("assignment_id", r.AssignmentID) }

// Assignment is a registered definition.
type Assignment struct {
	AssignmentID     AssignmentID `json:"assignment_id"`
	TaskID           string       `json:"task_id"`
	DefinitionSHA256 Digest       `json:"definition_sha256"`
	BundleSHA256     Digest       `json:"bundle_sha256"`
	Pieces           int          `json:"pieces"`
	ActiveAttempts   int          `json:"active_attempts"`
}

// Entry is the code that the gate executes: an interpreter and its script.
type Entry struct {
	Interpreter FileRef `json:"interpreter"`
	Wrapper     FileRef `json:"wrapper"`
}

// Plan is what runs in a scope, and where.
type Plan struct {
	Entry Entry `json:"entry"`
	// Checkout is the directory that the host creates and the command starts in.
	Checkout string `json:"checkout"`
	// Terminal gives the command a terminal for its output, and not a pipe.
	Terminal bool `json:"terminal"`
	// GitName and GitEmail become the checkout's identity.
	GitName  string `json:"git_name"`
	GitEmail string `json:"git_email"`
	// HasSecrets says that a local launcher gives the host secrets, so the authority takes no upload until it has them too.
	HasSecrets bool `json:"has_secrets,omitzero"`
	// Confinement is what a local slot host enforces on the command.
	Confinement
}

// Validate checks that the plan's paths are canonical and its files within their limits.
// The zero plan, which asks for the installed one, is valid.
func (p Plan) Validate() error {
	if p == (Plan{}) {
		return nil
	}
	for _, name := range []string{p.Entry.Interpreter.Path, p.Entry.Wrapper.Path, p.Checkout} {
		if !path.IsAbs(name) || path.Clean(name) != name || strings.ContainsRune(name, 0) {
			return Invalid("%.200q in the plan is not a canonical absolute path", name)
		}
	}
	if size := p.Entry.Interpreter.Bytes; size < 1 || size > MaxInterpreterBytes {
		return Invalid("an interpreter has 1 to %d bytes, not %d", MaxInterpreterBytes, size)
	}
	return p.Confinement.Validate()
}

// ReserveRequest asks for a new attempt. In local mode it has a plan, whose
// wrapper follows as a part. In protected mode both are installed.
type ReserveRequest struct {
	AssignmentID     AssignmentID `json:"assignment_id"`
	DefinitionSHA256 Digest       `json:"definition_sha256"`
	Step             Step         `json:"step"`
	BaseHead         Commit       `json:"base_head"`
	Adapter          Adapter      `json:"adapter"`
	// Host goes with the MCP adapter. In protected mode the slot's adapter and host apply, whatever these say.
	Host *Conformance `json:"host,omitzero"`
	Plan Plan         `json:"plan,omitzero"`
	// HasTerms says that Terms come as the first part.
	HasTerms bool `json:"has_terms,omitzero"`
	// AttemptID, if set, is the new attempt's id. It must not have been used.
	AttemptID AttemptID `json:"attempt_id,omitzero"`
	// From is an ended attempt of the same assignment and base. The worker starts from its snapshot or candidate.
	From AttemptID `json:"from,omitzero"`
	// Mapping selects a protected slot; without it, any free one will do.
	Mapping string `json:"mapping_id,omitzero"`
	Goal    Goal   `json:"deliver,omitzero"`
	// Task makes it the next attempt of a queued task, which then gives the definition, step, base, goal and From.
	Task TaskID `json:"task,omitzero"`
}

// Validate checks every field.
func (r ReserveRequest) Validate() error {
	return cmp.Or(CheckID("assignment_id", r.AssignmentID), CheckID("step", r.Step), CheckID("attempt_id", cmp.Or(r.AttemptID, "new")),
		r.BaseHead.Check("base_head"), r.Adapter.Validate(r.Host), r.Plan.Validate(), r.Goal.Validate())
}

// Reservation names a new attempt.
type Reservation struct {
	AttemptID AttemptID `json:"attempt_id"`
	Mapping   string    `json:"mapping_id,omitzero"`
}

// ScopeRef names one scope of an attempt.
type ScopeRef struct {
	Scope ScopeID `json:"scope"`
}

// Validate checks the id.
func (r ScopeRef) Validate() error { return CheckID("scope", r.Scope) }

// Native is a scope's pinned host.
type Native struct {
	Server      Process `json:"server"`
	Version     string  `json:"version"`
	Protocol    int     `json:"protocol"`
	WorkspaceID string  `json:"workspace_id"`
}

// ScopeObservation is a scope's stage with the processes that it is bound to.
type ScopeObservation struct {
	ScopeStatus
	Native       Native  `json:"native,omitzero"`
	NativeSocket string  `json:"native_socket,omitzero"`
	Child        Process `json:"child,omitzero"`
	// Location is the checkout of a local scope, or the unit of a protected one.
	Location []byte `json:"location,omitzero"`
}

// RecordChildRequest repeats what the host answered to layout.apply and pane.process_info.
type RecordChildRequest struct {
	Scope  ScopeID `json:"scope"`
	TabID  string  `json:"tab_id"`
	PaneID string  `json:"pane_id"`
	PID    int     `json:"pid"`
}

// Validate checks the ids.
func (r RecordChildRequest) Validate() error {
	return cmp.Or(CheckID("scope", r.Scope), CheckID("tab_id", r.TabID), CheckID("pane_id", r.PaneID))
}

// Exit is how a scope's first process ended, as its host reports it.
type Exit struct {
	Code   int `json:"code"`
	Signal int `json:"signal,omitzero"`
	// Stopped is set if the host was stopping it, so that this is not its own verdict.
	Stopped bool `json:"stopped,omitzero"`
}

// Validate checks the ranges.
func (e Exit) Validate() error {
	if e.Code < 0 || e.Code > 255 || e.Signal < 0 || e.Signal > 127 {
		return Invalid("exit code %d with signal %d is not possible", e.Code, e.Signal)
	}
	return nil
}

// Success reports whether the process exited with status 0.
func (e Exit) Success() bool { return e.Code == 0 && e.Signal == 0 }

func (e Exit) String() string {
	if e.Signal != 0 {
		return fmt.Sprintf("signal %d", e.Signal)
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// AppendOutputRequest places a chunk in the scope's log. Sending it again is harmless.
type AppendOutputRequest struct {
	Offset int64 `json:"offset"`
	// Final marks the last chunk of a log that was cut short because the disk is low. It may use the disk's reserve.
	Final bool `json:"final,omitzero"`
}

// ReadOutputRequest waits for a scope's output from Offset on.
type ReadOutputRequest struct {
	Scope  ScopeID `json:"scope"`
	Offset int64   `json:"offset"`
	// NoWait has the end of what there is now count as the end.
	NoWait bool `json:"no_wait,omitzero"`
}

// Validate checks the id and the offset.
func (r ReadOutputRequest) Validate() error {
	if r.Offset < 0 {
		return Invalid("offset %d is negative", r.Offset)
	}
	return CheckID("scope", r.Scope)
}

// Output accompanies a chunk of output.
type Output struct {
	// Done is set when nothing follows this chunk.
	Done bool `json:"done"`
}

// TerminateRequest says why an attempt is being ended early.
type TerminateRequest struct {
	Cause Cause `json:"cause"`
}

// Validate admits only the causes that a caller can know.
func (r TerminateRequest) Validate() error {
	switch r.Cause {
	case Terminated, TimedOut, Idle, Interrupted, LaunchFailed:
		return nil
	}
	return Invalid("%.40q is not a cause for termination", r.Cause).
		WithNext("use %s, %s, %s, %s or %s", Terminated, TimedOut, Idle, Interrupted, LaunchFailed)
}

// FinishRequest may name the result that the caller expects to decide the attempt.
type FinishRequest struct {
	ResultID            ResultID `json:"result_id,omitzero"`
	Head                Commit   `json:"head,omitzero"`
	CandidateGeneration int      `json:"candidate_generation,omitzero"`
}
