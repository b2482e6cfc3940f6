package executor

import (
	"context"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// maxCheckFieldBytes bounds the name, the description and the URL of a check in a report.
const maxCheckFieldBytes = 1 << 10

// buildReport answers a Query order for the forge called forgeName.
func (d *delivery) buildReport(ctx context.Context, forgeName string) (report *protocol.ForgeReport, err error) {
	report = &protocol.ForgeReport{Forge: forgeName}
	if d.pull != nil {
		report.Pull, report.Title = &d.pull.PullRequest, d.mask(d.pull.Title)
	}
	switch {
	case d.order.Query.MergeState:
		err = d.readMergeState(ctx, report)
	case d.pull != nil:
		if report.Checks, err = d.provider.Checks(ctx, d.pull.Head); err == nil && d.order.Query.Reviews {
			report.Reviews, err = d.provider.Reviews(ctx, d.pull.Number)
		}
	}
	d.sanitizeChecks(report.Checks)
	d.sanitizeChecks(report.RequiredChecks)
	for index, review := range report.Reviews {
		report.Reviews[index].Body = d.mask(review.Body)
	}
	return report, err
}

// readMergeState sets report.BaseHead and, if the pull request is open, report.RequiredChecks.
func (d *delivery) readMergeState(ctx context.Context, report *protocol.ForgeReport) error {
	base, err := d.provider.GetBaseBranch(ctx)
	if report.BaseHead = base.Head; err == nil && d.pull != nil && d.pull.Open {
		report.RequiredChecks, err = d.provider.ListRequiredChecks(ctx, base, d.pull.Head)
	}
	return err
}

// sanitizeChecks masks each text field before it truncates it, because a part of a credential could not be recognized.
func (d *delivery) sanitizeChecks(checks []protocol.ForgeCheck) {
	for index := range checks {
		check := &checks[index]
		for _, field := range []*string{&check.Name, &check.Description, &check.URL} {
			masked := d.mask(*field)
			*field = strings.ToValidUTF8(masked[:min(len(masked), maxCheckFieldBytes)], "")
		}
	}
}
