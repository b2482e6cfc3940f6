package handler

import (
	"context"
	"errors"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/store"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// findSlot returns the slot with the mapping or, if that has been removed, the first. It is zero in local mode.
func (h *Handler) findSlot(mapping string) config.Slot {
	if h.Slots == nil || len(h.Slots.Installed) == 0 {
		return config.Slot{}
	}
	return h.Slots.Installed[max(slices.IndexFunc(h.Slots.Installed, func(slot config.Slot) bool { return slot.Mapping == mapping }), 0)]
}

func (h *Handler) readSpec(blob record.Blob) (spec protocol.RunSpec, err error) {
	data, err := h.readBlob(blob)
	if err == nil {
		err = protocol.DecodeDocument("task's spec", data, &spec)
	}
	return spec, err
}

// selectChecks returns the checks of a task that runs in the slot with the mapping: the installed ones, or in local mode those of spec.
func (h *Handler) selectChecks(spec *protocol.RunSpec, mapping string) (checks config.InstalledChecks, err error) {
	if checks = h.findSlot(mapping).Checks; h.Slots == nil {
		checks.Commands, err = protocol.ParseChecks(spec.Reviews)
		if spec.ReviewAgent != nil {
			checks.Agent = &spec.ReviewAgent.Host
		}
	}
	checks.RequiresApproval = checks.RequiresApproval || spec.RequiresApproval
	return checks, err
}

// PlanChecks implements scheduler.Machine.
func (h *Handler) PlanChecks(ctx context.Context, attempt *ledger.Attempt) error {
	c := &call{Handler: h}
	defer c.cleanUp()
	plan, err := c.buildCheckPlan(ctx, attempt)
	if err != nil {
		return err
	}
	err = h.Engine.MutateInternal("plan_checks", attempt.ID, func(a *ledger.Attempt) (record.Events, error) { return a.PlanChecks(plan) }, c.staged...)
	if errors.Is(err, protocol.Conflict) {
		return nil // A person has taken the review, or stopped the attempt, meanwhile.
	}
	return err
}

func (c *call) buildCheckPlan(ctx context.Context, attempt *ledger.Attempt) (plan record.ChecksPlanned, err error) {
	task, err := c.Engine.GetTask(attempt.Task.ID)
	if err != nil {
		return plan, err
	}
	spec, err := c.readSpec(attempt.Task.Spec)
	if err != nil {
		return plan, err
	}
	checks, err := c.selectChecks(&spec, attempt.Mapping)
	if err != nil {
		return plan, err
	}
	request := store.BaselineRequest{
		Base: attempt.BaseHead, Head: attempt.GetCurrentCandidate().Head, Commands: append(spec.Setups, checks.Setup), Workdir: spec.Workdir, AllowedGlobs: spec.AllowChange,
	}
	for _, check := range checks.Commands {
		request.Commands = append(request.Commands, check.Command)
	}
	if check := task.MergeCheck; check != nil {
		checks.Agent, checks.RequiresApproval, request.Draft = nil, false, check.Draft
		if err := c.decodeUnlessRedacted(check.AllowedPaths, &request.AllowedPaths); err != nil {
			return plan, err
		}
	}
	baseline, err := c.Store.BuildBaseline(ctx, request)
	if err != nil {
		return plan, err
	}
	plan = record.ChecksPlanned{
		ReviewID: ledger.GetReviewID(uint64(len(attempt.Reviews)) + 1), CommandCount: len(checks.Commands), CheckedTrees: protocol.CheckedTrees{CandidateTree: baseline.CandidateTree},
		ReviewFiles: task.ReviewFiles, Agent: checks.Agent, RequiresApproval: checks.RequiresApproval, Installation: c.findSlot(attempt.Mapping).UnitManifest,
	}
	if plan.Checks, err = c.stageDocument(checks.Commands); err != nil || baseline.Head == "" || plan.CommandCount == 0 {
		return plan, err
	}
	plan.BaselineHead, plan.BaselineTree, plan.ChangedInputCount = baseline.Head, baseline.Tree, len(baseline.ChangedInputs)
	plan.ChangedInputs = new(record.Blob)
	*plan.ChangedInputs, err = c.stageDocument(baseline.ChangedInputs[:min(plan.ChangedInputCount, protocol.MaxListedInputs)])
	return plan, err
}
