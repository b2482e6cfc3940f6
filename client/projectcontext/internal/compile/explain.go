package compile

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// ExitCode is 0 only for a ready task.
func (r *Result) ExitCode() fault.Exit {
	if r.Ready() {
		return fault.ExitOK
	}
	return fault.ExitRefused
}

// String sums the result up for a person. It holds no part of the prompt.
func (r *Result) String() string {
	if r.Ready() {
		return fmt.Sprintf("Ready: %d of %d applicable items, %s, %d bytes. Print the context with --prompt.", len(r.chosen), len(r.applicable), r.mode, r.bytes)
	}
	lines := canon.Map(r.obstacles(), func(f *Finding) string { return fmt.Sprintf("\n  %s: %s", f.Code, f.Message) })
	return fmt.Sprintf("Withheld (%s):%s", r.health(), strings.Join(lines, ""))
}

// Explain says of every item in the contract why it is in or out. Unlike the
// bundle it names items of other scopes, so it is for people only.
func (r *Result) Explain() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, c := range r.chosen {
		fmt.Fprintf(table, "in\t%s\t%s\n", c.ID, strings.Join(canon.Map(canon.Set(c.reasons), r.inWords), "; "))
	}
	for _, item := range r.store.Items {
		if !r.isChosen(item.ID) {
			fmt.Fprintf(table, "out\t%s\t%s\n", item.ID, r.whyOut(item))
		}
	}
	table.Flush()
	return text.String() + "\n" + r.String()
}

func (r *Result) inWords(reason string) string {
	switch kind, detail, _ := strings.Cut(reason, ":"); kind {
	case "mandatory-kind":
		return "mandatory for these paths"
	case "term":
		return fmt.Sprintf("shares the word %q with the task", detail)
	case "dependency-of":
		return "required by " + detail
	case "explicit-item-id", "targeted-expansion":
		return "asked for"
	case "complete-baseline":
		if r.query.Level == Complete {
			return "everything that applies was asked for"
		}
		return "everything that applies fits"
	}
	return "kept from the previous bundle"
}

func (r *Result) whyOut(item *contract.Item) string {
	switch {
	case item.Status != contract.Approved:
		return string(item.Status)
	case r.candidates[item.ID] != nil && r.query.Level == Expanded:
		return "applies, but was not asked for"
	case r.candidates[item.ID] != nil:
		return "applies, but shares no word with the task"
	case !r.reaches(item.Scope):
		return "its scope is " + item.Scope.String()
	}
	return "overridden by " + canon.Brief(r.applicableOverriders(item))
}
