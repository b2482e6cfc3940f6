package spec

import (
	"slices"

	"github.com/ace-authority/ace/deploy/config"
)

// Group is a group of people who have a role on the members' socket. GID is what was found on the host.
type Group struct {
	Name string `json:"name"`
	GID  uint32 `json:"gid"`
}

// GroupSetting points to one of a project's groups, and names the flag that sets it.
type GroupSetting struct {
	Flag string
	*Group
}

// ListGroups returns the groups of p that are set.
func (p *Project) ListGroups() []GroupSetting {
	settings := []GroupSetting{{"group", &p.Group}, {"approver-group", &p.ApproverGroup}, {"observer-group", &p.ObserverGroup}}
	return slices.DeleteFunc(settings, func(setting GroupSetting) bool { return setting.Name == "" })
}

// HasTeam reports whether any group is set, and so whether the project has a members' socket.
func (p Project) HasTeam() bool { return len(p.ListGroups()) > 0 }

// GetTeam returns the content of the project's config.TeamPath.
func (p Project) GetTeam() config.Team {
	return config.Team{
		Group: p.Group.Name, GID: p.Group.GID,
		ApproverGroup: p.ApproverGroup.Name, ApproverGID: p.ApproverGroup.GID,
		ObserverGroup: p.ObserverGroup.Name, ObserverGID: p.ObserverGroup.GID,
		ForbidsSelfApproval: p.ForbidsSelfApproval,
	}
}
