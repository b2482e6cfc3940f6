package client

import (
	"errors"
	"strings"
	"testing"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

func TestAccountSelectsTheSocketOfItsRole(t *testing.T) {
	const launcherUID, personUID, memberGID, observerGID = 61001, 61002, 61010, 61011
	installed := &config.Installation{ProjectID: "web", Authority: config.Authority{SocketPath: "/main"}, Project: config.Project{LauncherUIDs: []uint32{launcherUID}}}
	team := &config.Team{Group: "developers", GID: memberGID, ObserverGroup: "auditors", ObserverGID: observerGID}
	for name, test := range map[string]struct {
		uid, gid                      uint32
		team                          *config.Team
		expectedSocket, expectedError string
	}{
		"an installed role":      {uid: launcherUID, gid: memberGID, team: team, expectedSocket: "/main"},
		"a member":               {uid: personUID, gid: memberGID, team: team, expectedSocket: config.MemberSocketPath("web")},
		"an observer":            {uid: personUID, gid: observerGID, team: team, expectedSocket: config.MemberSocketPath("web")},
		"a non-member":           {uid: personUID, gid: personUID, team: team, expectedError: "usermod -aG developers"},
		"a project with no team": {uid: personUID, gid: memberGID, expectedError: "--group GROUP"},
		"root":                   {gid: memberGID, team: team, expectedError: "root has no role"},
	} {
		c, err := newAccountClient(installed, test.uid, []uint32{test.gid}, func(string) (*config.Team, error) { return test.team, nil })
		switch {
		case test.expectedError != "":
			if !errors.Is(err, protocol.Unauthorized) || !strings.Contains(err.Error(), test.expectedError) {
				t.Errorf("%s: got %v, expected %q", name, err, test.expectedError)
			}
		case err != nil:
			t.Errorf("%s: %v", name, err)
		case c.Socket != test.expectedSocket || c.verifyDaemon == nil:
			t.Errorf("%s: got the socket %s, expected %s with verification", name, c.Socket, test.expectedSocket)
		case c.Socket != "/main" && (c.permissionHint == "" || strings.Contains(c.permissionHint, "sudo")):
			t.Errorf("%s: the next step after EACCES is %q", name, c.permissionHint)
		}
	}
}
