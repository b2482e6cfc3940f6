package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/ace-authority/ace/protocol"
)

// Team says which groups have a role on a project's members' socket. A group whose name is empty is not set.
type Team struct {
	Group string `json:"group"`
	GID   uint32 `json:"gid"`
	// Without an ApproverGroup, every member is an approver.
	ApproverGroup string `json:"approver_group,omitzero"`
	ApproverGID   uint32 `json:"approver_gid,omitzero"`
	ObserverGroup string `json:"observer_group,omitzero"`
	ObserverGID   uint32 `json:"observer_gid,omitzero"`
	// ForbidsSelfApproval refuses an approval by a person who has submitted the task.
	ForbidsSelfApproval bool `json:"forbid_self_approval,omitzero"`
	// Command is in the files of earlier releases, until ace-deploy apply replaces them. It has no effect.
	Command string `json:"command,omitzero"`
}

// GetRoles returns the roles of a process that has the groups gids. t may be nil.
func (t *Team) GetRoles(gids []uint32) (roles protocol.Role) {
	if t == nil {
		return 0
	}
	isMember := t.Group != "" && slices.Contains(gids, t.GID)
	if isMember {
		roles |= protocol.Member | protocol.Observer
	}
	if t.ApproverGroup == "" && isMember || t.ApproverGroup != "" && slices.Contains(gids, t.ApproverGID) {
		roles |= protocol.Approver | protocol.Observer
	}
	if t.ObserverGroup != "" && slices.Contains(gids, t.ObserverGID) {
		roles |= protocol.Observer
	}
	return roles
}

// MemberSocketName is the FileDescriptorName under which systemd passes the members' socket.
const MemberSocketName = "members"

// MemberSocketPath is where a project with a Team serves its members. No slot has its directory.
func MemberSocketPath(project string) string {
	return filepath.Join("/run/ace/members", project, "socket")
}

// NotifyPath is the shell script that a project's runner executes for each protocol.TaskEvent, if it exists.
func NotifyPath(project string) string { return filepath.Join("/etc/ace/notify", project+".sh") }

// TeamPath is the file that holds a project's Team.
func TeamPath(project string) string { return filepath.Join("/etc/ace/teams", project+".json") }

// ReadTeam returns nil if the project has none.
func ReadTeam(project string) (*Team, error) {
	var team Team
	data, err := ReadProtected(TeamPath(project))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = protocol.DecodeJSON("file", data, &team)
	}
	if err != nil {
		return nil, &Error{Cause: fmt.Sprintf("%s cannot be used: %v", TeamPath(project), err), Next: Reinstall}
	}
	return &team, nil
}
