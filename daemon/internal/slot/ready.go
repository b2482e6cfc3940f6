package slot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// listenPause separates the hook's tries while the host is still starting.
const listenPause = 2 * time.Millisecond

// Ready is a protected service's hook. It runs after the host has been started
// and before any worker code, and reports what only a process inside can see.
// If it fails, systemd stops the service.
func Ready(ctx context.Context, options Options) error {
	pid, err := strconv.Atoi(os.Getenv("MAINPID"))
	if err != nil {
		return errors.New("MAINPID is not set; this is a hook for the slot's unit")
	}
	host, err := linuxsec.ReadStat(pid)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, protocol.StallTimeout)
	defer cancel()
	var pong *native.Result
	for {
		err = linuxsec.Converse(ctx, options.Listen, host.Identity, uint32(os.Geteuid()), func(conn io.ReadWriter) (err error) {
			pong, err = native.Call(conn, native.Ping, native.Params{})
			return err
		})
		if err == nil {
			break
		}
		if ctx.Err() != nil || errors.Is(err, linuxsec.ErrGone) {
			return fmt.Errorf("the host does not answer: %w", err)
		}
		time.Sleep(listenPause)
	}
	report := protocol.Readiness{Native: protocol.Native{
		Server: protocol.Process(host.Identity), Version: pong.Version, Protocol: pong.Protocol, WorkspaceID: native.WorkspaceID,
	}}
	// All of a service's processes share its network namespace.
	if report.NetworkNamespace, err = linuxsec.Inode("/proc/self/ns/net"); err != nil {
		return err
	}
	return options.client().ReportReadiness(ctx, report)
}
