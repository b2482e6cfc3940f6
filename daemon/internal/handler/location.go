package handler

import (
	"context"
	"errors"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// Slots has the installed slots of protected mode, and their driver.
type Slots struct {
	Installed []config.Slot
	Systemd   *scope.Systemd
	// ForbidsSelfApproval is that of config.Team.
	ForbidsSelfApproval bool
}

// scopeLocation is where a scope can run: a cell of a slot, or the local machine.
type scopeLocation struct {
	mapping, actor string
	cell           record.Cell
	// confinement is that of the plan, in local mode.
	confinement protocol.Confinement
	// needsNetwork is engine.Mutation.NeedsNetwork.
	needsNetwork bool
	// slot is nil in local mode.
	slot *config.Slot
	// stageCommand stages the plan and the wrapper for this location.
	stageCommand func() (record.Command, error)
}

// listLocations returns the locations for a check on target or, if that is empty, for a worker. In local mode the request supplies the command.
func (c *call) listLocations(plan protocol.Plan, mapping string, target protocol.CheckTarget) (locations []scopeLocation, err error) {
	if given := plan != (protocol.Plan{}); given != (c.Slots == nil) || given != (c.wire.CountRemainingParts() == 1) {
		return nil, protocol.Invalid("a plan and its wrapper are needed in local mode, and refused in protected mode, where they are installed")
	}
	if c.Slots == nil && mapping == "" {
		return []scopeLocation{{actor: c.WorkerActor, confinement: plan.Confinement, stageCommand: func() (record.Command, error) { return c.receiveCommand(plan) }}}, nil
	}
	for _, slot := range c.listCallerSlots(mapping) {
		cell := &slot.Worker
		if target.IsCommand() {
			cell = slot.Review
		}
		// Without an installed reviewing agent, the worker's wrapper would start the worker.
		if cell != nil && (target != protocol.ByAgent || slot.Checks.Agent != nil) {
			locations = append(locations, scopeLocation{mapping: slot.Mapping, actor: slot.WorkerActor, cell: record.Cell(cell.Service.Name), slot: &slot, stageCommand: func() (record.Command, error) {
				return c.stageInstalledCommand(cell, slot.WorkerActor, cell == &slot.Worker)
			}})
		}
	}
	if len(locations) == 0 {
		return nil, newNoSlotError(mapping)
	}
	return locations, nil
}

// listCallerSlots returns those of the caller's slots that have the mapping, or all of them.
func (c *call) listCallerSlots(mapping string) []config.Slot {
	if c.Slots == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Slots.Installed), func(slot config.Slot) bool {
		return slot.Launcher.UID != c.request.Caller.UID || mapping != "" && slot.Mapping != mapping
	})
}

func newNoSlotError(mapping string) error {
	return protocol.Errorf(protocol.Unauthorized, "no slot %.140q with such a command is installed for this launcher", mapping).WithNext("run ace-assign doctor")
}

// reserveLocation runs the mutation from build for the first free location, and starts the controller of its scope.
// If none is free and wait is set, it waits for one for up to protocol.PollTimeout.
func reserveLocation[Rep any](c *call, locations []scopeLocation, wait bool, ref scope.Ref, build func(scopeLocation, record.Command) *engine.Mutation[Rep]) (result response[Rep], err error) {
	// A retry, or a request that every location would refuse, does not wait for a slot.
	if result.Outcome, err = engine.DryRunMutation(c.Engine, build(locations[0], record.Command{Confinement: locations[0].confinement})); err != nil || result.Replayed {
		return result, err
	}
	for waitCtx := c.newWaitContext(protocol.PollTimeout); ; {
		released := c.Scopes.WatchRelease()
		for _, location := range locations {
			if err = ledger.CheckCellFree(slices.Values(c.Engine.ListActiveAttempts()), location.cell); err != nil {
				continue
			}
			var command record.Command
			if command, err = location.stageCommand(); err != nil {
				return result, err
			}
			m := build(location, command)
			m.Cell, m.NeedsNetwork, m.Payloads, ref.Cell = location.cell, location.needsNetwork, c.staged, location.cell
			if result.Outcome, err = engine.Mutate(c.Engine, m); err == nil && !result.Replayed {
				c.Scopes.StartController(ref)
			}
			if !errors.Is(err, protocol.SlotHeld) {
				return result, err
			}
		}
		if !wait || !awaitEvent(waitCtx, released) {
			return result, err
		}
	}
}

func awaitEvent(ctx context.Context, event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

// fillRequest replaces the mapping, adapter and agent of request with those installed in the slot.
func (p scopeLocation) fillRequest(request protocol.ReserveRequest) protocol.ReserveRequest {
	if p.slot != nil {
		request.Mapping, request.Adapter, request.Host = p.slot.Mapping, p.slot.Adapter, p.slot.AgentHost
	}
	return request
}
