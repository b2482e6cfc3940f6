package main

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"time"

	"github.com/ace-authority/ace/protocol"
)

const (
	scopeRounds = 21
	bareUnit    = "bare.service"
)

// installWithBareUnit adds a copy of the second slot's unit, with all its confinement, that only sleeps and has a hook that does nothing.
func installWithBareUnit() (*project, error) {
	p, err := install("web", 2)
	if err != nil {
		return nil, err
	}
	unit, err := os.ReadFile(p.Slots[1].Worker.Service.Fragment.Path)
	if err != nil {
		return nil, err
	}
	unit = regexp.MustCompile(`(?m)^ExecStart=.*`).ReplaceAll(unit, []byte("ExecStart=/bin/sleep infinity"))
	unit = regexp.MustCompile(`(?m)^ExecStartPost=.*`).ReplaceAll(unit, []byte("ExecStartPost=/bin/true"))
	if err := os.WriteFile("/etc/systemd/system/"+bareUnit, unit, 0o644); err != nil {
		return nil, err
	}
	return p, shell("/", "systemctl daemon-reload")
}

// bareCycle starts and stops that unit, and times one of the two verbs.
func bareCycle(counted string) side {
	return func() (took time.Duration, err error) {
		for _, verb := range []string{"start", "stop"} {
			this, err := timed(func() error { return run(exec.Command("systemctl", verb, bareUnit)) })()
			if err != nil {
				return 0, err
			}
			if verb == counted {
				took = this
			}
		}
		return took, nil
	}
}

func measureLaunch(context.Context, workspace) (result, error) {
	p, err := installWithBareUnit()
	if err != nil {
		return result{}, err
	}
	return compare(scopeRounds, func() (time.Duration, error) {
		id, took, err := p.launch(obey)
		if err != nil {
			return 0, err
		}
		return took, p.terminate(id)
	}, bareCycle("start"))
}

// measureClose reuses one slot, so each launch shows that the last terminate had left it free.
func measureClose(context.Context, workspace) (result, error) {
	p, err := installWithBareUnit()
	if err != nil {
		return result{}, err
	}
	supervisor, err := p.startDriver()
	if err != nil {
		return result{}, err
	}
	closing := func(terminate func(protocol.AttemptID) side) side {
		return func() (time.Duration, error) {
			id, _, err := p.launch(obey)
			if err == nil {
				err = p.order("true") // From here on the worker only waits, as the peer does.
			}
			if err != nil {
				return 0, err
			}
			return terminate(id)()
		}
	}
	row, err := compare(scopeRounds, closing(func(id protocol.AttemptID) side {
		return supervisor.command(bedBin+"/ace-assign", "terminate", "--project", p.ProjectID, string(id))
	}), bareCycle("stop"))
	if err != nil {
		return row, err
	}
	asRoot, err := compare(scopeRounds, closing(func(id protocol.AttemptID) side {
		return timed(func() error { return p.terminate(id) })
	}), bareCycle("stop"))
	row.Also = []figure{{"ratio as root", asRoot.Ratio, goal{}}}
	return row, err
}

// measureSlots compares what a slot costs when 64 are installed and launched at once, and when 4 are.
func measureSlots(ctx context.Context, _ workspace) (result, error) {
	large, err := install("large", 64)
	if err != nil {
		return result{}, err
	}
	small, err := install("small", 4)
	if err != nil {
		return result{}, err
	}
	return compare(3, large.fillSlots(ctx), small.fillSlots(ctx))
}

// fillSlots has a worker running in every slot at the same moment, and then terminates them all.
func (p *project) fillSlots(ctx context.Context) side {
	return side(func() (took time.Duration, err error) {
		commands, ids := make([]*exec.Cmd, len(p.Slots)), make([]protocol.AttemptID, len(p.Slots))
		for slot := range commands {
			if commands[slot], err = p.prepare(slot, obey); err != nil {
				return 0, err
			}
		}
		return timed(func() error {
			err := atOnce(ctx, len(ids), func(_ context.Context, slot int) (err error) {
				ids[slot], err = launched(commands[slot])
				return err
			})
			for i := 0; err == nil && i < len(ids); i++ {
				err = p.await()
			}
			if err != nil {
				return err
			}
			return atOnce(ctx, len(ids), func(_ context.Context, slot int) error { return p.terminate(ids[slot]) })
		})()
	}).per(len(p.Slots))
}
