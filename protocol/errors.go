package protocol

import (
	"errors"
	"fmt"
	"strings"
)

// Code is the class of a refusal. It is an error itself, so that
// errors.Is(err, protocol.Conflict) works.
type Code string

// The error codes.
const (
	InvalidInput        Code = "invalid_input"
	Unauthorized        Code = "unauthorized"
	Conflict            Code = "conflict"
	Missing             Code = "missing"
	Busy                Code = "busy"
	EvidenceUnavailable Code = "evidence_unavailable"
	PolicyUnmet         Code = "policy_unmet"
	OutcomeUnknown      Code = "outcome_unknown"
	Internal            Code = "internal"
)

func (c Code) Error() string { return string(c) }

// Reason narrows a Code where a program can act on the difference. It is an error too.
type Reason string

// The reasons.
const (
	StaleGeneration       Reason = "stale_generation"        // read the status and decide again
	MutationReused        Reason = "mutation_reused"         // the mutation id was used with other input
	GateClosed            Reason = "gate_closed"             // take the pieces, then begin
	WrongNonce            Reason = "wrong_nonce"             // take the piece again
	ContextVoid           Reason = "context_void"            // open another context
	UnregisteredHost      Reason = "unregistered_host"       // measure the host
	ScopeSealed           Reason = "scope_sealed"            // the scope accepts nothing more
	AttemptFinished       Reason = "attempt_finished"        // start another attempt
	SlotHeld              Reason = "slot_held"               // wait for a free slot
	StepHeld              Reason = "step_held"               // wait for the attempt that holds the step
	AwaitingReview        Reason = "awaiting_review"         // record a verdict first
	JournalHalted         Reason = "journal_halted"          // retry exactly once the cause is removed
	SecretFound           Reason = "secret_found"            // send it without the secret
	Unsettled             Reason = "unsettled"               // settle the earlier request first
	CurrentEffectRequired Reason = "current_effect_required" // what was asked for has not been done
	Redacted              Reason = "redacted"                // it is gone for good
	Draining              Reason = "draining"                // launch again after the maintenance
)

func (r Reason) Error() string { return string(r) }

// Error is a refusal, with its cause and, where there is one, the next step.
type Error struct {
	Code    Code   `json:"code"`
	Reason  Reason `json:"reason,omitzero"`
	Message string `json:"message"`
	// Details lists offenders. On the wire it is a raw part, as it may outgrow a frame.
	Details []string `json:"details,omitzero" cbor:"-"`
	Next    string   `json:"next,omitzero"`
	// FromAuthority is set by the client on what it received, as opposed to what it found itself.
	FromAuthority bool `json:"-" cbor:"-"`
}

// Errorf returns a refusal with the given code.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid returns an InvalidInput refusal.
func Invalid(format string, args ...any) *Error { return Errorf(InvalidInput, format, args...) }

// WithNext sets the next step and returns e.
func (e *Error) WithNext(format string, args ...any) *Error {
	e.Next = fmt.Sprintf(format, args...)
	return e
}

// WithReason sets the reason and returns e.
func (e *Error) WithReason(reason Reason) *Error {
	e.Reason = reason
	return e
}

// WithDetails sets the list of offenders and returns e.
func (e *Error) WithDetails(details []string) *Error {
	e.Details = details
	return e
}

func (e *Error) Error() string {
	text := e.Message
	if len(e.Details) > 0 {
		text += " (" + strings.Join(e.Details, "; ") + ")"
	}
	if e.Next != "" {
		text += "; " + e.Next
	}
	return text
}

// Is matches e's Code and its Reason.
func (e *Error) Is(target error) bool {
	return target == error(e.Code) || e.Reason != "" && target == error(e.Reason)
}

// AsError returns a copy of the refusal in err's chain, whose message includes the
// text of the errors that wrap it. If there is none, it returns a new one with the code otherwise.
func AsError(err error, otherwise Code) *Error {
	refusal, found := errors.AsType[*Error](err)
	if !found {
		return &Error{Code: otherwise, Message: err.Error()}
	}
	result := *refusal
	result.Message = AddWrapperText(refusal.Message, refusal, err)
	return &result
}

// AddWrapperText returns message, which stands for inner, between the text that outer adds before and after inner's.
func AddWrapperText(message string, inner, outer error) string {
	prefix, suffix, found := strings.Cut(outer.Error(), inner.Error())
	if !found {
		return message
	}
	// errors.Join separates its errors with newlines.
	return strings.ReplaceAll(prefix, "\n", "; ") + message + strings.ReplaceAll(suffix, "\n", "; ")
}
