package scope

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// cgroupEmptyTimeout bounds the wait for the last processes of a stopped service to exit. The controller retries after it.
const cgroupEmptyTimeout = 5 * time.Second

// Systemd makes a scope of one installed service in a slice of its own.
type Systemd struct {
	bus   systemBus
	cells map[record.Cell]*cell
}

type cell struct {
	*config.Cell
	slot *config.Slot

	mu sync.Mutex
	// starting is set while an admitted start waits for its readiness report.
	starting chan<- readinessResult
}

// NewSystemd drives the cells of an installation.
func NewSystemd(installation *config.Installation) *Systemd {
	s := &Systemd{cells: map[record.Cell]*cell{}}
	for i := range installation.Slots {
		slot := &installation.Slots[i]
		for _, installed := range []*config.Cell{&slot.Worker, slot.Review} {
			if installed != nil {
				s.cells[record.Cell(installed.Service.Name)] = &cell{Cell: installed, slot: slot}
			}
		}
	}
	return s
}

// Close ends the connection to systemd.
func (s *Systemd) Close() { s.bus.close() }

func (s *Systemd) getCell(name record.Cell) (*cell, error) {
	if cell := s.cells[name]; cell != nil {
		return cell, nil
	}
	return nil, fmt.Errorf("%s is no longer installed; install it again, so that its scope can be closed", name)
}

// getSliceCgroup follows systemd's rule that a-b.slice lies in a.slice.
func (c *cell) getSliceCgroup() linuxsec.Cgroup {
	dir, name := "/", c.Slice.Name
	for i := range name {
		if name[i] == '-' {
			dir = path.Join(dir, name[:i]+".slice")
		}
	}
	return linuxsec.Cgroup(path.Join(dir, name))
}

func (c *cell) getServiceCgroup() linuxsec.Cgroup {
	return c.getSliceCgroup() + linuxsec.Cgroup("/"+c.Service.Name)
}

// ListCellUIDs returns the uid of each cell.
func (s *Systemd) ListCellUIDs() (uids []uint32) {
	for _, cell := range s.cells {
		uids = append(uids, cell.Account.UID)
	}
	return uids
}

// FindResidentCell returns the cell whose account has uid, or "" if none has. It
// refuses a process of that account that is outside the cell or breaks policy.
func (s *Systemd) FindResidentCell(pid int, uid uint32) (record.Cell, error) {
	for name, cell := range s.cells {
		if cell.Account.UID == uid {
			return name, cell.checkProcess(pid)
		}
	}
	return "", nil
}

func (c *cell) checkProcess(pid int) error {
	cgroup, err := linuxsec.CgroupOf(pid)
	if err != nil {
		return err
	}
	if cgroup != c.getServiceCgroup() {
		return fmt.Errorf("pid %d has the account of %s, but runs outside it", pid, c.Service.Name)
	}
	return linuxsec.CheckPolicy(pid, linuxsec.Account(c.Account))
}

// Check verifies that the cell's files and units match the installation. It changes nothing.
func (s *Systemd) Check(ctx context.Context, name record.Cell) error {
	cell, err := s.getCell(name)
	if err != nil {
		return err
	}
	_, baselineErr := config.ReadBaseline()
	return errors.Join(linuxsec.CheckYama(), baselineErr, cell.VerifyFiles(), s.bus.verify(ctx, cell.Cell))
}

// BindParent starts the slice, once the cell is shown to be idle.
func (s *Systemd) BindParent(ctx context.Context, ref Ref) (record.Parent, error) {
	if err := s.Check(ctx, ref.Cell); err != nil {
		return record.Parent{}, err
	}
	cell := s.cells[ref.Cell]
	state, err := s.checkIdle(ctx, cell, 0)
	if err == nil && state.failed {
		err = s.bus.resetFailed(ctx, cell.Service.Name)
	}
	if err == nil {
		err = s.bus.start(ctx, cell.Slice.Name)
	}
	if err != nil {
		return record.Parent{}, err
	}
	baseline, baselineErr := config.ReadBaseline()
	inode, inodeErr := cell.getSliceCgroup().Inode()
	return record.Parent{
		BootID: baseline.BootID, HostNetwork: baseline.HostNetworkNamespace, CgroupInode: inode,
		UnitManifest: cell.slot.UnitManifest, BoundaryManifest: cell.slot.BoundaryManifest,
	}, errors.Join(baselineErr, inodeErr)
}

// checkIdle returns an error unless the slice is empty, the service is stopped with no pending job, and no other process has
// the cell's uid. An empty slice alone is no proof: a job could start a process, and one outside it could be the worker's.
func (s *Systemd) checkIdle(ctx context.Context, cell *cell, timeout time.Duration) (serviceState, error) {
	switch empty, err := cell.getSliceCgroup().AwaitEmpty(timeout); {
	case err != nil:
		return serviceState{}, err
	case !empty:
		return serviceState{}, fmt.Errorf("processes are running in %s; see systemctl status %[1]s", cell.Slice.Name)
	}
	state, err := s.bus.getServiceState(ctx, cell.Service.Name)
	if err != nil {
		return state, err
	}
	if !state.stopped {
		return state, fmt.Errorf("%s is active or has a job pending; see systemctl status %[1]s", cell.Service.Name)
	}
	strayPIDs, err := linuxsec.ProcessesOf(cell.Account.UID)
	if len(strayPIDs) > 0 {
		err = fmt.Errorf("pid %d has the account of %s, but runs outside it; end that process", strayPIDs[0], cell.Service.Name)
	}
	return state, err
}

// GetSocketPath implements Driver.
func (s *Systemd) GetSocketPath(ref Ref) string {
	if cell := s.cells[ref.Cell]; cell != nil {
		return cell.NativeSocket
	}
	return ""
}

// ProveEmpty stops the service, which also cancels a start that an earlier daemon
// issued. It does not depend on the slot host, and never returns an UnprovableError.
func (s *Systemd) ProveEmpty(ctx context.Context, ref Ref, scope *ledger.Scope) (record.Closure, error) {
	if scope.Stage == protocol.StageReserved {
		return record.Closure{Proof: protocol.ProofNeverBound}, nil
	}
	cell, err := s.getCell(ref.Cell)
	if err == nil {
		err = s.bus.stop(ctx, cell.Service.Name)
	}
	if err != nil {
		return record.Closure{}, err
	}
	state, err := s.checkIdle(ctx, cell, cgroupEmptyTimeout)
	return record.Closure{Proof: protocol.ProofCgroupEmpty, ServiceFailed: state.failed}, err
}

// RemoveResources stops the slice. That removes its cgroup, so it comes after the proof is in the journal.
func (s *Systemd) RemoveResources(ctx context.Context, ref Ref, scope *ledger.Scope) error {
	if scope.Proof == protocol.ProofNeverBound {
		return nil
	}
	cell := s.cells[ref.Cell]
	if cell == nil {
		return nil // It was removed after its proof, or before this boot.
	}
	if scope.ServiceFailed {
		// This fails if it was done before a crash, and the next launch does it anyway.
		_ = s.bus.resetFailed(ctx, cell.Service.Name)
	}
	return s.bus.stop(ctx, cell.Slice.Name)
}
