package handler

import (
	"os"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (c *call) receiveCommand(plan protocol.Plan) (command record.Command, err error) {
	if command.Wrapper, _, err = c.stagePart(); err != nil {
		return command, err
	}
	return c.stagePlan(command, plan)
}

func (c *call) stageInstalledCommand(cell *config.Cell, actor string, terminal bool) (command record.Command, err error) {
	command.Cell = record.Cell(cell.Service.Name)
	if err := c.checkCell(command.Cell); err != nil {
		return command, err
	}
	wrapper, err := os.ReadFile(cell.Entry.Wrapper.Path)
	if err == nil {
		command.Wrapper, err = c.stageBytes(wrapper)
	}
	if err != nil {
		return command, err
	}
	return c.stagePlan(command, protocol.Plan{Entry: cell.Entry, Checkout: cell.Cwd, Terminal: terminal, GitName: actor, GitEmail: actor + "@ace.invalid"})
}

func (c *call) checkCell(cell record.Cell) error {
	if err := c.Slots.Systemd.Check(c.newWorkContext(), cell); linuxsec.IsResourceExhausted(err) {
		return err
	} else if err != nil {
		return protocol.Errorf(protocol.PolicyUnmet, "%s may not start: %v", cell, err).WithNext("run ace-assign doctor")
	}
	return nil
}

func (c *call) stagePlan(command record.Command, plan protocol.Plan) (_ record.Command, err error) {
	if pinned := plan.Entry.Wrapper; command.Wrapper.Part != (protocol.Part{Bytes: pinned.Bytes, SHA256: pinned.SHA256}) {
		return command, protocol.Invalid("the wrapper is not the one that the plan pins")
	}
	command.Confinement = plan.Confinement
	command.Plan, err = c.stageJSON(plan)
	return command, err
}

func (h *Handler) getPlan(blob record.Blob) (protocol.Plan, error) {
	plan, isCached := h.plans.Get(blob.ID)
	if !isCached {
		if err := h.decodeBlob(blob, &plan); err != nil {
			return plan, err
		}
		h.plans.Add(blob.ID, plan)
	}
	return plan, nil
}
