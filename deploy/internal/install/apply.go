package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/render"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

const lockPath = "/run/ace-deploy.lock"

// RequireRoot refuses any other account.
func RequireRoot() error {
	if os.Geteuid() != 0 {
		return &config.Error{Cause: "only root can change an installation", Next: "run it again with sudo"}
	}
	return nil
}

// Lock waits until no other installer runs. Hold it from reading the input until the plan is applied.
func Lock() (io.Closer, error) {
	if err := RequireRoot(); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(lockPath, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return file, os.NewSyscallError("flock", unix.Flock(int(file.Fd()), unix.LOCK_EX))
}

// Apply makes the host match the plan. If a step fails, the earlier deployment is put back.
// Each step can be repeated, so running it again finishes a run that was killed.
func (p *Plan) Apply(ctx context.Context) error {
	if len(p.Unmet) > 0 {
		refusal := &config.Error{Cause: "this host cannot run protected mode", Next: "meet each requirement, then apply again"}
		for _, unmet := range p.Unmet {
			refusal.Details = append(refusal.Details, fmt.Sprintf("%s: %s; %s", unmet.Name, unmet.Cause, unmet.Fix))
		}
		return refusal
	}
	files, err := p.remember()
	if err != nil {
		return err
	}
	// A closed terminal must not leave it half done.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE)
	stoppedDaemons, err := p.quiesce(ctx)
	if err != nil {
		return err
	}
	if err := p.install(ctx, stoppedDaemons); err != nil {
		if undoErr := p.undo(ctx, files); undoErr != nil {
			return fmt.Errorf("the installation is incomplete: %w; correct that and apply again", errors.Join(err, undoErr))
		}
		return fmt.Errorf("%w; the earlier deployment is back in place, so correct that and apply again", err)
	}
	return nil
}

func (p *Plan) install(ctx context.Context, stoppedDaemons []string) error {
	if !p.Empty() {
		if err := (applied{p.last.Configuration, p.last.Projects, true}).save(); err != nil {
			return err
		}
	}
	for _, step := range []func(context.Context) error{p.setYama, p.changeFiles, p.createAccounts, p.startUnits} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	// The runner starts a daemon too, but only this shows whether it comes up again.
	for _, unit := range stoppedDaemons {
		if err := systemctl(ctx, "start", unit); err != nil {
			return err
		}
	}
	if p.Empty() {
		return nil
	}
	return p.next.save()
}

// quiesce stops the runners and daemons of the projects that change, so that nothing is admitted meanwhile. It returns the
// daemons among them, except one that fails at every start, so that its project can still be changed.
func (p *Plan) quiesce(ctx context.Context) (stoppedDaemons []string, err error) {
	var units, daemons []string
	for _, l := range p.layouts {
		if slices.Contains(p.Projects, l.Name) {
			units, daemons = append(units, l.AuthorityUnits()...), append(daemons, l.DaemonUnit())
		}
	}
	if err := p.refuseBusySlots(ctx); err != nil {
		return nil, err
	}
	active, err := unitsIn(ctx, running, units...)
	if err != nil || len(active) == 0 {
		return nil, err
	}
	stoppedDaemons = slices.DeleteFunc(daemons, func(unit string) bool { return !slices.Contains(active, unit) || CheckNotFailing(ctx, unit) != nil })
	stopped := slices.DeleteFunc(units, func(unit string) bool { return !slices.Contains(active, unit) })
	if err = systemctl(ctx, append([]string{"stop"}, stopped...)...); err == nil {
		// A daemon may have launched since the first look.
		err = p.refuseBusySlots(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, systemctl(ctx, append([]string{"start"}, stopped...)...))
	}
	return stoppedDaemons, nil
}

func (p *Plan) setYama(context.Context) error {
	if p.Yama == YamaScope {
		return nil
	}
	return os.WriteFile(YamaPath, []byte(YamaScope), 0)
}

func (p *Plan) changeFiles(context.Context) error {
	for _, change := range p.Files {
		if change.Action != Remove {
			if err := writeFile(change.file); err != nil {
				return err
			}
			continue
		}
		if err := os.Remove(change.Path); err != nil {
			return err
		}
		if dir := filepath.Dir(change.Path); filepath.Dir(dir) == config.SlotsDir {
			_ = os.Remove(dir) // It succeeds with the slot's last file.
		}
	}
	return nil
}

func writeFile(file render.File) error {
	dir := filepath.Dir(file.Path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(file.Path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(file.Mode))
	if err != nil {
		return err
	}
	if _, err = pending.Write(file.Content); err == nil && file.GID != 0 {
		err = pending.Chown(0, int(file.GID))
	}
	if err == nil {
		err = pending.CloseAtomicallyReplace()
	}
	return errors.Join(err, pending.Cleanup())
}

func (p *Plan) createAccounts(ctx context.Context) error {
	for _, l := range p.layouts {
		if _, err := Run(ctx, "systemd-sysusers", render.SysusersPath(l.Name)); err != nil {
			return err
		}
		// Where an id is taken, sysusers picks another and still succeeds.
		if err := CheckAccounts(l); err != nil {
			return err
		}
		if _, err := Run(ctx, "systemd-tmpfiles", "--create", render.TmpfilesPath(l.Name)); err != nil {
			return err
		}
	}
	return nil
}

func resetStartLimits(ctx context.Context, l spec.Layout) {
	// This fails only for a unit that is not loaded, and so has no limit to reset.
	_ = systemctl(ctx, append([]string{"reset-failed", l.RuntimeUnit()}, l.AuthorityUnits()...)...)
}

func (p *Plan) startUnits(ctx context.Context) error {
	if err := systemctl(ctx, "daemon-reload"); err != nil {
		return err
	}
	for _, l := range p.layouts {
		if systemctl(ctx, "is-enabled", l.SocketUnit()) != nil {
			if err := systemctl(ctx, "enable", l.SocketUnit()); err != nil {
				return err
			}
		}
		resetStartLimits(ctx, l)
		prepare := "start"
		if slices.Contains(p.Projects, l.Name) {
			prepare = "restart"
		}
		if err := systemctl(ctx, prepare, l.RuntimeUnit()); err != nil {
			return err
		}
		units := []string{"start", spec.BaselineUnit, l.SocketUnit(), l.RunnerUnit()}
		if l.HasTeam() {
			units = append(units, l.MemberSocketUnit())
		}
		if l.MetricsPort != 0 {
			units = append(units, l.MetricsUnit())
		}
		if err := systemctl(ctx, units...); err != nil {
			return err
		}
	}
	return nil
}
