package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/render"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// nobody is the id under which root asks a host for its version.
const nobody = 65534

// findAgents completes the agents of r.Input with what the machine has now, and describes each in p.Agents or p.ReviewAgents.
func (p *Plan) findAgents(ctx context.Context, r Request, host render.Host) error {
	for _, l := range r.Input.Layouts() {
		needsLookup := func(setting spec.Agent) bool { return setting.Name != "" && (r.examines(l) || setting.Preset == nil) }
		if needsLookup(l.Agent) {
			version, err := findAgent(ctx, l, host, &l.Agent, nil)
			if err != nil {
				return convertAgentError(l.Name, "--agent", err)
			}
			p.Agents[l.Name] = fmt.Sprintf("%s %s: %s", l.Agent.Name, version, l.Agent.Preset.Permissions)
		}
		if needsLookup(l.ReviewAgent) {
			version, err := findAgent(ctx, l, host, &l.ReviewAgent, (*agent.Preset).CheckCanReview)
			if err != nil {
				return convertAgentError(l.Name, "--review-agent", err)
			}
			p.ReviewAgents[l.Name] = fmt.Sprintf("%s %s: %s", l.ReviewAgent.Name, version, l.ReviewAgent.Preset.Review.Permissions)
		}
		r.Input.Projects[l.Name] = l.Project
	}
	return nil
}

// convertAgentError turns a *protocol.Error into a *config.Error that names project and flag. It returns any other err unchanged.
func convertAgentError(project, flag string, err error) error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return &config.Error{Cause: fmt.Sprintf("project %s, %s: %s", project, flag, refusal.Message), Next: refusal.Next}
	}
	return err
}

// findAgent sets the program, the preset and the measurement of setting. checkPreset, unless nil, may refuse the preset.
func findAgent(ctx context.Context, l spec.Layout, host render.Host, setting *spec.Agent, checkPreset func(*agent.Preset) error) (version string, err error) {
	catalog, err := agent.LoadSystem()
	if err != nil {
		return "", err
	}
	preset, err := catalog.Preset(setting.Name)
	if err == nil && checkPreset != nil {
		err = checkPreset(preset)
	}
	if err != nil {
		return "", err
	}
	path, visible := render.Path(l, host), render.Visible(l, host)
	program, err := preset.Locate(path)
	if err != nil {
		return "", err
	}
	if hidden := firstHidden(program, visible); hidden != "" {
		return "", &config.Error{
			Cause: fmt.Sprintf("the slots of project %s cannot see %s, which agent %s needs", l.Name, hidden, preset.Name),
			Next:  "install the agent under /usr, or give its directory to --ro-bind",
		}
	}
	if setting.Program, err = config.Pin(program); err != nil {
		return "", &config.Error{Cause: fmt.Sprintf("%s cannot be pinned: %v", program, err), Next: "make it and its directories writable by root alone"}
	}
	// An interpreter that the slot cannot see must not be found here either.
	dirs := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return firstHidden(dir, visible) != "" })
	if version, err = askVersion(ctx, program, strings.Join(dirs, ":")); err != nil {
		return "", err
	}
	row := catalog.Find(preset, version, setting.Model)
	if row == nil {
		refusal := agent.Unregistered(preset, version, setting.Model)
		return "", refusal.WithNext("as an ordinary user, %s; then, as root, copy the file that it names to %s",
			refusal.Next, filepath.Join(agent.SystemDir, agent.MeasuredDir))
	}
	setting.Preset, setting.Host = preset, &row.Host
	return version, nil
}

// firstHidden returns path or its target if that is in none of the visible directories, and otherwise "".
func firstHidden(path string, visible []string) string {
	// A cell has the same links as the host at its top level, such as /bin.
	top, rest, _ := strings.Cut(path[1:], "/")
	if target, err := os.Readlink("/" + top); err == nil && slices.Contains(topLevel, "/"+top) {
		path = filepath.Join("/", target, rest)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return path
	}
	for _, name := range []string{path, target} {
		if !slices.ContainsFunc(visible, func(dir string) bool { return config.Within(dir, name) }) {
			return name
		}
	}
	return ""
}

// askVersion runs a host's program with no privilege, no network and an empty HOME. Nothing that it starts outlives it.
func askVersion(ctx context.Context, program, path string) (string, error) {
	home, err := os.MkdirTemp("/tmp", "ace-version-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(home)
	confined := linuxsec.NewNetwork()
	confined.Cloneflags, confined.AmbientCaps, confined.Setsid = confined.Cloneflags|unix.CLONE_NEWPID, nil, true
	if os.Geteuid() == 0 {
		confined.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(home, nobody, nobody); err != nil {
			return "", err
		}
	}
	return agent.Version(ctx, program, func(cmd *exec.Cmd) {
		cmd.Dir, cmd.Env, cmd.SysProcAttr = home, []string{"HOME=" + home, "PATH=" + path}, confined
	})
}
