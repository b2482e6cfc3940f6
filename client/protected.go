package client

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// OpenProject returns a client of the installed project id. An empty id selects the only project.
//
// Errors: a *config.Error if the project is not installed, and those of OpenInstallation.
func OpenProject(id string) (*Client, error) {
	deployment, err := config.Load()
	if err != nil {
		return nil, err
	}
	installed, err := deployment.Find(config.Selector{Project: id})
	if err != nil {
		return nil, err
	}
	return OpenInstallation(installed)
}

// OpenInstallation returns a client of an installed project. An account that has an installed role uses the main socket, and a
// process in one of the groups of the project's config.Team uses the members' socket. Both verify the daemon as Protected does.
//
// Errors: Unauthorized for root and for any other account, and those of Protected.
func OpenInstallation(installed *config.Installation) (*Client, error) {
	if installed == nil {
		return nil, newNilArgumentError("installed")
	}
	groups, err := os.Getgroups()
	if err != nil {
		return nil, err
	}
	gids := []uint32{uint32(os.Getegid())}
	for _, gid := range groups {
		gids = append(gids, uint32(gid))
	}
	c, err := newAccountClient(installed, uint32(os.Geteuid()), gids, config.ReadTeam)
	if err == nil {
		err = checkYama()
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Protected returns a client of the main socket of an installed authority. This process must have an installed
// account and satisfy the process policy. The client verifies that the daemon satisfies it too.
//
// Errors: a *config.Error if the kernel's Yama setting is too permissive.
func Protected(installed *config.Installation) (*Client, error) {
	if installed == nil {
		return nil, newNilArgumentError("installed")
	}
	if err := checkYama(); err != nil {
		return nil, err
	}
	return newVerifyingClient(installed.Authority, installed.Authority.SocketPath), nil
}

func checkYama() error {
	if err := linuxsec.CheckYama(); err != nil {
		return &config.Error{Cause: err.Error(), Next: "run ace-assign doctor"}
	}
	return nil
}

// newAccountClient returns a client of the socket on which a process with uid and gids has a role.
func newAccountClient(installed *config.Installation, uid uint32, gids []uint32, readTeam func(project string) (*config.Team, error)) (*Client, error) {
	id, project := installed.ProjectID, installed.Project
	if uid == 0 {
		return nil, protocol.Errorf(protocol.Unauthorized, "root has no role in project %s", id).
			WithNext("run as a member of the project's group, or as an account that has an installed role")
	}
	if slices.Contains(slices.Concat(project.LauncherUIDs, project.SupervisorUIDs, project.ReviewerUIDs, project.WorkerUIDs, project.ServiceExecutorUIDs), uid) {
		return newVerifyingClient(installed.Authority, installed.Authority.SocketPath), nil
	}
	team, err := readTeam(id)
	if err != nil {
		return nil, err
	}
	if team.GetRoles(gids) == 0 {
		return nil, newNonMemberError(id, uid, team)
	}
	c := newVerifyingClient(installed.Authority, config.MemberSocketPath(id))
	c.permissionHint = "ask an administrator to check the members' socket with ace-assign doctor --project " + id
	return c, nil
}

// newNonMemberError returns the refusal of an account that is in none of the groups of team, which may be nil.
func newNonMemberError(project string, uid uint32, team *config.Team) error {
	var groups []string
	if team != nil {
		groups = slices.DeleteFunc([]string{team.Group, team.ApproverGroup, team.ObserverGroup}, func(name string) bool { return name == "" })
	}
	account := linuxsec.AccountName(uid)
	if len(groups) == 0 {
		return protocol.Errorf(protocol.Unauthorized, "account %s has no role in project %s, which has no members' group", account, project).
			WithNext("ask an administrator to set one with ace-deploy init --project %s --group GROUP --apply", project)
	}
	return protocol.Errorf(protocol.Unauthorized, "account %s has no role in project %s: this process is not in the group %s", account, project, strings.Join(groups, " or ")).
		WithNext("ask an administrator to run usermod -aG %s %s, then log in again", groups[0], account)
}

// newVerifyingClient returns a client that accepts replies on socket only from a process of authority that satisfies the process policy.
func newVerifyingClient(authority config.Authority, socket string) *Client {
	return &Client{Socket: socket, AuthorityUID: authority.UID, verifyDaemon: func(pid int) error {
		if pid == 0 {
			return errors.New("the daemon is in a pid namespace that this process cannot see into")
		}
		err := linuxsec.CheckPolicy(pid, linuxsec.Account(authority.Account))
		switch {
		case err == nil:
			return nil
		case errors.Is(syscall.Kill(pid, 0), syscall.ESRCH): // Not linuxsec.ErrGone, which hidepid also causes.
			return errDaemonExited
		}
		return fmt.Errorf("the daemon violates the process policy: %w", err)
	}}
}
