package install

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/render"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/protocol"
)

// Request is what to install.
type Request struct {
	// Input is valid. The plan allocates the ids that it lacks.
	Input *spec.Input
	// Project is the one whose settings are checked against the host. If it is empty, all are.
	Project string
	// Worker is the content of that project's worker, or nil to keep the installed copy.
	Worker []byte
	// Notify is that project's notification command, or empty to keep the installed script.
	Notify string
}

func (r Request) examines(l spec.Layout) bool { return r.Project == "" || r.Project == l.Name }

// Examined lists the projects that the request is about.
func (r Request) Examined() (projects []string) {
	for _, l := range r.Input.Layouts() {
		if r.examines(l) {
			projects = append(projects, l.Name)
		}
	}
	return projects
}

// Plan is the difference between the host and the input.
type Plan struct {
	// Projects are those that change, and whose daemons and runners restart.
	Projects []string     `json:"changed_projects"`
	Accounts []NewAccount `json:"new_accounts"`
	Files    []Change     `json:"files"`
	Slots    []SlotChange `json:"slots"`
	// DropIns maps each drop-in that systemd will apply to the units that it applies to.
	DropIns map[string][]string `json:"drop_ins"`
	// Agents maps a project to the agent that was found for it, and what that may do.
	Agents map[string]string `json:"agents,omitempty"`
	// ReviewAgents maps a project to the same description of its reviewing agent.
	ReviewAgents map[string]string `json:"review_agents,omitempty"`
	// Checks maps each project to what must pass on its candidates.
	Checks map[string]config.InstalledChecks `json:"checks,omitempty"`
	// Yama is the current ptrace_scope. Applying sets it to 2, for the whole host.
	Yama  string        `json:"ptrace_scope"`
	Unmet []Requirement `json:"unmet"`

	layouts    []spec.Layout
	ids        map[string]uint32
	last, next applied
}

// NewAccount is an account that the host does not have yet.
type NewAccount struct {
	Name string `json:"name"`
	UID  uint32 `json:"uid"`
}

// The actions of a Change.
const (
	Create  = "create"
	Replace = "replace"
	Remove  = "remove"
)

// Change is one file that differs.
type Change struct {
	Action string `json:"action"`
	Path   string `json:"path"`
	// Text is the new content of a rendered file.
	Text string `json:"content,omitzero"`
	file render.File
}

// Empty reports whether the host is as the input says.
func (p *Plan) Empty() bool {
	return len(p.Projects)+len(p.Accounts)+len(p.Files) == 0 && p.Yama == YamaScope
}

// NewPlan changes nothing on the host.
func NewPlan(ctx context.Context, r Request) (*Plan, error) {
	directory, err := ReadDirectory()
	if err != nil {
		return nil, err
	}
	if err := r.Input.Allocate(directory); err != nil {
		return nil, err
	}
	host, err := observe(ctx, r.Input)
	if err != nil {
		return nil, err
	}
	p := &Plan{DropIns: map[string][]string{}, Agents: map[string]string{}, ReviewAgents: map[string]string{}, Checks: map[string]config.InstalledChecks{}}
	if err := p.findAgents(ctx, r, host); err != nil {
		return nil, err
	}
	if err := findGroups(ctx, r); err != nil {
		return nil, err
	}
	rendered, err := render.All(r.Input, host)
	if err != nil {
		return nil, err
	}
	p.layouts, p.ids = r.Input.Layouts(), r.Input.IDs
	if p.last, err = loadApplied(); err != nil {
		return nil, err
	}
	p.next = applied{Configuration: protocol.Sum(rendered.Configuration.Content), Projects: map[string]appliedProject{}}
	// The input is saved first, so that an interrupted run keeps its ids.
	p.write(rendered.Shared...)
	for _, layout := range p.layouts {
		if err := p.planProject(r, layout, host, directory, rendered.Projects[layout.Name]); err != nil {
			return nil, err
		}
	}
	p.write(rendered.Configuration)
	for _, layout := range p.layouts {
		if slices.Contains(p.Projects, layout.Name) {
			if err := p.planSlots(ctx, layout); err != nil {
				return nil, err
			}
		}
	}

	for _, unit := range slices.Sorted(maps.Keys(host.DropIns)) {
		for _, dropIn := range host.DropIns[unit] {
			p.DropIns[dropIn.Path] = append(p.DropIns[dropIn.Path], unit)
		}
	}
	p.Yama, _ = Yama() // Prerequisites reports a kernel that has none.
	p.Unmet = slices.DeleteFunc(Prerequisites(ctx), func(r Requirement) bool { return r.Met })
	return p, p.checkDestinations()
}

func (p *Plan) planProject(r Request, l spec.Layout, host render.Host, directory spec.Directory, files []render.File) (err error) {
	before := len(p.Files) + len(p.Accounts)
	hasNewWorker, hasNewNotify := l.Name == r.Project && r.Worker != nil, l.Name == r.Project && r.Notify != ""
	if r.examines(l) {
		if err := checkResources(l, host, hasNewWorker, hasNewNotify); err != nil {
			return err
		}
	}
	if hasNewWorker {
		p.write(render.File{Path: l.Worker.Path, Mode: 0o755, Content: r.Worker})
	}
	if hasNewNotify {
		p.write(render.NotifyScript(l, r.Notify))
	}
	p.write(files...)
	p.Checks[l.Name] = l.GetInstalledChecks()
	if p.next.Projects[l.Name], err = summarize(l, host, files); err != nil {
		return err
	}
	last, next := p.last.Projects[l.Name], p.next.Projects[l.Name]
	for _, path := range listInstalledFiles(l.Name, last) {
		if _, err := os.Lstat(path); err == nil && !slices.Contains(next.Files, path) {
			p.Files = append(p.Files, Change{Action: Remove, Path: path})
		}
	}
	for _, account := range l.Accounts() {
		if _, exists := directory.Users[account.Name]; !exists {
			p.Accounts = append(p.Accounts, NewAccount{account.Name, account.UID})
		}
	}
	// If the configuration is not the last one applied, any daemon may have read something else.
	configuration, _ := config.Pin(config.InstalledPath)
	if len(p.Files)+len(p.Accounts) > before || p.last.Interrupted || last.Digest != next.Digest || configuration.SHA256 != p.last.Configuration {
		p.Projects = append(p.Projects, l.Name)
	}
	return nil
}

// listInstalledFiles returns the files that earlier runs made for a project. The sudoers rule of an earlier release
// runs a command as root, so it is also recognized by its content, in case appliedPath was removed.
func listInstalledFiles(project string, last appliedProject) []string {
	sudoersPath := "/etc/sudoers.d/ace-" + project
	if content, _ := os.ReadFile(sudoersPath); bytes.HasPrefix(content, []byte("# "+render.Notice)) && !slices.Contains(last.Files, sudoersPath) {
		return append(slices.Clone(last.Files), sudoersPath)
	}
	return last.Files
}

func hasOwnerAndMode(info fs.FileInfo, file render.File) bool {
	stat := info.Sys().(*syscall.Stat_t)
	return info.Mode() == file.Mode && stat.Uid == 0 && (file.GID == 0 || stat.Gid == file.GID)
}

// write adds those of files that the host does not have exactly.
func (p *Plan) write(files ...render.File) {
	for _, file := range files {
		change := Change{Action: Replace, Path: file.Path, file: file}
		info, err := os.Lstat(file.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			change.Action = Create
		case err == nil && hasOwnerAndMode(info, file):
			if content, err := os.ReadFile(file.Path); err == nil && bytes.Equal(content, file.Content) {
				continue
			}
		}
		// A worker may be binary, and a notification script may hold a token.
		if file.Mode&0o111 == 0 {
			change.Text = string(file.Content)
		}
		p.Files = append(p.Files, change)
	}
}

// checkDestinations refuses to install where the daemon would then refuse to trust.
func (p *Plan) checkDestinations() error {
	dirs := []string{spec.UnitDir, spec.DataDir, spec.RuntimeDir, config.SlotsDir}
	for _, layout := range p.layouts {
		dirs = append(dirs, spec.WorkerDir(layout.Name), filepath.Dir(config.NotifyPath(layout.Name)))
		for _, slot := range layout.EachSlot() {
			dirs = append(dirs, slot.Dir)
		}
	}
	for _, dir := range dirs {
		if err := config.CheckProtected(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return &config.Error{Cause: err.Error(), Next: "make it root's, and writable by root alone"}
		}
	}
	return nil
}
