package truth

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

const inputInvalid = "truth-reconciliation-input-invalid"

// ParseInput reads one input file.
func ParseInput(name string, data []byte) (*Input, error) {
	in, _, err := shape.Decode[Input](name, data)
	if err == nil {
		err = in.normalize()
	}
	return in, fault.Recode(inputInvalid, err)
}

// ParseReview reads a review that reconcile-truth printed.
func ParseReview(name string, data []byte) (*Review, error) {
	review, err := shape.DecodeSealed(name, data, "bundleDigest", func(r *Review) canon.Digest { return r.BundleDigest })
	if err != nil {
		return nil, fault.Recode(inputInvalid, err)
	}
	review.fileDigest = canon.SumBytes(data)
	return review, nil
}

// normalize cleans every path, and sorts the lists that inputs must agree on.
func (in *Input) normalize() error {
	problems := []error{contract.CleanPaths(in.Task.Paths)}
	scopes := func(list []contract.Scope) {
		for i := range list {
			problems = append(problems, list[i].Normalize())
		}
	}
	for i := range in.Current.Items {
		problems = append(problems, in.Current.Items[i].Scope.Normalize())
	}
	for _, c := range in.Candidates {
		problems = append(problems, contract.CleanPaths(c.ChangedPaths))
		for i := range c.ItemChanges {
			problems = append(problems, c.ItemChanges[i].Scope.Normalize())
		}
		for _, change := range c.SourceChanges {
			scopes(change.Scopes)
		}
		for _, evidence := range c.Evidence {
			problems = append(problems, contract.CleanPaths(evidence.ChangedPaths))
		}
	}
	for _, finding := range in.GlobalFindings {
		scopes(finding.Scopes)
	}
	in.Task.Paths = canon.Collated(in.Task.Paths)
	slices.SortFunc(in.Current.Items, func(a, b BaselineItem) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(in.Current.Sources, func(a, b store.LockedSource) int { return cmp.Compare(a.ID, b.ID) })
	return errors.Join(problems...)
}

// pool merges inputs that describe the same task and baseline.
func pool(inputs []*Input) (*Input, error) {
	common := func(in *Input) canon.Digest { return canon.Sum([]any{in.ProjectID, in.Task, in.Current}) }
	pooled := *inputs[0]
	for _, in := range inputs[1:] {
		if common(in) != common(&pooled) {
			return nil, fault.Invalid(inputInvalid, "the inputs differ in projectId, task or current; reconcile them separately")
		}
		if pooled.Attempt = cmp.Or(pooled.Attempt, in.Attempt); in.Attempt != nil && canon.Sum(in.Attempt) != canon.Sum(pooled.Attempt) {
			return nil, fault.Invalid(inputInvalid, "the inputs hold different resolution attempts; give one")
		}
		pooled.Candidates = append(pooled.Candidates, in.Candidates...)
		pooled.GlobalFindings = append(pooled.GlobalFindings, in.GlobalFindings...)
	}
	slices.SortFunc(pooled.Candidates, func(a, b Candidate) int { return cmp.Compare(a.ID, b.ID) })
	for i := 1; i < len(pooled.Candidates); i++ {
		if id := pooled.Candidates[i].ID; id == pooled.Candidates[i-1].ID {
			return nil, fault.Invalid(inputInvalid, "two inputs hold the candidate %s; keep it in one", id)
		}
	}
	return &pooled, nil
}
