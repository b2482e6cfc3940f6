package daemon

import (
	"slices"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

func (p *Protected) listenForMembers() (*linuxsec.Listener, error) {
	return linuxsec.Inherit(p.memberSocket, config.MemberSocketPath(p.installed.ProjectID))
}

// admitMember gives roles by the groups that the kernel recorded for the connection. Those roles take no part in a
// launch, so the process is not held to the policy of the main socket.
func (p *Protected) admitMember(peer *linuxsec.Peer, caller *ledger.Caller) error {
	gids, err := peer.ListGroups()
	if err != nil {
		return err
	}
	// No code of a worker's gets a member's role, whatever groups its account has been given.
	if caller.Roles = p.team.GetRoles(gids); caller.Roles == 0 || slices.Contains(p.driver.ListCellUIDs(), peer.UID) {
		return protocol.Errorf(protocol.Unauthorized, "uid %d is not in a group of project %s", peer.UID, p.installed.ProjectID).
			WithNext("have an administrator add you to one, and log in again")
	}
	caller.LoginUID = linuxsec.LoginUID(peer.PID)
	return nil
}
