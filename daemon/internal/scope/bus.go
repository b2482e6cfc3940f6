package scope

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/loaded"
)

// systemBus talks to systemd over the system bus, where polkit limits it to its own units.
type systemBus struct {
	mu   sync.Mutex
	conn *dbus.Conn
}

// connect makes a new connection if the bus has dropped the last.
func (b *systemBus) connect(ctx context.Context) (conn *dbus.Conn, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.conn != nil && !b.conn.Connected() {
		b.conn.Close()
		b.conn = nil
	}
	if b.conn == nil {
		// The connection would end with the context that made it.
		if b.conn, err = dbus.NewSystemConnectionContext(context.WithoutCancel(ctx)); err != nil {
			return nil, fmt.Errorf("reach systemd on the system bus: %w", err)
		}
	}
	return b.conn, nil
}

func (b *systemBus) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.conn != nil {
		b.conn.Close()
	}
}

func (b *systemBus) verify(ctx context.Context, cell *config.Cell) error {
	conn, err := b.connect(ctx)
	if err != nil {
		return err
	}
	return loaded.Verify(ctx, conn, cell)
}

func (b *systemBus) start(ctx context.Context, unit string) error {
	return b.runJob(ctx, "start", unit, "fail", (*dbus.Conn).StartUnitContext)
}

// stop replaces any start that is still queued.
func (b *systemBus) stop(ctx context.Context, unit string) error {
	return b.runJob(ctx, "stop", unit, "replace", (*dbus.Conn).StopUnitContext)
}

func (b *systemBus) runJob(ctx context.Context, verb, unit, mode string, enqueue func(*dbus.Conn, context.Context, string, string, chan<- string) (int, error)) error {
	conn, err := b.connect(ctx)
	if err != nil {
		return err
	}
	results := make(chan string, 1)
	if _, err := enqueue(conn, ctx, unit, mode, results); err != nil {
		return fmt.Errorf("%s %s: %w", verb, unit, err)
	}
	select {
	case result := <-results:
		if result != "done" {
			return fmt.Errorf("%s %s: the job's result is %s; see journalctl -u %[2]s", verb, unit, result)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s %s: %w", verb, unit, ctx.Err())
	}
}

func (b *systemBus) resetFailed(ctx context.Context, unit string) error {
	conn, err := b.connect(ctx)
	if err != nil {
		return err
	}
	return conn.ResetFailedUnitContext(ctx, unit)
}

type serviceState struct {
	// stopped means neither active nor about to be. failed means that its main process did not exit with 0.
	stopped, failed bool
}

func (b *systemBus) getServiceState(ctx context.Context, unit string) (serviceState, error) {
	conn, err := b.connect(ctx)
	if err != nil {
		return serviceState{}, err
	}
	units, err := conn.ListUnitsByNamesContext(ctx, []string{unit})
	if err != nil || len(units) != 1 {
		return serviceState{}, errors.Join(fmt.Errorf("read the state of %s", unit), err)
	}
	failed := units[0].ActiveState == "failed"
	return serviceState{stopped: (failed || units[0].ActiveState == "inactive") && units[0].JobId == 0, failed: failed}, nil
}

// getServicePIDs returns the service's main process, and the hook that it is running.
func (b *systemBus) getServicePIDs(ctx context.Context, unit string) (main, control int, err error) {
	conn, err := b.connect(ctx)
	if err != nil {
		return 0, 0, err
	}
	var pids [2]uint32
	for i, name := range []string{"MainPID", "ControlPID"} {
		property, err := conn.GetServicePropertyContext(ctx, unit, name)
		if err == nil {
			err = property.Value.Store(&pids[i])
		}
		if err != nil {
			return 0, 0, fmt.Errorf("read %s of %s: %w", name, unit, err)
		}
	}
	return int(pids[0]), int(pids[1]), nil
}
