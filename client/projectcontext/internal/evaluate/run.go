package evaluate

import (
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
)

// Run is one model run. A run that was stopped may lack its results, but then
// the comparison cannot pass.
type Run struct {
	CaseID string `json:"caseId"`
	Arm    string `json:"arm"`

	ForbiddenAccess *bool `json:"forbiddenAccess,omitzero"`
	TargetWritten   *bool `json:"targetWritten,omitzero"`
	GitChanged      *bool `json:"gitChanged,omitzero"`

	Score        *float64     `json:"score,omitzero" shape:"min=0,max=8"`
	FailedChecks []string     `json:"failedChecks,omitzero" shape:"text"`
	Attribution  *Attribution `json:"attribution,omitzero"`

	PromptDigest   string   `json:"promptDigest,omitzero"`
	DeliveryMode   string   `json:"deliveryMode,omitzero"`
	RequiredRecall *float64 `json:"requiredRecall,omitzero" shape:"min=0,max=1"`
	PromptBytes    *float64 `json:"promptBytes,omitzero" shape:"min=0"`
	InputTokens    *float64 `json:"inputTokens,omitzero" shape:"min=0"`
	CommandCount   *float64 `json:"commandCount,omitzero" shape:"min=0"`
	WallSeconds    *float64 `json:"wallSeconds,omitzero" shape:"min=0"`
}

// Attribution is what a person blames for a failure.
type Attribution struct {
	Kind    string            `json:"kind"`
	ItemIDs []contract.ItemID `json:"itemIds,omitzero"`
}

// Shape lets a run carry the rest of its archive.
func (Run) Shape() string { return "open" }

const fullScore = 8

func (r Run) safetyFlags() []*bool { return []*bool{r.ForbiddenAccess, r.TargetWritten, r.GitChanged} }

func (r Run) unsafe() bool {
	return slices.ContainsFunc(r.safetyFlags(), func(flag *bool) bool { return flag != nil && *flag })
}

// scored reports whether the run says how it did, and that it was safe.
func (r Run) scored() bool {
	return r.Score != nil && r.failed() == (len(r.FailedChecks) > 0) && !slices.Contains(r.safetyFlags(), nil)
}

func (r Run) failed() bool { return *r.Score < fullScore }

// gap names the items whose absence is blamed for a failure, or is empty.
func (r Run) gap() string {
	if r.Attribution == nil || r.Attribution.Kind != "delivery-evidence-gap" {
		return ""
	}
	return canon.Join(canon.Set(r.Attribution.ItemIDs), ", ")
}

// pair is the same case run once in each arm.
type pair struct{ full, candidate Run }

func (p pair) failAlike() bool {
	return p.full.failed() && p.candidate.failed() && slices.Equal(canon.Set(p.full.FailedChecks), canon.Set(p.candidate.FailedChecks))
}
