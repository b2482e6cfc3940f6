package handler

import (
	"context"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// ListSlotStates returns each installed slot with the attempts that hold its cells.
func (h *Handler) ListSlotStates() (slots []protocol.Slot) {
	if h.Slots == nil {
		return nil
	}
	active := slices.Values(h.Engine.ListActiveAttempts())
	holder := func(cell *config.Cell) protocol.AttemptID {
		if cell != nil {
			if attempt, _ := ledger.FindCellHolder(active, record.Cell(cell.Service.Name)); attempt != nil {
				return attempt.ID
			}
		}
		return ""
	}
	for _, slot := range h.Slots.Installed {
		slots = append(slots, protocol.Slot{Mapping: slot.Mapping, Worker: holder(&slot.Worker), Review: holder(slot.Review)})
	}
	return slots
}

// CountDriftedCells returns the number of cells that fail the check before a launch.
func (h *Handler) CountDriftedCells(ctx context.Context) (cells int) {
	if h.Slots == nil {
		return 0
	}
	for _, slot := range h.Slots.Installed {
		for _, cell := range slot.Cells() {
			if h.Slots.Systemd.Check(ctx, record.Cell(cell.Service.Name)) != nil {
				cells++
			}
		}
	}
	return cells
}

// IsDraining reports whether an administrator has stopped new attempts.
func (h *Handler) IsDraining() bool {
	return h.Slots != nil && unix.Access(config.DrainPath(string(h.Info.ProjectID)), unix.F_OK) == nil
}

func (h *Handler) checkNotDraining() error {
	if h.IsDraining() {
		return protocol.Errorf(protocol.Busy, "project %s is being drained for maintenance", h.Info.ProjectID).
			WithReason(protocol.Draining).WithNext("try again afterwards; ace-deploy apply, or drain --cancel, ends that")
	}
	return nil
}
