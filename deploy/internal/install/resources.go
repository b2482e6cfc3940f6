package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/boot"
	"github.com/ace-authority/ace/deploy/internal/render"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

// checkResources checks the files of the host that a project's settings name.
func checkResources(l spec.Layout, host render.Host, hasNewWorker, hasNewNotify bool) error {
	var faults []string
	check := func(flag string, err error) {
		if err != nil {
			faults = append(faults, fmt.Sprintf("--%s: %v", flag, err))
		}
	}
	if !hasNewWorker && !l.HasAgent() {
		if pin, err := config.Pin(l.Worker.Path); err != nil || pin != l.Worker {
			check("worker", fmt.Errorf("the installed copy %s has changed, so the worker must be given again", l.Worker.Path))
		}
	}
	if !hasNewNotify && l.HasNotify {
		check("notify", checkNotifyScript(l))
	}
	visible := render.Visible(l, host)
	for _, cache := range l.Caches {
		visible = append(visible, cache.Source)
	}
	for _, path := range l.Secrets {
		check("secret", checkSecret(path, visible))
	}
	for _, path := range l.BindReadOnly {
		check("ro-bind", checkBind(path))
	}
	if path := l.Mirror.Credential; path != "" {
		err := checkSecret(path, visible)
		if err == nil {
			err = checkMirrorCredential(l.Mirror)
		}
		check("mirror-credential", err)
	}
	if l.Mirror.IsPath() {
		check("mirror", checkMirrorPath(l.Mirror.Remote, l.Account(spec.Authority)))
	}
	check("cache", checkCaches(l))
	checkServices(l, check)
	if l.NetworkNamespace != "" {
		// Only root can read it, and only root can apply the plan.
		hostNetwork, err := boot.HostNetwork()
		if err == nil || os.Geteuid() != 0 {
			err = boot.CheckNetwork(l.NetworkNamespace, hostNetwork)
		}
		check("network-namespace", err)
	}
	if len(faults) == 0 {
		return nil
	}
	slices.Sort(faults)
	return &config.Error{
		Cause: "project " + l.Name + " names files that cannot be used", Details: faults,
		Next: "correct each file, or its flag of ace-deploy init --project " + l.Name,
	}
}

func checkSecret(path string, visible []string) error {
	// Root reads it at each start, so whoever could redirect the path could give a worker any file.
	if err := config.CheckProtected(path); err != nil {
		return err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(resolved)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New(path + " is not a regular file")
	case info.Mode().Perm()&0o004 != 0 && slices.ContainsFunc(visible, func(dir string) bool { return config.Within(dir, resolved) }):
		return errors.New(path + " needs mode 600, or review commands and other projects can read it")
	}
	// Only root can read it, and only root can apply the plan.
	if content, _ := os.ReadFile(resolved); config.IsUTF16(content) {
		return errors.New(path + " is UTF-16; save it as UTF-8")
	}
	return nil
}

func checkBind(path string) error {
	if err := config.CheckProtected(path); err != nil {
		return err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return spec.CheckBind(resolved)
}
