package worker

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/submit"
	"github.com/ace-authority/ace/protocol"
)

func newSubmitCommand(s *session.Session) *cobra.Command {
	request := submit.Request{OnWarning: s.PrintMessage}
	cmd := s.BindAttempt(&cobra.Command{
		Use:   "submit --verdict succeeded|failed [flags]",
		Short: "Submit HEAD as the candidate, with a receipt",
		Long: `Submit HEAD as the candidate, and a receipt with the verdict, checks and artifacts.
Commit first: what is not committed is not in the candidate.

A succeeded result needs an open gate, at least one artifact and at least one
check, all passed. A failed result is always accepted. To correct a result,
submit again.`,
		Example: `  ace-assign submit --verdict succeeded --check tests=passed --artifact test.log`,
	}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		reply, err := request.Send(ctx, attempt)
		if err != nil {
			return err
		}
		return printResultReply(s, reply)
	})
	flags := cmd.Flags()
	flags.StringVar(&request.Verdict, "verdict", "", "the `VERDICT`: succeeded or failed")
	flags.StringArrayVar(&request.Checks, "check", nil, "`NAME=RESULT` of a check that you ran: passed, failed or skipped; repeatable")
	flags.StringArrayVar(&request.Artifacts, "artifact", nil, "a `FILE` to keep as evidence, under this name; repeatable")
	_ = cmd.MarkFlagRequired("verdict")
	return cmd
}

func printResultReply(s *session.Session, reply client.Reply[protocol.Result]) error {
	return s.PrintResult(session.AddPosition(reply.Body, reply.Position), "submitted %s: %s at %s", reply.Body.ResultID, reply.Body.Verdict, reply.Body.Head.Short())
}

// explicitFlags are those that submit-candidate and submit-result share.
type explicitFlags struct {
	submit.Explicit
	mutation session.Mutation
}

func (f *explicitFlags) bindFlags(cmd *cobra.Command, defaultHead string) {
	cmd.Flags().StringVar((*string)(&f.Head), "head", "", "the candidate's full `COMMIT` id (default: "+defaultHead+")")
	cmd.Flags().IntVar(&f.Generation, "candidate-generation", submit.CurrentGeneration, "the current candidate generation `N`, 0 before the first (default: read it)")
	cmd.Flags().Lookup("candidate-generation").DefValue = "0" // The help then omits the sentinel.
	f.mutation.BindFlags(cmd)
}

func newSubmitCandidateCommand(s *session.Session) *cobra.Command {
	var flags explicitFlags
	var bundlePath string
	cmd := s.BindAttempt(&cobra.Command{
		Use: "submit-candidate [flags]", Short: "Submit a commit, with no result yet",
		Example: `  git bundle create candidate.bundle "$ACE_BASE_HEAD..HEAD"
  ace-assign submit-candidate --head "$(git rev-parse HEAD)" --bundle candidate.bundle \
    --candidate-generation 0 --expected-generation 12 --mutation first-candidate`,
	}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		flags.Options = flags.mutation.ListOptions()
		candidate, err := flags.SubmitCandidate(ctx, attempt, bundlePath)
		if err != nil {
			return err
		}
		return s.PrintResult(session.AddPosition(candidate, flags.mutation.Position), "submitted %s as candidate generation %d", candidate.Head.Short(), candidate.CandidateGeneration)
	})
	flags.bindFlags(cmd, "HEAD")
	cmd.Flags().StringVar(&bundlePath, "bundle", "", "a git bundle `FILE` of the commits since the base (default: make one of HEAD)")
	return cmd
}

func newSubmitResultCommand(s *session.Session) *cobra.Command {
	var flags explicitFlags
	var receiptPath string
	var artifactPaths []string
	cmd := s.BindAttempt(&cobra.Command{
		Use: "submit-result --receipt FILE [flags]", Short: "Submit a receipt of your own for the current candidate",
		Example: `  ace-assign submit-result --receipt result.json --artifact test.log \
    --candidate-generation 1 --expected-generation 13 --mutation first-result`,
	}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		flags.Options = flags.mutation.ListOptions()
		reply, err := flags.SubmitResult(ctx, attempt, receiptPath, artifactPaths)
		if err != nil {
			return err
		}
		return printResultReply(s, reply)
	})
	flags.bindFlags(cmd, "the current candidate")
	cmd.Flags().StringVar(&receiptPath, "receipt", "", "the receipt, a JSON `FILE`")
	cmd.Flags().StringArrayVar(&artifactPaths, "artifact", nil, "the `FILE` of each artifact, in the receipt's order; repeatable")
	_ = cmd.MarkFlagRequired("receipt")
	return cmd
}
