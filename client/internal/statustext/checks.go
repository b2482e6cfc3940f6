package statustext

import (
	"fmt"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// ExplainCheck returns the result of a check on each tree, with the scope that has its log.
func ExplainCheck(check *protocol.CheckResult) string {
	var parts []string
	for _, target := range []protocol.CheckTarget{protocol.OnCandidate, protocol.ByAgent, protocol.OnBaseline} {
		if run := check.FindLastRun(target); run != nil && target == protocol.OnBaseline {
			parts = append(parts, fmt.Sprintf("on the baseline tree %s (%s)", run.Describe(), run.Scope))
		} else if run != nil {
			parts = append(parts, fmt.Sprintf("%s (%s)", run.Describe(), run.Scope))
		}
	}
	if len(parts) == 0 {
		return "not run"
	}
	return strings.Join(parts, "; ")
}

// ListChangedInputs returns at most limit of the changed check inputs, and then a line that counts the others.
func ListChangedInputs(report *protocol.CheckReport, limit int) []string {
	lines := append([]string{}, report.ChangedInputs[:min(len(report.ChangedInputs), limit)]...)
	if moreCount := report.ChangedInputCount - len(lines); moreCount > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", moreCount))
	}
	return lines
}

// FormatChecks returns how many checks have passed, such as "2/3", or "-" for a nil summary.
func FormatChecks(summary *protocol.CheckSummary) string {
	if summary == nil {
		return "-"
	}
	return fmt.Sprintf("%d/%d", summary.PassedCount, summary.Count)
}

// FormatDiff returns a size such as "2 files +10 -3", or "-" for nil.
func FormatDiff(size *protocol.DiffSize) string {
	if size == nil {
		return "-"
	}
	return fmt.Sprintf("%s +%d -%d", FormatCount(size.FileCount, "file"), size.Insertions, size.Deletions)
}
