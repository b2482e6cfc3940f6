package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/render"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

const (
	// YamaPath is missing on a kernel without Yama.
	YamaPath = "/proc/sys/kernel/yama/ptrace_scope"
	// YamaScope is the one value that protected mode accepts.
	YamaScope  = "2"
	minSystemd = 252
)

// Requirement is one thing that protected mode needs.
type Requirement struct {
	Name string `json:"name"`
	Met  bool   `json:"met"`
	// Cause, Details and Fix are empty if it is met.
	Cause   string   `json:"cause,omitzero"`
	Details []string `json:"details,omitzero"`
	Fix     string   `json:"fix,omitzero"`
}

// Require makes a requirement of a check's result. A *config.Error brings its own fix.
func Require(name string, err error, fix string) Requirement {
	if refusal, ok := errors.AsType[*config.Error](err); ok {
		return Requirement{Name: name, Cause: refusal.Cause, Details: refusal.Details, Fix: refusal.Next}
	}
	if err != nil {
		return Requirement{Name: name, Cause: err.Error(), Fix: fix}
	}
	return Requirement{Name: name, Met: true}
}

// Prerequisites checks what the host must have before anything is installed.
func Prerequisites(ctx context.Context) []Requirement {
	_, noPolkit := exec.LookPath("pkcheck")
	return []Requirement{
		Require(fmt.Sprintf("systemd %d or later", minSystemd), checkSystemd(ctx), "use a host that boots with it, such as Debian 12"),
		Require("cgroup v2", checkCgroup(), "boot with systemd.unified_cgroup_hierarchy=1"),
		Require("Yama in the kernel", checkYama(), "boot a kernel that has yama in its lsm= list, and do not set kernel.yama.ptrace_scope to 3"),
		Require("polkit", noPolkit, "install polkitd"),
		Require("git", checkGit(), "install git "+protocol.MinGitVersion+" or later"),
	}
}

func checkSystemd(ctx context.Context) error {
	text, err := Run(ctx, "systemctl", "show", "--property=Version", "--value")
	if err != nil {
		return err
	}
	var version int
	if _, err := fmt.Sscanf(strings.TrimPrefix(text, "v"), "%d", &version); err != nil || version < minSystemd {
		return fmt.Errorf("the running systemd is version %q", text)
	}
	return nil
}

func checkCgroup() error {
	var stat unix.Statfs_t
	if unix.Statfs("/sys/fs/cgroup", &stat) != nil || stat.Type != unix.CGROUP2_SUPER_MAGIC {
		return errors.New("/sys/fs/cgroup is not the unified hierarchy")
	}
	return nil
}

// Yama returns the current ptrace_scope.
func Yama() (string, error) {
	text, err := os.ReadFile(YamaPath)
	return strings.TrimSpace(string(text)), err
}

func checkYama() error {
	scope, err := Yama()
	if scope == "3" {
		return errors.New("ptrace_scope is 3, which only a reboot can lower to 2")
	}
	return err
}

func checkGit() error {
	var output strings.Builder
	// Any other failure leaves no version to parse.
	err := subprocess.Git{Dir: "/", Env: []string{"PATH=" + render.SystemPath}}.Run(context.Background(), nil, &output, "version")
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("there is no git in " + render.SystemPath)
	}
	if err := protocol.CheckGitVersion(output.String()); err != nil {
		return errors.New(protocol.AsError(err, protocol.PolicyUnmet).Message)
	}
	return nil
}
