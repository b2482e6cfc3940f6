// Package probe measures how much of a tool result a host passes on to its model.
package probe

import (
	"context"
	"fmt"
	"time"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/protocol"
)

// ceiling is the size in bytes at which the probe stops looking for a cut, or for a drop of earlier results.
const ceiling = 1 << 20

// Probe measures one host.
type Probe struct {
	Preset  *agent.Preset
	Program string
	Model   string
	// Live uses the user's login and a real model in place of the scripted one.
	Live bool
	// Relay is the command that joins its standard streams to the socket that is named after it.
	Relay []string
	// Fallback is set if the probe is scripted and has no network namespace.
	Fallback   *Fallback
	OnProgress func(line string)

	host protocol.HostIdentity
}

// Run returns the host's row for the registry, or the control that it failed.
func (p *Probe) Run(ctx context.Context) (*agent.Row, error) {
	row := &agent.Row{Settings: p.Preset.Settings, Model: p.Model, Date: time.Now().UTC().Format(time.DateOnly), Method: agent.Scripted}
	if p.Live {
		row.Method = agent.Live
	}
	for _, kind := range kinds {
		if err := p.session(ctx, func(ctx context.Context, s *session) error { return p.measure(ctx, s, kind, row) }); err != nil {
			return nil, err
		}
	}
	totals := []kind{letters, cjk}
	if p.Live {
		totals = nil // A live model remembers its own reports, so it cannot show what the host has dropped.
	}
	for _, kind := range totals {
		if err := p.session(ctx, func(ctx context.Context, s *session) error { return p.measureTotal(ctx, s, kind, &row.Host) }); err != nil {
			return nil, err
		}
	}
	row.Host.Agent, row.Host.Name, row.Host.Model = p.Preset.Name, p.host.Name, p.host.Model
	row.Host.Versions = protocol.VersionRange{From: p.host.Version, Through: p.host.Version}
	return row, row.Host.Validate()
}

// measure doubles a sample until it is cut, and then halves the gap.
func (p *Probe) measure(ctx context.Context, s *session, k kind, row *agent.Row) error {
	var whole, cut outcome
	low, high, trials := 0, 0, 0
	for fillers := k.control; high == 0 || high-low > p.resolution(low); trials++ {
		result, err := s.try(ctx, k.sample(fillers))
		switch {
		case err != nil:
			return err
		case result.whole && result.Bytes >= ceiling:
			return p.failed("negative", "no result was seen cut, up to %d bytes, and a probe that cannot fail certifies nothing", result.Bytes).
				WithNext("give the host a limit in its preset's settings; a live model must not look for a result in files")
		case result.whole:
			whole, low = result, fillers
		case low == 0:
			return p.failed("positive", "a result of %d %s did not reach the model whole (%d of its %d markers did)", *k.unit.In(&result.size), k.unit.Name, result.MarkersSeen, result.Markers).
				WithNext("raise the host's limit on tool results in its preset, or use another host")
		default:
			cut, high = result, fillers
		}
		if fillers = (low + high) / 2; high == 0 {
			fillers = 2 * low
		}
	}
	largest, smallest := *k.unit.In(&whole.size), *k.unit.In(&cut.size)
	if p.Live {
		largest -= largest / (whole.Markers - 1) // A cut between two markers goes unseen.
	}
	*k.unit.In(&row.Host.Whole), *k.unit.In(&row.Host.Cut) = largest, smallest
	row.Evidence = append(row.Evidence, agent.Evidence{Unit: k.unit.Name, Trials: trials, Whole: whole.Trial, Cut: cut.Trial})
	p.OnProgress(fmt.Sprintf("%s: whole at %d, cut at %d", k.unit.Name, largest, smallest))
	return nil
}

// resolution is how close the two controls must come. A live trial costs money.
func (p *Probe) resolution(low int) int {
	if p.Live {
		return low / 16
	}
	return max(1, low/1024)
}

// measureTotal sends results that fit until an earlier one is no longer whole.
func (p *Probe) measureTotal(ctx context.Context, s *session, k kind, host *protocol.Conformance) error {
	fillers := k.control
	if double := k.sample(2 * fillers); len(double.text) <= min(host.Whole.Characters, host.Whole.Bytes) {
		fillers *= 2
	}
	var sent []sample
	for total := 0; total < ceiling; {
		next := k.sample(fillers)
		// A host may spare the latest results. Two small ones follow, as those of ack_piece and begin do.
		for _, result := range []sample{next, k.sample(0), k.sample(0)} {
			if _, err := s.try(ctx, result); err != nil {
				return err
			}
		}
		sent = append(sent, next)
		for _, earlier := range sent {
			if s.lastTurn.Has(earlier.text) {
				continue
			}
			if total == 0 {
				return p.failed("positive", "a result of %d bytes was whole once, and cut in another session", len(next.text)).WithNext("use another host")
			}
			if host.TotalBytes == 0 || total < host.TotalBytes {
				host.TotalBytes = total
			}
			p.OnProgress(fmt.Sprintf("earlier results are dropped past %d serialized bytes", total))
			return nil
		}
		total += protocol.Measure(next.text).Serialized
	}
	return nil
}

func (p *Probe) failed(control, format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.PolicyUnmet, "%s failed the %s control: %s", p.Preset.Name, control, fmt.Sprintf(format, args...))
}
