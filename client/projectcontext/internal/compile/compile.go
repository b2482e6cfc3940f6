// Package compile turns a contract and a task into a prompt, or into the
// reasons why there is none. It writes nothing.
package compile

import (
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
	"github.com/ace-authority/ace/client/projectcontext/internal/truth"
)

// Request is a query and the documents that go with it.
type Request struct {
	Query *Query
	// Previous is the bundle that an expansion builds on.
	Previous *Bundle
	// Review, if set, withholds the delivery while its findings concern the task.
	Review *truth.Review
}

// Result is a compiled query.
type Result struct {
	*selection
	// delivered is the previous bundle's selection, if it was ready.
	delivered *selection

	sources      []*contract.Source // of the chosen items
	readTargets  []ReadTarget
	globalHealth string
	registration string
}

// Compile answers a request from the store.
func Compile(s *store.Store, request Request) (*Result, error) {
	q := request.Query
	switch {
	case q.ProjectID != s.Project().ID:
		return nil, fault.Invalid("context-query-project-mismatch", "the query is for the project %s, not %s", q.ProjectID, s.Project().ID)
	case q.Level == Expanded && request.Previous == nil:
		return nil, fault.Invalid("context-query-previous-required", "an expansion needs the bundle that it expands; give it with --previous")
	case q.Level != Expanded && request.Previous != nil:
		return nil, fault.Invalid("context-query-previous-not-allowed", "--previous is only for an expansion, and this query is %s", q.Level)
	case request.Review != nil && request.Review.Project.ID != q.ProjectID:
		return nil, fault.Invalid("context-query-project-mismatch", "the truth review is for the project %s, not %s", request.Review.Project.ID, q.ProjectID)
	}
	rules, err := readProfile(s)
	if err != nil {
		return nil, err
	}
	if loop := s.OverrideLoop(); loop != nil {
		return nil, fault.Invalid(loop[0].Code, "%s", loop[0].Message)
	}
	r := &Result{selection: newSelection(s, q, rules), globalHealth: "not-checked", registration: "not-checked"}
	r.checkSnapshots()
	if request.Previous != nil {
		r.inherit(request.Previous)
	}
	r.choose()
	r.auditChosen()
	r.auditContract()
	if r.strict() {
		if err := r.auditProject(); err != nil {
			return nil, err
		}
	}
	if request.Review != nil {
		r.auditTruth(request.Review)
	}
	r.checkSufficiency()
	r.checkBudgets()
	return r, nil
}

func (r *Result) strict() bool {
	return r.query.Freshness == StrictCurrent || r.query.Level == Complete
}

func (r *Result) checkSnapshots() {
	asked, live := r.query.Snapshots, r.store.Snapshots
	for _, file := range []struct {
		code  Code
		path  string
		stale bool
	}{
		{"contract-baseline-stale", store.ContractFile, asked.Contract != live.Contract},
		{"sources-lock-baseline-stale", store.SourcesFile, asked.SourcesLock != live.SourcesLock},
		{"projections-lock-baseline-stale", store.ProjectionsFile, asked.ProjectionsLock != live.ProjectionsLock},
	} {
		if file.stale {
			r.globalHealth = "snapshot-stale"
			r.block(file.code, "%s has changed since the query was made; start a new query", file.path)
		}
	}
}

// checkSufficiency asks for an expansion when a first selection is likely to lack something.
func (r *Result) checkSufficiency() {
	if r.query.Level != Initial || r.mode != ModeAdaptive {
		return
	}
	const remedy = "expand with --previous and --want, or take everything with --complete-below"
	if deferred := r.deferred(); len(deferred) > 0 && !r.routedChosen() {
		r.add(NeedsExpansion, candidateMiss, "the task's words match none of the facts and references for its paths (%s); name one in the task, %s",
			canon.Brief(contract.IDs(itemsOf(deferred))), remedy)
	}
	var modules []string
	for _, path := range r.query.Task.Paths {
		if module, _, _ := strings.Cut(path, "/"); module != contract.Root {
			modules = append(modules, module)
		}
	}
	if modules = canon.Set(modules); len(modules) > 1 {
		r.add(NeedsExpansion, "cross-module-context", "the task spans %s, and their context is too large to send whole; split the task, %s", canon.Brief(modules), remedy)
	}
}

func (r *Result) routedChosen() bool {
	return len(canon.Filter(r.chosen, func(c *candidate) bool { return !c.Kind.Mandatory() })) > 0
}

func (r *Result) checkBudgets() {
	budget, reads := r.query.Budget, len(r.readTargets)
	if r.bytes > budget.Delivery.Max {
		r.block("delivery-budget-insufficient", "the prompt needs %d bytes and the limit is %d; narrow the task, or raise the delivery budget (--max-bytes)",
			r.bytes, budget.Delivery.Max).over(budget.Delivery.Max, r.bytes)
	}
	if reads > budget.ReadTargets.Max {
		r.block("read-target-budget-insufficient", "the task points at %d paths and the limit is %d; narrow the task, or raise that budget (--max-read-targets)",
			reads, budget.ReadTargets.Max).over(budget.ReadTargets.Max, reads)
	}
	if reads > budget.ReadTargets.Target {
		r.add(Attention, "soft-read-target-exceeded", "the task points at more paths than its target").over(budget.ReadTargets.Target, reads)
	}
}

// Ready reports whether there is a prompt.
func (r *Result) Ready() bool { return r.health() == Ready }

// obstacles returns the findings that withhold the delivery.
func (r *Result) obstacles() []*Finding {
	return canon.Filter(r.list, func(f *Finding) bool { return f.Severity != Attention })
}

// Prompt returns the text for a model, or an error if it is withheld.
func (r *Result) Prompt() ([]byte, error) {
	if r.Ready() {
		return r.prompt(), nil
	}
	obstacles := r.obstacles()
	return nil, fault.Refused("adaptive-context-delivery-withheld", "%s (%s; reasons in all: %d, listed by --explain or --json)",
		obstacles[0].Message, obstacles[0].Code, len(obstacles))
}
