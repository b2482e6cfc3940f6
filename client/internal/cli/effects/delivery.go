package effects

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/report"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/effect"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// The values of --operation that only read.
const (
	operationStatus = "status"
	operationReview = "review"
)

type deliveryFlags struct {
	requestFlags
	title, body, testsPath, reviewPath, mergeRequestID string
}

func newDeliveryCommand(s *session.Session) *cobra.Command {
	var f deliveryFlags
	cmd := &cobra.Command{
		Use: "delivery [TASK] [--operation create|update|review|status|ready|merge]", Short: "Take the candidate to a pull request, and merge it",
		Long: `Have the executor, which alone has the forge's token, take one step:

  create   push the candidate, and open a draft
  update   push the candidate, and change the title or the body
  status   show the pull request, the forge's checks and the requests so far
  review   the same, with the reviews that were given on the forge
  ready    end the draft; needs a succeeded result and an accepted review
  merge    merge it; needs the same, and the forge refuses any other head

With no operation, go on with what run --deliver asked for.

In local mode the policy is ace-services.json in the repository's git directory:

  {"schema": "ace.services/v1", "credentials": {"token": "/home/zoe/.forge-token"},
   "forges": {"hub": {"provider": "github", "url": "https://github.com",
     "credential": "token", "repositories": ["team/project"], "base_refs": ["main"],
     "grants": {"create": ["launcher"], "update": ["launcher"],
                "ready": ["launcher"], "merge": ["launcher"]}}}}`,
		Example: "  ace-assign delivery --operation create --title 'Fix the login'\n  ace-assign delivery fix-login --operation status",
		Args:    cobra.MatchAll(f.checkUsage, s.ParseTargetArgument(session.NoOperands)),
	}
	s.BindAttempt(cmd, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		switch f.Operation {
		case "":
			status, err := effect.CompleteGoal(ctx, attempt, func(request *protocol.ServiceReport) { s.PrintMessage(statustext.ExplainRequest(request)) })
			if err != nil {
				return err
			}
			return report.PrintOutcome(ctx, s, attempt.Client, status)
		case operationStatus, operationReview:
			return printPullRequest(ctx, s, attempt, protocol.ForgeQuery{Reviews: f.Operation == operationReview})
		}
		fields := protocol.ServiceInput{}
		for name, value := range map[string]string{protocol.InputTitle: f.title, protocol.InputBody: f.body} {
			if cmd.Flags().Changed(name) {
				fields[name] = value
			}
		}
		return f.runStep(ctx, s, attempt, fields)
	})
	flags := cmd.Flags()
	flags.StringVar(&f.Operation, "operation", "", "the `STEP` to take")
	flags.StringVar(&f.title, "title", "", "the pull request's `TITLE` (default: the commit's subject, with its message as the body)")
	flags.StringVar(&f.body, "body", "", "its description, as `TEXT`")
	flags.StringVar(&f.testsPath, "tests", "", "refuse unless the current result is the attempt_id and receipt_digest in this JSON `FILE`")
	flags.StringVar(&f.reviewPath, "review", "", "the same, in a `FILE` that names the result that was reviewed")
	flags.StringVar(&f.mergeRequestID, "service-request", "", "merge nothing, and check that the request with this `ID` merged the current candidate")
	f.bindFlags(cmd)
	return cmd
}

func (f *deliveryFlags) checkUsage(cmd *cobra.Command, _ []string) error {
	if err := checkNotEmpty(cmd, "operation", "tests", "review", "service-request"); err != nil {
		return err
	}
	isSet, operation := cmd.Flags().Changed, f.Operation
	isMutation := operation != "" && operation != operationStatus && operation != operationReview
	for _, name := range []string{"request", "service", "head", "candidate-generation", "mutation", "expected-generation"} {
		if isSet(name) && (!isMutation || f.mergeRequestID != "") {
			return fmt.Errorf("--%s is for one step that changes the pull request, named by --operation and without --service-request", name)
		}
	}
	switch {
	case isMutation && !protocol.IsDelivery(operation):
		return fmt.Errorf("%.40q is no operation of a delivery", operation)
	case (isSet("title") || isSet("body")) && operation != protocol.PullCreate && operation != protocol.PullUpdate:
		return errors.New("--title and --body are for create and update")
	case (isSet("tests") || isSet("review")) && !protocol.NeedsReview(operation), isSet("service-request") && operation != protocol.PullMerge:
		return errors.New("--tests and --review are for ready and merge, and --service-request is for merge")
	}
	return nil
}

func (f *deliveryFlags) runStep(ctx context.Context, s *session.Session, attempt *client.Attempt, fields protocol.ServiceInput) (err error) {
	request := f.buildRequest(s, fields)
	if request.Evidence, err = readEvidenceRefs(f.testsPath, f.reviewPath); err != nil {
		return err
	}
	var outcome *protocol.ServiceReport
	if f.mergeRequestID != "" {
		outcome, err = effect.CheckMerge(ctx, attempt, protocol.RequestID(f.mergeRequestID), request.Evidence)
	} else {
		outcome, err = request.ReconcileAndSend(ctx, attempt)
	}
	if err != nil {
		return err
	}
	return printRequestOutcome(s, outcome)
}

// readEvidenceRefs parses the file at each of paths that is not empty.
func readEvidenceRefs(paths ...string) (refs []protocol.EvidenceRef, err error) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		data, err := input.Read("reference", path, protocol.MaxFrameBytes)
		if err != nil {
			return nil, err
		}
		var ref protocol.EvidenceRef
		if err := protocol.DecodeJSON("reference", data, &ref); err != nil {
			return nil, input.NameFile(path, err)
		}
		refs = append(refs, ref)
	}
	return refs, nil
}

func printPullRequest(ctx context.Context, s *session.Session, attempt *client.Attempt, query protocol.ForgeQuery) error {
	forge, err := attempt.QueryForge(ctx, query)
	if err != nil {
		return err
	}
	history, err := client.Collect(attempt.ListServices(ctx))
	if err != nil {
		return err
	}
	rows := [][]string{{"forge", forge.Forge}, {"pull request", "none"}}
	if pull := forge.Pull; pull != nil {
		rows[1][1] = fmt.Sprintf("%d, %s at %s", pull.Number, pull.Stage(), pull.Head.Short())
		rows = append(rows, []string{"title", forge.Title}, []string{"address", pull.URL})
	}
	for _, check := range forge.Checks {
		rows = append(rows, []string{"check", check.Name + ": " + check.State})
	}
	for _, review := range forge.Reviews {
		rows = append(rows, []string{"review", fmt.Sprintf("%s, %s at %s: %s", review.Author, review.State, review.Head.Short(), review.Body)})
	}
	if len(history) > 0 {
		rows = append(append(rows, nil), listRequestRows(history)...)
	}
	return s.PrintTable(struct {
		*protocol.ForgeReport
		History []protocol.Service `json:"history"`
	}{forge, history}, rows)
}
