// Package hint has the next steps of the ledger's refusals that name a command or a flag, so that the ledger's rules
// do not depend on the command line. Each constant is a format for protocol.Error.WithNext.
package hint

import "github.com/ace-authority/ace/protocol"

// Next steps for assignments and attempts.
const (
	GiveTask                  = "give one with --task"
	GiveTaskOrListAssignments = "give its task with --task, or see ace-assign status"
	// RecompileContext takes the commit at which it was compiled.
	RecompileContext  = "compile it again with --task and --path, or pass --base %s"
	ChooseAnotherStep = "wait for it, end it, or choose another --step"
	// StartAnotherAttempt takes the assignment id.
	StartAnotherAttempt = "start another attempt with run --assignment %s"
	UseRetry            = "use ace-assign retry"
	UseRun              = "do the work under ace-assign run"
	ShowRecovery        = "ace-assign resume --dry-run says what it needs"
	// FinishUnscoped takes the attempt id.
	FinishUnscoped       = "stop its agent yourself, and run ace-assign attempt finish %s --verdict failed"
	BuildReceipt         = "correct it, or let ace-assign build it from --verdict, --check and --artifact"
	RetryWithNote        = "if that was wrong, terminate the attempt and retry it with --note"
	ListInbox            = "ace-assign inbox lists them"
	ListEvidence         = "ace-assign evidence list shows what it has"
	ListReadableEvidence = "ace-assign evidence list shows what it may read"
	// ShowRedactionReason takes the attempt id.
	ShowRedactionReason = "ace-assign show %s gives the reason"
)

// Next steps for piece delivery.
const (
	BeginWork       = "run ace-assign begin"
	TakePieceAgain  = "run ace-assign piece next, and return the nonce at its end"
	TakeAllPieces   = "take each with ace-assign piece next and piece ack, then run ace-assign begin; piece all --into DIR does all three"
	LaunchWithAgent = "launch it with --agent"
)

// Next steps for reviews.
const (
	RerunChecks      = "check it again with ace-assign review rerun"
	DecideReview     = "run ace-assign review approve or reject"
	WithdrawApproval = "to withdraw the approval, run ace-assign review assign"
	TakeOverReview   = "wait for it, or take the review over with ace-assign review assign"
	StartNewReview   = "start a new review with ace-assign review assign"
)

// Next steps for outside effects.
const (
	ListServiceRequests = "ace-assign service status lists them"
	// WaitForExecutor takes the request id and the attempt id.
	WaitForExecutor = "wait for its executor with ace-assign service status %s --attempt %s --wait"
	// InspectTarget takes the attempt id.
	InspectTarget         = "have its target inspected with ace-assign service settle --attempt %s"
	SettleService         = "run ace-assign service settle"
	AskSupervisorToSettle = "ask a supervisor to run ace-assign service settle"
)

// Next steps for tasks.
const (
	ListTasks   = "ace-assign tasks lists them"
	FinishMerge = "wait for it, or run ace-assign merge again"
	// ShowTask takes the task id.
	ShowTask       = "see ace-assign tasks %s"
	EndTaskAndWait = "terminate it if it has not ended, and try again once its --notify command has succeeded or failed eight times"
	ResubmitTask   = "submit it again with ace-assign run"
)

// FormatMeasureAgent returns the next step for an unregistered version or model of agent. model may be empty.
func FormatMeasureAgent(agent, model string) string {
	text := "measure it with: " + protocol.ProbeCommand(agent, model) + "; then launch again"
	if model != "" {
		text += " with --model " + model
	}
	return text
}
