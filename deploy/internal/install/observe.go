package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/render"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/protocol"
)

// observe gathers what rendering must know about this machine.
func observe(ctx context.Context, input *spec.Input) (render.Host, error) {
	host := render.Host{TopLinks: map[string]string{}, DropIns: map[string][]protocol.FileRef{}, Resolvers: map[string]string{}}
	if err := cmp.Or(pinCommands(&host, input), pinShell(&host), readTopLevel(&host)); err != nil {
		return host, err
	}
	unitPaths, err := Run(ctx, "systemd-analyze", "unit-paths")
	if err != nil {
		return host, &config.Error{Cause: err.Error(), Next: "protected mode needs a host that runs systemd"}
	}
	for _, layout := range input.Layouts() {
		for _, unit := range slices.Concat(layout.CellUnits(), layout.ProxyUnits(), []string{layout.DaemonUnit(), layout.SocketUnit(), layout.RunnerUnit()}) {
			for _, path := range findDropIns(strings.Split(unitPaths, "\n"), unit) {
				pin, err := config.Pin(path)
				if err != nil {
					return host, &config.Error{Cause: fmt.Sprintf("a drop-in of %s cannot be pinned: %v", unit, err), Next: "remove it, or make it root's alone"}
				}
				host.DropIns[unit] = append(host.DropIns[unit], pin)
			}
		}
		// This is where ip-netns looks for a namespace's own name servers.
		resolver := filepath.Join("/etc/netns", filepath.Base(layout.NetworkNamespace), "resolv.conf")
		if layout.NetworkNamespace != "" && config.CheckProtected(resolver) == nil {
			host.Resolvers[layout.NetworkNamespace] = resolver
		}
	}
	return host, nil
}

const releasesDir = "/usr/lib/ace/releases"

func pinCommands(host *render.Host, input *spec.Input) error {
	type command struct {
		name string
		pin  *protocol.FileRef
	}
	commands := []command{
		{"ace-deploy", &host.Deploy}, {"ace-authorityd", &host.Daemon}, {"ace-runner", &host.Runner}, {"ace-slot", &host.Slot}, {"ace-assign", &host.Assign},
	}
	if slices.ContainsFunc(input.Layouts(), spec.Layout.NeedsMCP) {
		commands = append(commands, command{"ace-mcp", &host.MCP})
	}
	if slices.ContainsFunc(input.Layouts(), spec.Layout.HasProxy) {
		commands = append(commands, command{"ace-proxy", &host.Proxy})
	}
	if slices.ContainsFunc(input.Layouts(), spec.Layout.HasServices) {
		commands = append(commands, command{"ace-executor", &host.Executor})
	}
	for _, command := range commands {
		path, err := config.Sibling(command.name)
		if err != nil {
			return err
		}
		if *command.pin, err = config.Pin(path); err == nil {
			// A package keeps a link to each release's commands, so that an upgrade takes nothing from under a running slot.
			kept, keptErr := config.Pin(filepath.Join(releasesDir, protocol.Release, command.name))
			if keptErr == nil && kept.SHA256 == command.pin.SHA256 {
				*command.pin = kept
			}
			err = checkRunnable(command.pin.Path)
		}
		if err != nil {
			return &config.Error{Cause: fmt.Sprintf("%s cannot be pinned: %v", path, err), Next: "install the commands with sudo make install, and run the installed ace-deploy"}
		}
	}
	return nil
}

// checkRunnable refuses a command that the accounts could not run from inside their units.
func checkRunnable(path string) error {
	if config.Within("/home", path) || config.Within("/root", path) {
		return errors.New("the authority cannot see into home directories")
	}
	for name := path; name != "/"; name = filepath.Dir(name) {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm()&0o005 != 0o005 {
			return fmt.Errorf("%s is not readable and executable by all", name)
		}
	}
	return spec.CheckBind(filepath.Dir(path))
}

// pinShell pins the program itself, because a cell has its own root, where the links may differ.
func pinShell(host *render.Host) error {
	path, err := filepath.EvalSymlinks("/bin/sh")
	if err == nil {
		host.Shell, err = config.Pin(path)
	}
	if err != nil {
		return &config.Error{Cause: fmt.Sprintf("/bin/sh cannot be pinned: %v", err), Next: "make it and its directories writable by root alone"}
	}
	return nil
}

// topLevel are the directories beside /usr that a cell has too, as links or as binds.
var topLevel = []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

func readTopLevel(host *render.Host) error {
	for _, path := range topLevel {
		if target, err := os.Readlink(path); err == nil {
			if err := spec.CheckPlainPath(filepath.Join("/", target)); err != nil {
				return fmt.Errorf("the target of %s: %w", path, err)
			}
			host.TopLinks[path] = target
		} else if _, err := os.Stat(path); err == nil {
			host.TopDirs = append(host.TopDirs, path)
		}
	}
	return nil
}

// findDropIns predicts a unit's DropInPaths, which systemd can report only once
// the unit is installed. Of the files with one name, the first found hides the others.
func findDropIns(unitPaths []string, unit string) (paths []string) {
	kind := filepath.Ext(unit)
	names := []string{unit}
	for i := len(unit) - 1; i > 0; i-- {
		if unit[i] == '-' {
			names = append(names, unit[:i+1]+kind)
		}
	}
	for _, group := range [][]string{names, {kind[1:]}} {
		for _, unitPath := range unitPaths {
			for _, name := range group {
				dir, _ := filepath.EvalSymlinks(filepath.Join(unitPath, name+".d"))
				entries, _ := os.ReadDir(dir)
				for _, entry := range entries {
					hidden := entry.Name()[0] == '.' || slices.ContainsFunc(paths, func(path string) bool { return filepath.Base(path) == entry.Name() })
					if !hidden && filepath.Ext(entry.Name()) == ".conf" {
						paths = append(paths, filepath.Join(dir, entry.Name()))
					}
				}
			}
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(filepath.Base(a), filepath.Base(b)) })
	return paths
}
