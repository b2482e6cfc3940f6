package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// MaxShownInputs bounds the changed check inputs in text output.
const MaxShownInputs = 50

// FetchChecks returns nil if the attempt has had no checks, or if the caller may not read them.
func FetchChecks(ctx context.Context, c *client.Client, status *protocol.Status) (*protocol.CheckReport, error) {
	if status.Checks == nil {
		return nil, nil
	}
	checks, err := c.Attempt(status.AttemptID).FetchCheckReport(ctx)
	if errors.Is(err, protocol.Unauthorized) || errors.Is(err, protocol.Missing) {
		return nil, nil
	}
	return checks, err
}

// listCheckRows returns the text form of checks, which may be nil.
func listCheckRows(checks *protocol.CheckReport) (rows [][]string) {
	if checks == nil {
		return nil
	}
	addLines := func(label, indent, text string) {
		for line := range strings.Lines(text) {
			rows, label = append(rows, []string{label, indent + strings.TrimRight(line, "\r\n")}), ""
		}
	}
	for _, check := range checks.Checks {
		addLines("check", "", check.Name+": "+statustext.ExplainCheck(&check))
		addLines("", "  ", check.Command)
	}
	addLines("findings", "", checks.Findings)
	trees := checks.CandidateTree
	if checks.HasReviewFiles {
		trees += ", with held-out files"
	}
	addLines("tree", "", trees)
	if checks.BaselineTree != "" {
		addLines("baseline", "", fmt.Sprintf("%s, with these check inputs as in the base:", checks.BaselineTree))
	}
	for _, path := range statustext.ListChangedInputs(checks, MaxShownInputs) {
		rows = append(rows, []string{"", "  " + path})
	}
	return rows
}

// explainReview returns the verdict of status.Review with who gave it, or what it waits for.
func explainReview(status *protocol.Status) string {
	review := status.Review
	verdictOrAssignee := cmp.Or(string(review.Verdict), fmt.Sprintf("assigned to pid %d", review.ReviewerPID))
	switch {
	case review.DecidedBy != nil:
		return fmt.Sprintf("%s by %s", review.Verdict, review.DecidedBy.Name)
	case review.ReviewerPID == 0 && status.Checks != nil:
		return fmt.Sprintf("%s; checks: %s", cmp.Or(review.Verdict, "no verdict"), status.Checks.State)
	case status.ReviewScope != nil && status.Checks == nil:
		return verdictOrAssignee + ", " + statustext.ExplainScope(*status.ReviewScope)
	}
	return verdictOrAssignee
}
