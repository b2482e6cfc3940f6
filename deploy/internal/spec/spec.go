// Package spec is the one saved input from which a host's installation is
// rendered, and the names and paths that follow from it.
package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/egress"
	"github.com/ace-authority/ace/protocol"
)

const (
	// Schema is the format in which the input is saved.
	Schema = "ace.deploy.input/v3"
	// schemaV2 has LegacyReview in place of Checks, and lacks ReviewAgent and the approval settings. It is still read.
	schemaV2 = "ace.deploy.input/v2"
	// schemaV1 also lacks ApproverGroup, ObserverGroup and HasNotify. It is still read.
	schemaV1 = "ace.deploy.input/v1"
)

// Input is everything that the administrator has chosen, and the ids that were allocated for it.
type Input struct {
	Schema   string             `json:"schema"`
	Projects map[string]Project `json:"projects"`
	// IDs maps an account's or a group's name to its id. An account's uid is also its gid.
	// Entries are never dropped, so that no id passes to another account.
	IDs map[string]uint32 `json:"ids"`
}

// Project is the settings of one project and of each of its slots.
type Project struct {
	Slots int `json:"slots"`
	// Worker pins the installed copy. A project has either that or an Agent.
	Worker protocol.FileRef `json:"worker,omitzero"`
	Agent  Agent            `json:"agent,omitzero"`
	// Checks and then ReviewAgent must pass on each candidate. With RequiresApproval, a person must then approve it.
	Checks           []protocol.ReviewCheck `json:"checks,omitempty"`
	ReviewAgent      Agent                  `json:"review_agent,omitzero"`
	RequiresApproval bool                   `json:"require_approval,omitzero"`
	// LegacyReview is the one shell command of schemaV1 and schemaV2. Load moves it to Checks.
	LegacyReview string            `json:"review,omitzero"`
	Env          map[string]string `json:"env"`
	Memory       string            `json:"memory"`
	Tasks        int               `json:"tasks"`
	Disk         string            `json:"disk"`
	// Secrets maps a credential's name to the file that systemd reads at each start.
	Secrets map[string]string `json:"secrets"`
	// NetworkNamespace is empty to give each slot an empty one.
	NetworkNamespace string   `json:"network_namespace"`
	BindReadOnly     []string `json:"ro_bind"`
	// AllowHosts and ReviewAllowHosts are what each kind of cell may reach through its proxy.
	AllowHosts       egress.List `json:"allow_hosts,omitempty"`
	ReviewAllowHosts egress.List `json:"review_allow_hosts,omitempty"`
	// Caches are copied in this order, and then Setup runs, before the worker and before the review.
	Caches []Cache `json:"caches,omitempty"`
	Setup  string  `json:"setup,omitzero"`
	// Group has the members. Without an ApproverGroup, they are the approvers too.
	Group         Group `json:"group,omitzero"`
	ApproverGroup Group `json:"approver_group,omitzero"`
	ObserverGroup Group `json:"observer_group,omitzero"`
	// ForbidsSelfApproval is as in config.Team.
	ForbidsSelfApproval bool `json:"forbid_self_approval,omitzero"`
	// HasNotify is set if config.NotifyPath is installed. The command is only in that file, because every account can read the input.
	HasNotify bool `json:"notify,omitzero"`
	// Services is the executor's policy, or nil.
	Services *config.ServicePolicy `json:"services,omitzero"`
	// MetricsPort is on 127.0.0.1, or zero for none.
	MetricsPort int    `json:"metrics_port,omitzero"`
	Mirror      Mirror `json:"mirror,omitzero"`
}

// Mirror is a git remote that a timer pushes the record to.
type Mirror struct {
	Remote     string `json:"remote"`
	Credential string `json:"credential,omitzero"`
	Payloads   bool   `json:"payloads,omitzero"`
}

// IsPath reports whether the remote is a repository on this host.
func (m Mirror) IsPath() bool { return strings.HasPrefix(m.Remote, "/") }

// Cache is a directory of the host that each cell starts with a copy of.
type Cache struct {
	Source string `json:"source"`
	// Path is relative to the cell's HOME.
	Path string `json:"path"`
}

// Agent is a coding agent, as the worker or as the reviewer.
type Agent struct {
	Name  string `json:"name"`
	Model string `json:"model,omitzero"`
	// The rest is what was found on the host. It is saved so that a change to one project does not examine another's agent.
	Program protocol.FileRef      `json:"program,omitzero"`
	Preset  *agent.Preset         `json:"preset,omitzero"`
	Host    *protocol.Conformance `json:"host,omitzero"`
}

// HasAgent reports whether the worker is a coding agent, and not a file.
func (p Project) HasAgent() bool { return p.Agent.Name != "" }

// NeedsMCP reports whether the project runs a coding agent, as its worker or as its reviewer.
func (p Project) NeedsMCP() bool { return p.HasAgent() || p.HasReviewAgent() }

// HasProxy reports whether any of the project's cells has one.
func (p Project) HasProxy() bool { return len(p.AllowHosts)+len(p.ReviewAllowHosts) > 0 }

// Defaults returns the settings that a new project starts from.
func Defaults() Project { return Project{Slots: 1, Memory: "4G", Tasks: 1024, Disk: "2G"} }

// New returns the input of a host with no projects.
func New() *Input {
	return &Input{Schema: Schema, Projects: map[string]Project{}, IDs: map[string]uint32{}}
}

// Load returns the saved input in the current Schema, or an empty one if none was saved.
func Load() (*Input, error) {
	data, err := config.ReadProtected(InputPath)
	if errors.Is(err, fs.ErrNotExist) {
		return New(), nil
	}
	var input *Input
	if err == nil {
		input, err = Parse(data)
	}
	if err != nil {
		return nil, &config.Error{Cause: fmt.Sprintf("%s cannot be used: %v", InputPath, err), Next: "correct that, or restore the file from a backup"}
	}
	input.upgradeSchema()
	return input, nil
}

// upgradeSchema converts a parsed input to Schema. A LegacyReview is one shell command, and is never split as "NAME: COMMAND".
func (in *Input) upgradeSchema() {
	in.Schema = Schema
	for name, project := range in.Projects {
		if project.LegacyReview != "" {
			project.Checks, project.LegacyReview = []protocol.ReviewCheck{{Name: config.LegacyCheckName, Command: project.LegacyReview}}, ""
			in.Projects[name] = project
		}
	}
}

// Parse decodes a saved input. It keeps the schema, so that the rollback of a failed upgrade writes a file that the earlier release reads.
func Parse(data []byte) (*Input, error) {
	input := New()
	if err := protocol.DecodeJSON("file", data, input); err != nil {
		return nil, err
	}
	if !slices.Contains([]string{Schema, schemaV2, schemaV1}, input.Schema) || input.Projects == nil || input.IDs == nil {
		return nil, fmt.Errorf("it is not an %s, an %s or an %s", Schema, schemaV2, schemaV1)
	}
	for name, project := range input.Projects {
		if project.LegacyReview != "" && len(project.Checks) > 0 {
			return nil, fmt.Errorf(`project %q has both "review" and "checks"`, name)
		}
	}
	return input, nil
}

// Layouts returns the projects in the order of their names.
func (in *Input) Layouts() (layouts []Layout) {
	for _, name := range slices.Sorted(maps.Keys(in.Projects)) {
		layouts = append(layouts, Layout{Name: name, Project: in.Projects[name], ids: in.IDs})
	}
	return layouts
}
