// Package fault holds the coded errors that the command reports.
package fault

import (
	"errors"
	"fmt"
)

// Exit is a process exit code.
type Exit int

// The exit codes.
const (
	ExitOK       Exit = 0
	ExitRefused  Exit = 1
	ExitInvalid  Exit = 2
	ExitEdited   Exit = 3 // a generated file was edited by hand
	ExitInternal Exit = 4
)

// Error has a stable code for programs and a message for people.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Details any    `json:"details,omitzero"`
	Exit    Exit   `json:"-"`
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// With attaches details for programs.
func (e *Error) With(details any) *Error {
	e.Details = details
	return e
}

// Invalid reports bad arguments, input or store.
func Invalid(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), Exit: ExitInvalid}
}

// Refused reports a well-formed request that the project's state forbids.
func Refused(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), Exit: ExitRefused}
}

// From returns err's coded form. An error without one is internal.
func From(err error) *Error {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	return &Error{Code: "internal-error", Message: err.Error(), Exit: ExitInternal}
}

// Recode reports err under the one code that a document has for all its
// defects. Text that is not JSON keeps its own code.
func Recode(code string, err error) error {
	if err == nil || From(err).Code == "json-invalid" {
		return err
	}
	return Invalid(code, "%s", From(err).Message)
}
