package output

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/terminal"
)

// ExitCode is the error of a command that has printed its outcome already.
type ExitCode int

// The exit codes.
const (
	ExitFailed      ExitCode = 1
	ExitUsage       ExitCode = 2
	ExitPolicy      ExitCode = 3
	ExitRefused     ExitCode = 5
	ExitUnknown     ExitCode = 6
	ExitInterrupted ExitCode = 130
)

func (c ExitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// codeInterrupted is the error code of a command that a signal ended.
const codeInterrupted protocol.Code = "interrupted"

// NewTimeoutError returns the error of a command whose --timeout has expired. detail may be empty.
func NewTimeoutError(detail string) *protocol.Error {
	return failure.Errorf("%s", strings.TrimSuffix("the time limit was reached; "+detail, "; ")).WithNext("allow more with --timeout")
}

// Classify returns the form in which err is reported, and its exit code.
func Classify(err error) (*protocol.Error, ExitCode) {
	if refusal := config.AsRefusal(err); refusal != nil {
		return refusal, ExitPolicy
	}
	switch refusal := protocol.AsError(err, failure.Code); {
	case refusal.Code == protocol.OutcomeUnknown:
		return refusal, ExitUnknown
	case errors.Is(err, context.Canceled):
		return protocol.Errorf(codeInterrupted, "interrupted"), ExitInterrupted
	case errors.Is(err, context.DeadlineExceeded):
		return NewTimeoutError(""), ExitFailed
	case refusal.Code == protocol.PolicyUnmet:
		return refusal, ExitPolicy
	case refusal.Code == protocol.InvalidInput && !refusal.FromAuthority:
		return refusal, ExitUsage
	case refusal.Code == failure.Code, refusal.Code == protocol.Busy && !refusal.FromAuthority:
		return refusal, ExitFailed
	default:
		return refusal, ExitRefused
	}
}

// ReportError prints err, unless it is nil or an ExitCode, and returns the process's exit code.
func (p *Printer) ReportError(err error) int {
	if code, isPrinted := errors.AsType[ExitCode](err); isPrinted || err == nil {
		return int(code)
	}
	refusal, code := Classify(err)
	if p.IsJSON && !p.hasPrintedJSON {
		_ = p.PrintJSON(struct {
			Error *protocol.Error `json:"error"`
		}{refusal})
	}
	prefix := p.command + ": "
	if refusal.FromAuthority {
		prefix += "refused (" + string(refusal.Code) + "): "
	}
	fmt.Fprintln(p.Stderr, prefix+terminal.Line(strings.Join(strings.FieldsFunc(refusal.Message, func(r rune) bool { return r == '\n' }), " ")))
	for _, detail := range refusal.Details {
		fmt.Fprintln(p.Stderr, "  "+terminal.Line(detail))
	}
	if refusal.Next != "" {
		fmt.Fprintln(p.Stderr, "Next: "+terminal.Line(refusal.Next))
	}
	return int(code)
}
