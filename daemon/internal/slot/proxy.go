package slot

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/daemon/internal/proxywire"
	"github.com/ace-authority/ace/protocol/native"
)

// proxyProcess is the ace-proxy of one sandbox. Many scopes use no network, so it is started at the first connection.
type proxyProcess struct {
	host *host
	// stop returns once the proxy has been told to exit, or will never start.
	stop func()
	// denials may be read after stop.
	denials []string
}

// serveProxy serves listeners, which match config as native.Sandbox describes. config may be nil.
func (h *host) serveProxy(program string, config *native.Proxy, listeners []*os.File) *proxyProcess {
	p := &proxyProcess{host: h, stop: func() {}}
	if config == nil {
		return p
	}
	wireConfig, opened := proxywire.Config(*config), listeners[:1:1]
	wireConfig.ForwardedPorts = nil
	for i, port := range config.ForwardedPorts {
		if listener := listeners[i+1]; listener != nil {
			wireConfig.ForwardedPorts, opened = append(wireConfig.ForwardedPorts, port), append(opened, listener)
		}
	}
	// The proxy exits at the end of its input, which also ends the wait for a first connection.
	input, inputWriter, err := os.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() {
		if err == nil {
			err = p.run(program, wireConfig, opened, input, inputWriter)
		}
		if err != nil {
			p.denials = append(p.denials, fmt.Sprintf("the proxy failed: %v; --network host needs none", err))
		}
		// Clients are now refused, and do not hang.
		for _, listener := range opened {
			_ = listener.Close()
		}
	})
	p.stop = sync.OnceFunc(func() {
		_ = inputWriter.Close()
		serving.Wait()
	})
	return p
}

func (p *proxyProcess) listDenials() []string { return p.denials }

// run returns when the proxy has exited, or when inputWriter is closed before the first connection.
func (p *proxyProcess) run(program string, config proxywire.Config, listeners []*os.File, input, inputWriter *os.File) error {
	defer input.Close()
	watched := []unix.PollFd{{Fd: int32(input.Fd()), Events: unix.POLLIN}}
	for _, listener := range listeners {
		watched = append(watched, unix.PollFd{Fd: int32(listener.Fd()), Events: unix.POLLIN})
	}
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Poll(watched, -1)
	}
	if err != nil || watched[0].Revents != 0 {
		return err
	}
	// The slot host's reaper collects it.
	cmd := &exec.Cmd{Path: program, Args: []string{program, "--local"}, Stdin: input, ExtraFiles: listeners}
	reports, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	defer reports.Close()
	if err := cmd.Start(); err != nil {
		return err
	}
	_ = input.Close()
	encoder, decoder := gob.NewEncoder(inputWriter), gob.NewDecoder(reports)
	for err = encoder.Encode(config); err == nil; err = encoder.Encode(true) {
		var report proxywire.Report
		if decoder.Decode(&report) != nil {
			break
		}
		p.recordReport(report)
	}
	return nil
}

// recordReport ignores a refusal, which means that the attempt is over.
func (p *proxyProcess) recordReport(report proxywire.Report) {
	h := p.host
	if report.Denial == "" {
		_ = h.attempt.ReportConnection(h.abandoned, h.maskText(report.Destination))
		return
	}
	p.denials = append(p.denials, h.maskText(report.Denial))
	_ = h.attempt.ReportDenial(h.abandoned, h.maskText(report.Denial))
}
