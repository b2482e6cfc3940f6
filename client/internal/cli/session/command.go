package session

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// Operands is how many arguments a command takes after the one that names its target.
type Operands struct{ Min, Max int }

// The operands that commands take.
var (
	NoOperands      = Operands{}
	OneOperand      = Operands{Min: 1, Max: 1}
	OptionalOperand = Operands{Max: 1}
	AnyOperands     = Operands{Max: math.MaxInt}
)

// BindTargetFlags defines --attempt and --assignment.
func (s *Session) BindTargetFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.TargetName, "attempt", "", "the attempt or the task, by `NAME`, id or a prefix of that; inside a scope, its own")
	cmd.Flags().StringVar(&s.AssignmentName, "assignment", "", "the `ID` of the assignment that it must belong to")
}

// ParseTargetArgument returns a cobra.Command.Args that takes the target from the first argument.
// That is an operand instead if the command needs it as one, or if it may be one and the target is known already.
func (s *Session) ParseTargetArgument(operands Operands) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > operands.Max || len(args) > operands.Min && s.TargetName == "" && !s.IsInsideScope() {
			if s.TargetName != "" && s.TargetName != args[0] {
				return errors.New("the argument and --attempt name different attempts")
			}
			s.TargetName, s.hasTargetArgument, args = args[0], true, args[1:]
		}
		return cobra.RangeArgs(operands.Min, operands.Max)(cmd, args)
	}
}

// BindTarget makes cmd call action with its target, which may be pending, and with its other arguments.
func (s *Session) BindTarget(cmd *cobra.Command, action func(ctx context.Context, target *Target, operands []string) error) *cobra.Command {
	s.BindTargetFlags(cmd)
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !s.HasTarget() {
			return protocol.Invalid("%s needs an attempt, and this process is not inside one", strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")).
				WithNext("name a task or pass --attempt ID; ace-assign status lists the attempts")
		}
		if s.hasTargetArgument {
			args = args[1:]
		}
		c, err := s.Connect(cmd.Context())
		if err != nil {
			return err
		}
		return s.RunOnTarget(cmd.Context(), c, func(target *Target) error { return action(cmd.Context(), target, args) })
	}
	return cmd
}

// BindAttempt is BindTarget for a command that needs an attempt that has started.
func (s *Session) BindAttempt(cmd *cobra.Command, action func(ctx context.Context, attempt *client.Attempt, operands []string) error) *cobra.Command {
	return s.BindTarget(cmd, func(ctx context.Context, target *Target, operands []string) error {
		if err := target.CheckStarted(ctx); err != nil {
			return err
		}
		return action(ctx, target.Attempt, operands)
	})
}

// NewGroupCommand returns a command that has the examples of subcommands, and refuses to run without one of them.
func NewGroupCommand(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, RunE: func(*cobra.Command, []string) error { return nil }}
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return cobra.NoArgs(cmd, args)
		}
		return errors.New(name + " needs a subcommand")
	}
	for i, subcommand := range subcommands {
		if i > 0 {
			cmd.Example += "\n"
		}
		cmd.Example += subcommand.Example
	}
	cmd.AddCommand(subcommands...)
	return cmd
}

// BindTimeoutFlag adds --timeout to cmd. It refuses a negative value.
func BindTimeoutFlag(cmd *cobra.Command, timeout *time.Duration, usage string) {
	cmd.Flags().Func("timeout", usage, func(text string) (err error) {
		if *timeout, err = ParseAge(text); err != nil {
			return errors.New("not a duration such as 90s, 12h or 2d")
		}
		return nil
	})
}

// WithOptionalTimeout is context.WithTimeout for the value of a --timeout flag, where zero means no limit.
func WithOptionalTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}
