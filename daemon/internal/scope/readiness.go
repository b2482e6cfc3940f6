package scope

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
	"github.com/ace-authority/ace/protocol/record"
)

// readinessResult is the result of verifying a readiness report.
type readinessResult struct {
	host *Host
	err  error
}

// Start starts the service. systemd finishes that job only after the readiness hook has had its report accepted.
func (s *Systemd) Start(ctx context.Context, ref Ref) (*Host, error) {
	cell, err := s.getCell(ref.Cell)
	if err != nil {
		return nil, err
	}
	reports := make(chan readinessResult, 1)
	cell.swapReadinessChannel(reports)
	err = s.bus.start(ctx, cell.Service.Name)
	cell.swapReadinessChannel(nil)
	select {
	case report := <-reports:
		if report.err != nil {
			return nil, report.err
		}
		if err != nil {
			return nil, err
		}
		return report.host, nil
	default:
		return nil, errors.Join(fmt.Errorf("%s gave no readiness report; see journalctl -u %[1]s", cell.Service.Name), err)
	}
}

// swapReadinessChannel sets the channel for the next readiness result, and returns the previous one.
func (c *cell) swapReadinessChannel(reports chan<- readinessResult) (before chan<- readinessResult) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, c.starting = c.starting, reports
	return before
}

// AcceptReadiness verifies the one readiness report of an admitted start. hook is the pid that sent it.
// No code of the worker has run in the cell by then.
func (s *Systemd) AcceptReadiness(ctx context.Context, name record.Cell, hook int, report protocol.Readiness) error {
	cell, err := s.getCell(name)
	if err != nil {
		return err
	}
	reports := cell.swapReadinessChannel(nil)
	if reports == nil {
		return protocol.Errorf(protocol.Conflict, "the authority has admitted no start of %s", name).WithNext("start workers with ace-assign run")
	}
	host, err := s.verifyReadiness(ctx, cell, hook, report)
	reports <- readinessResult{host, err}
	if err != nil {
		return protocol.Errorf(protocol.PolicyUnmet, "%v", err).WithNext("run ace-assign doctor")
	}
	return nil
}

func (s *Systemd) verifyReadiness(ctx context.Context, cell *cell, hook int, report protocol.Readiness) (*Host, error) {
	main, control, err := s.bus.getServicePIDs(ctx, cell.Service.Name)
	if err != nil {
		return nil, err
	}
	if control != hook || main != report.Native.Server.PID {
		return nil, fmt.Errorf("systemd started pid %d as the host and pid %d as its hook, but pid %d reported on pid %d", main, control, hook, report.Native.Server.PID)
	}
	if report.Native.Version != native.Version || report.Native.Protocol != native.Protocol || report.Native.WorkspaceID != native.WorkspaceID {
		return nil, fmt.Errorf("the host has version %.40q and protocol %d, not %s and %d", report.Native.Version, report.Native.Protocol, native.Version, native.Protocol)
	}
	if err := errors.Join(cell.checkProcess(main), cell.checkMounts(main), cell.checkNetwork(report.NetworkNamespace)); err != nil {
		return nil, err
	}
	// The start time is checked last, which shows that the pid was not reused during the reads above.
	process, err := linuxsec.Adopt(linuxsec.Identity(report.Native.Server))
	if err == nil {
		process.Close()
	}
	return &Host{Native: report.Native}, err
}

func (c *cell) checkMounts(pid int) error {
	writable, err := linuxsec.WritableMounts(pid)
	if unknown := slices.DeleteFunc(writable, func(mount string) bool { return slices.Contains(c.Writable, mount) }); len(unknown) > 0 {
		return fmt.Errorf("%s can write to %q, which its boundary manifest does not list", c.Service.Name, unknown)
	}
	return err
}

func (c *cell) checkNetwork(namespace uint64) error {
	baseline, err := config.ReadBaseline()
	if err != nil {
		return err
	}
	if namespace == 0 || namespace == baseline.HostNetworkNamespace {
		return fmt.Errorf("%s is on the host's network", c.Service.Name)
	}
	if c.NetworkNamespacePath == "" {
		return nil
	}
	installed, err := linuxsec.Inode(c.NetworkNamespacePath)
	if err == nil && installed != namespace {
		err = fmt.Errorf("%s is not in the network namespace %s", c.Service.Name, c.NetworkNamespacePath)
	}
	return err
}
