package effects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/effect"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

func newServiceCommand(s *session.Session) *cobra.Command {
	return session.NewGroupCommand("service", "Ask the executor for an outside effect, follow it, or settle it",
		newServiceRequestCommand(s), newServiceStatusCommand(s), newServiceSettleCommand(s))
}

// requestFlags pin what a request is about.
type requestFlags struct {
	protocol.ServiceRequest
	mutation session.Mutation
}

func (f *requestFlags) bindFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.RequestID), "request", "", "an `ID` of yours; asking again with it reports the first request (default: a new one)")
	flags.StringVar(&f.Receiver, "service", "", "the receiver's `ID`, if several are installed")
	flags.StringVar((*string)(&f.Head), "head", "", "refuse unless the current candidate is this `COMMIT`")
	flags.IntVar(&f.CandidateGeneration, "candidate-generation", 0, "refuse unless the current candidate has generation `N`")
	f.mutation.BindFlags(cmd)
}

func (f *requestFlags) buildRequest(s *session.Session, fields protocol.ServiceInput) effect.Request {
	f.RequestID = cmp.Or(f.RequestID, protocol.RequestID(f.mutation.ID))
	return effect.Request{ServiceRequest: f.ServiceRequest, Input: fields, Options: f.mutation.ListOptions(), OnProgress: s.PrintMessage}
}

// checkNotEmpty is for flags that guard an effect. One that an unset variable left empty must not count as omitted.
func checkNotEmpty(cmd *cobra.Command, otherFlags ...string) error {
	for _, name := range append(otherFlags, "request", "service", "head", "mutation") {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

func printRequest(s *session.Session, report *protocol.ServiceReport) error {
	return s.PrintResult(report, "%s: %s", report.RequestID, statustext.ExplainRequest(report))
}

// printRequestOutcome returns nil only for an effect that is known to have happened.
func printRequestOutcome(s *session.Session, report *protocol.ServiceReport) error {
	err := client.CheckServiceOutcome(report)
	if err == nil || s.IsJSON {
		return cmp.Or(printRequest(s, report), err)
	}
	return err
}

func newServiceRequestCommand(s *session.Session) *cobra.Command {
	var flags requestFlags
	var inputPath string
	var settings []string
	cmd := s.BindAttempt(&cobra.Command{
		Use: "request [TASK] OPERATION", Short: "Have an operation of the policy performed on the current candidate, at most once",
		Args: cobra.MatchAll(s.ParseTargetArgument(session.OneOperand), func(cmd *cobra.Command, _ []string) error { return checkNotEmpty(cmd, "target", "input") }),
		Long: `Have the executor perform an operation of its policy on the current candidate, and
wait for the outcome. Repeating a request reports the first one. The exit code is
0 if it succeeded, 1 if it is known to have had no effect, and 6 otherwise.`,
		Example: "  ace-assign service request fix-login publish --target registry --set version=1.2.0",
	}, func(ctx context.Context, attempt *client.Attempt, operands []string) error {
		fields, err := parseServiceInput(inputPath, settings)
		if err != nil {
			return err
		}
		flags.Operation = operands[0]
		report, err := flags.buildRequest(s, fields).Send(ctx, attempt)
		if err != nil {
			return err
		}
		return printRequestOutcome(s, report)
	})
	cmd.Flags().StringVar(&flags.Target, "target", "", "one of the operation's targets, by its `NAME` (default: its only one)")
	cmd.Flags().StringArrayVar(&settings, "set", nil, "`NAME=VALUE` of the operation's input; repeatable")
	cmd.Flags().StringVar(&inputPath, "input", "", "a `FILE` with the input, as one JSON object of strings")
	flags.bindFlags(cmd)
	return cmd
}

// parseServiceInput merges the file at path, unless that is empty, with the values of --set.
func parseServiceInput(path string, settings []string) (protocol.ServiceInput, error) {
	fields := protocol.ServiceInput{}
	if path != "" {
		data, err := input.Read("input", path, protocol.MaxServiceInputBytes)
		if err != nil {
			return nil, err
		}
		fileFields, err := protocol.ParseServiceInput(data)
		if err != nil {
			return nil, input.NameFile(path, err)
		}
		maps.Copy(fields, fileFields)
	}
	for _, setting := range settings {
		name, value, hasValue := strings.Cut(setting, "=")
		if _, isRepeated := fields[name]; !hasValue || isRepeated {
			return nil, protocol.Invalid("--set needs NAME=VALUE, and each name once").WithNext("correct %.80q", name)
		}
		fields[name] = value
	}
	return fields, nil
}

func newServiceStatusCommand(s *session.Session) *cobra.Command {
	var shouldWait bool
	cmd := s.BindAttempt(&cobra.Command{
		Use: "status [TASK] [REQUEST]", Short: "List the requests of the attempt's assignment, or describe one", Args: s.ParseTargetArgument(session.OptionalOperand),
		Example: "  ace-assign service status fix-login",
	}, func(ctx context.Context, attempt *client.Attempt, operands []string) error {
		if len(operands) == 0 {
			requests, err := client.Collect(attempt.ListServices(ctx))
			if err != nil {
				return err
			}
			return s.PrintTable(struct {
				Requests []protocol.Service `json:"requests"`
			}{requests}, listRequestRows(requests))
		}
		getReport, printReport := attempt.GetService, printRequest
		if shouldWait {
			getReport, printReport = attempt.AwaitService, printRequestOutcome
		}
		report, err := getReport(ctx, protocol.RequestID(operands[0]))
		if err != nil {
			return err
		}
		return printReport(s, report)
	})
	cmd.Flags().BoolVar(&shouldWait, "wait", false, "wait for the request's executor, and exit as service request does")
	return cmd
}

func listRequestRows(requests []protocol.Service) [][]string {
	rows := [][]string{{"REQUEST", "ATTEMPT", "OPERATION", "TARGET", "HEAD", "STATE"}}
	for _, request := range requests {
		rows = append(rows, []string{string(request.RequestID), string(request.AttemptID), request.Operation, request.Target, request.Head.Short(), string(request.State)})
	}
	return rows
}

func newServiceSettleCommand(s *session.Session) *cobra.Command {
	return s.BindAttempt(&cobra.Command{
		Use: "settle [TASK]", Short: "Inspect the target of a failed or uncertain request, and record what is there", Args: s.ParseTargetArgument(session.NoOperands),
		Long: `Have the executor inspect the target of the assignment's unresolved request. If
the effect is there, the request has succeeded. If it is absent, the request is
failed-settled, and another may be made. Nothing is sent again. The exit code is
6 while the request stays unresolved.`,
		Example: "  ace-assign service settle fix-login",
	}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		isOperator := !s.IsInsideScope()
		report, err := attempt.InspectUnresolvedService(ctx, isOperator)
		switch {
		case err != nil:
			return err
		case report == nil:
			return s.PrintResult(struct{}{}, "no request is unresolved")
		case !report.State.Resolved():
			return printRequestOutcome(s, report)
		}
		if isOperator {
			_, err = attempt.Client.Attempt(report.AttemptID).WaitAndFinish(ctx)
		}
		return errors.Join(printRequest(s, report), err)
	})
}
