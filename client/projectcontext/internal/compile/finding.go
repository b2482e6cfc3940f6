package compile

import (
	"fmt"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
)

// Severity is how much a finding matters. The worst one is the task's health.
type Severity string

// The severities. Attention never withholds a delivery.
const (
	Ready          Severity = "ready"
	Attention      Severity = "attention"
	NeedsExpansion Severity = "needs-expansion"
	Blocked        Severity = "blocked"
)

// Code names a kind of finding.
type Code string

// Shape lists every code that a bundle may hold.
func (Code) Shape() string {
	return "enum=contract-baseline-stale|sources-lock-baseline-stale|projections-lock-baseline-stale" +
		"|contract-conflict|declared-dependency-missing|item-approval-pending|scope-override-invalid" +
		"|requested-item-unavailable|requested-item-not-effective|requested-item-out-of-scope" +
		"|source-lock-missing|source-lock-mismatch|source-drift" +
		"|verification-failed|verification-source-incompatible|registration-coverage-review-required" +
		"|delivery-budget-insufficient|read-target-budget-insufficient|soft-read-target-exceeded|soft-audit-budget-exceeded" +
		"|context-query-previous-stale|context-query-previous-task-mismatch|context-query-previous-digest-mismatch" +
		"|context-query-previous-item-invalid|context-query-expansion-depth-exceeded|context-query-budget-shrunk" +
		"|expansion-request-unavailable|task-candidate-miss|cross-module-context|routing-index-fallback" +
		"|truth-finding-open|truth-review-stale" +
		"|projection-missing|projection-unreadable|projection-stale|projection-ownership-conflict" +
		"|ai-entry-missing|ai-entry-unreadable|ai-entry-ownership-conflict"
}

// The codes that the guarantees depend on.
const (
	dependencyMissing Code = "declared-dependency-missing"
	notEffective      Code = "requested-item-not-effective"
	outOfScope        Code = "requested-item-out-of-scope"
	candidateMiss     Code = "task-candidate-miss"
)

// Finding is something that a query noticed.
type Finding struct {
	Code           Code              `json:"code"`
	Severity       Severity          `json:"severity" shape:"enum=attention|needs-expansion|blocked"`
	Message        string            `json:"message,omitzero"`
	ItemID         contract.ItemID   `json:"itemId,omitzero"`
	RequiredItemID contract.ItemID   `json:"requiredItemId,omitzero"`
	ItemIDs        []contract.ItemID `json:"itemIds,omitzero" shape:"sorted"`
	SourceID       contract.SourceID `json:"sourceId,omitzero"`
	Subject        contract.Subject  `json:"subject,omitzero"`
	Path           string            `json:"path,omitzero"`
	State          string            `json:"state,omitzero"`
	Limit          int               `json:"limit,omitzero"`
	Required       int               `json:"required,omitzero"`
}

// findings is a list that says each thing once.
type findings struct {
	list []*Finding
	seen map[[2]string]*Finding
}

// add records a finding and returns it, for its details to be filled in.
func (f *findings) add(severity Severity, code Code, format string, args ...any) *Finding {
	finding := &Finding{Code: code, Severity: severity, Message: fmt.Sprintf(format, args...)}
	key := [2]string{string(code), finding.Message}
	if earlier := f.seen[key]; earlier != nil {
		if severity == Blocked {
			earlier.Severity = Blocked
		}
		return earlier
	}
	if f.seen == nil {
		f.seen = map[[2]string]*Finding{}
	}
	f.seen[key], f.list = finding, append(f.list, finding)
	return finding
}

func (f *findings) block(code Code, format string, args ...any) *Finding {
	return f.add(Blocked, code, format, args...)
}

// adopt records a finding about the project under code.
func (f *findings) adopt(code string, project contract.Finding, blocks bool) {
	severity := Attention
	if blocks {
		severity = Blocked
	}
	finding := f.add(severity, Code(code), "%s", project.Message)
	finding.ItemID, finding.ItemIDs, finding.Subject = project.Item, project.Items, project.Subject
	finding.SourceID, finding.Path = project.Source, project.Path
}

func (f *findings) has(codes ...Code) bool {
	return slices.ContainsFunc(f.list, func(finding *Finding) bool { return slices.Contains(codes, finding.Code) })
}

func (f *findings) health() Severity {
	for _, worst := range []Severity{Blocked, NeedsExpansion} {
		if slices.ContainsFunc(f.list, func(finding *Finding) bool { return finding.Severity == worst }) {
			return worst
		}
	}
	return Ready
}

func (f *Finding) over(limit, required int) { f.Limit, f.Required = limit, required }
