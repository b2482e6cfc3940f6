// Package doctor checks each requirement of protected mode, and changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/install"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

const apply = "run sudo ace-deploy init --apply"

// examination collects requirements in the order in which they should be fixed.
type examination struct {
	found    []install.Requirement
	systemd  *dbus.Conn
	baseline config.Baseline
}

// require records a check's result, and reports whether it is met.
func (e *examination) require(name string, err error, fix string) bool {
	e.found = append(e.found, install.Require(name, err, fix))
	return err == nil
}

// Examine checks the host and one project, or all if project is empty. It
// leaves out what cannot be checked because an earlier requirement is unmet.
func Examine(ctx context.Context, project string) []install.Requirement {
	e := &examination{found: install.Prerequisites(ctx)}
	if scope, err := install.Yama(); err == nil {
		if scope != install.YamaScope {
			err = errors.New("it is " + scope)
		}
		e.require("kernel.yama.ptrace_scope is 2", err, "run sudo sysctl kernel.yama.ptrace_scope=2")
	}
	deployment, err := config.Load()
	if !e.require("configuration", err, apply) {
		return e.found
	}
	e.baseline, err = config.ReadBaseline()
	e.require("baseline of this boot", err, apply)
	e.systemd, err = dbus.NewSystemConnectionContext(ctx)
	if !e.require("system bus", err, "install dbus, and run sudo systemctl start dbus.socket") {
		return e.found
	}
	defer e.systemd.Close()

	projects := []string{project}
	if project == "" {
		projects = slices.Sorted(maps.Keys(deployment.Projects))
	}
	for _, name := range projects {
		installation, err := deployment.Select(config.Selector{Project: name})
		if e.require(name+": manifests", err, apply) {
			e.examineInstallation(ctx, installation)
			e.examineInput(ctx, name)
		}
	}
	return e.found
}

// examineInput checks what only ace-deploy knows: the accounts' and units' names, and the files that no manifest pins.
func (e *examination) examineInput(ctx context.Context, project string) {
	input, layout, err := savedProject(project)
	if !e.require(project+": saved input", err, "install it with sudo ace-deploy init --project "+project) {
		return
	}
	if e.require(project+": accounts", install.CheckAccounts(layout), apply) {
		e.require(project+": polkit", checkPolkit(ctx, layout), apply+", and sudo systemctl restart polkit")
	}
	e.require(project+": socket", e.checkActive(ctx, layout.SocketUnit()), apply)
	if layout.HasTeam() {
		e.require(project+": members' socket", e.checkActive(ctx, layout.MemberSocketUnit()), apply)
	}
	e.require(project+": daemon", install.CheckNotFailing(ctx, layout.DaemonUnit()), "read journalctl -u "+layout.DaemonUnit()+", and correct the cause")
	e.require(project+": runner", e.checkActive(ctx, layout.RunnerUnit()), "read journalctl -u "+layout.RunnerUnit()+", correct the cause, and "+apply)
	if unit := layout.MirrorUnit("service"); layout.Mirror.Remote != "" {
		e.require(project+": mirror", install.CheckNotFailing(ctx, unit),
			"read journalctl -u "+unit+", correct the cause, and run sudo systemctl start "+unit)
	}
	e.examineProxies(ctx, layout)
	e.require(project+": up to date", checkUpToDate(ctx, input, project), apply)
}

func savedProject(name string) (*spec.Input, spec.Layout, error) {
	input, err := spec.Load()
	if err != nil {
		return nil, spec.Layout{}, err
	}
	if faults := input.Faults(); len(faults) > 0 {
		return nil, spec.Layout{}, &config.Error{Cause: spec.InputPath + " is not valid", Next: "correct each setting with sudo ace-deploy init", Details: faults}
	}
	for _, layout := range input.Layouts() {
		if layout.Name == name {
			return input, layout, nil
		}
	}
	return nil, spec.Layout{}, fmt.Errorf("%s has no project %s", spec.InputPath, name)
}

func (e *examination) checkActive(ctx context.Context, unit string) error {
	property, err := e.systemd.GetUnitPropertyContext(ctx, unit, "ActiveState")
	if err != nil {
		return err
	}
	if state, _ := property.Value.Value().(string); state != "active" {
		return fmt.Errorf("%s is %s", unit, state)
	}
	return nil
}

func checkUpToDate(ctx context.Context, input *spec.Input, project string) error {
	if err := requireRoot("read the polkit rule"); err != nil {
		return err
	}
	plan, err := install.NewPlan(ctx, install.Request{Input: input, Project: project})
	if err != nil || !slices.Contains(plan.Projects, project) && len(plan.Files) == 0 {
		return err
	}
	stale := &config.Error{Cause: "the host is not as the saved input and the installed commands require", Next: apply}
	for _, change := range plan.Files {
		stale.Details = append(stale.Details, change.Action+" "+change.Path)
	}
	return stale
}
