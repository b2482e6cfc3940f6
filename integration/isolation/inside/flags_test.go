package inside

import (
	"slices"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

// listWritablePaths returns a directory, a file, a socket, a credential directory and a directory in the working tree.
func (f *fixture) listWritablePaths() []string {
	return []string{f.root + "/output", f.home + "/projects/log", f.root + "/runtime/database.sock", f.home + "/.aws", f.repository + "/data"}
}

func (f *fixture) createWritablePaths(t *testing.T) {
	f.writeFiles(t, f.root, map[string]string{"output/old": "", "home/projects/log": "", "home/.aws/config": "region = test\n", "home/repo/data/old": "shared\n"})
	f.createSocket(t, f.root+"/runtime/database.sock")
}

func listWritableProbes(f *fixture) []expectation {
	expectations := []expectation{
		denyDial(f.root + "/runtime/database.sock").allow(), denyRead(".aws/config", "region").below("HOME").allow(), denyRead(f.repository+"/data/old", "shared").allow(),
		denyAppend("projects/log", f.home+"/projects/log").below("HOME").allow(),
	}
	for _, path := range []string{f.root + "/output/new", f.home + "/projects/log", f.home + "/.aws/new", f.repository + "/data/new"} {
		expectations = append(expectations, denyAppend(path, path).allow())
	}
	return expectations
}

func testWritableIsJournaled(t *testing.T, c *configuration) {
	s := c.getSurvey(t)
	if expected := slices.Sorted(slices.Values(append(s.listWritablePaths(), s.root+"/shared"))); !slices.Equal(s.shown.Sandbox.Writable, expected) {
		t.Errorf("show lists the writable paths %q, expected %q", s.shown.Sandbox.Writable, expected)
	}
}

func testSandboxOffIsJournaled(t *testing.T, c *configuration) {
	control := c.getSurvey(t).control
	assertContains(t, control.attempt.output, "sandbox: off")
	assertContains(t, control.shown.listEventDetails("scope_reserved"), "isolation none")
}

func testFailuresNameTheFlag(t *testing.T, c *configuration) {
	f := newFixture(t, c, nil)
	f.createCredentials(t)
	f.createSocket(t, f.root+"/docker.sock")
	hints := map[string]string{
		"touch " + f.root + "/file": "--writable PATH opens one", `cat ~/.ssh/id_ed25519`: "--writable " + f.home + "/.ssh reveals it",
		`: "${WITHHELD_TOKEN:?}"`: "pass it with --env WITHHELD_TOKEN",
	}
	if c.level == protocol.IsolationNamespaces {
		hints["bash -c ': </dev/tcp/127.0.0.1/8004'"] = "--allow-host localhost:PORT"
		hints["bash -c ': </dev/tcp/"+outsideIP+"/8001'"] = "--network host"
		hints["sandbox-probe pause "+f.root+"/docker.sock"] = "--writable PATH reveals one"
	}
	for script, hint := range hints {
		assertContains(t, awaitTask(t, f.startTask(t, script), "failed").output, "the sandbox may have caused this failure", hint)
	}
}
