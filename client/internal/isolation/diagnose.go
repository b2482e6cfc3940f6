package isolation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// Requirement is one line of a Diagnosis. Cause, Details and Fix are empty if it is met.
type Requirement struct {
	Name    string   `json:"name"`
	Met     bool     `json:"met"`
	Cause   string   `json:"cause,omitzero"`
	Details []string `json:"details,omitzero"`
	Fix     string   `json:"fix,omitzero"`
}

// Diagnosis says whether local mode works for this account, and at which level.
type Diagnosis struct {
	Mode protocol.Mode `json:"mode"`
	// Met is set if run works with its defaults. The level namespaces is not needed for that.
	Met          bool               `json:"met"`
	Isolation    protocol.Isolation `json:"isolation"`
	LandlockABI  int                `json:"landlock_abi,omitzero"`
	Requirements []Requirement      `json:"requirements"`
	// Limits says what the level does not stop on this kernel.
	Limits []string `json:"limits,omitzero"`
}

// Diagnose tries what run needs. It leaves only the directory for checkouts behind.
func Diagnose(ctx context.Context) *Diagnosis {
	d := &Diagnosis{Mode: protocol.Local, Isolation: protocol.IsolationNone}
	var missing []error
	for _, name := range []string{"ace-authorityd", "ace-runner", "ace-slot", "ace-proxy", "ace-mcp"} {
		if _, err := config.Sibling(name); err != nil {
			missing = append(missing, errors.New(name+" is missing"))
		}
	}
	root, rootErr := CreateCheckoutRoot(os.Getenv, git.Git{}.Top(ctx))
	d.add("the commands are installed together", errors.Join(missing...), "install them with make install, or from the package")
	d.add("git", git.CheckVersion(ctx), "install git 2.36 or later")
	d.add("this account may use local mode", config.AllowLocal(), "use an account of your own, or --project")
	d.add(strings.TrimSpace("a directory for checkouts "+root), rootErr, "set XDG_STATE_HOME to a directory of yours")
	for _, requirement := range d.Requirements {
		if !requirement.Met {
			return d
		}
	}
	env := ReadEnvironment()
	_, err := Probe(ctx, protocol.IsolationNamespaces, env, root)
	if d.add("the sandbox level namespaces", err, ""); err == nil {
		d.Met, d.Isolation = true, protocol.IsolationNamespaces
		return d
	}
	unmet := &d.Requirements[len(d.Requirements)-1]
	unmet.Fix, unmet.Details = findNamespacesFix(err.Error(), readKernelSetting)
	abi, err := Probe(ctx, protocol.IsolationLandlock, env, root)
	if d.add("the sandbox level landlock", err, "use Linux 5.19 or later, with landlock in the boot parameter lsm="); err == nil {
		d.LandlockABI, _ = strconv.Atoi(abi)
		d.Met, d.Isolation, d.Limits = true, protocol.IsolationLandlock, listLandlockLimits(d.LandlockABI)
	}
	return d
}

func (d *Diagnosis) add(name string, err error, fix string) {
	requirement := Requirement{Name: name, Met: err == nil}
	if err != nil {
		requirement.Cause, requirement.Fix = strings.ReplaceAll(protocol.AsError(err, "").Message, "\n", "; "), fix
	}
	d.Requirements = append(d.Requirements, requirement)
}

// The kernel's settings that can deny the level namespaces.
const (
	unprivilegedCloneSetting = "kernel.unprivileged_userns_clone"
	appArmorSetting          = "kernel.apparmor_restrict_unprivileged_userns"
)

var namespaceLimits = []string{"user.max_user_namespaces", "user.max_mnt_namespaces", "user.max_pid_namespaces", "user.max_ipc_namespaces", "user.max_net_namespaces"}

func readKernelSetting(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(value))
}

// findNamespacesFix returns the step that removes cause, and the lines of any file that it needs.
func findNamespacesFix(cause string, readSetting func(name string) string) (fix string, details []string) {
	const persist = ", and put that setting in /etc/sysctl.d"
	for _, name := range namespaceLimits {
		if readSetting(name) == "0" {
			return "sudo sysctl " + name + "=15000" + persist, nil
		}
	}
	switch {
	case readSetting(unprivilegedCloneSetting) == "0":
		return "sudo sysctl " + unprivilegedCloneSetting + "=1" + persist, nil
	case strings.Contains(cause, "Linux 5.12"):
		return "use Linux 5.12 or later", nil
	case strings.Contains(cause, "type overlay") && readSetting(appArmorSetting) != "1":
		return "set XDG_STATE_HOME to a directory on ext4, XFS or Btrfs, and have the module overlay loaded", nil
	case readSetting(appArmorSetting) == "1":
		return findAppArmorFix()
	}
	return "in a container, allow user namespaces and an unmasked /proc, or run on the machine itself", nil
}

func findAppArmorFix() (fix string, profileLines []string) {
	program, err := os.Executable()
	var profile string
	if err == nil {
		profile, err = config.FormatAppArmorProfile(filepath.Dir(program))
	}
	if err != nil {
		return "install the .deb, which has the AppArmor profile that allows user namespaces", nil
	}
	path := filepath.Join("/etc/apparmor.d", config.GetAppArmorProfileName(filepath.Dir(program)))
	return fmt.Sprintf("install the .deb, or as root save the profile above as %s and run apparmor_parser --replace %[1]s", path), strings.Split(strings.TrimSpace(profile), "\n")
}

func listLandlockLimits(abi int) []string {
	limits := []string{"scopes share the machine's network and your caches, can open your terminals, and can change the modes and times of your files"}
	for _, limit := range []struct {
		abi  int
		text string
	}{{3, "truncate your files"}, {6, "signal your processes and use abstract sockets"}, {9, "use your sockets, such as those of tmux and systemd, and leave the sandbox through them"}} {
		if abi < limit.abi {
			limits = append(limits, fmt.Sprintf("with Landlock ABI %d, they can %s", abi, limit.text))
		}
	}
	return limits
}
