package slot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/linuxsec/sandbox"
)

func TestHintNamesTheFlagOnlyForALikelyCause(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{".aws", "other/.git", "repo"} {
		if err := os.MkdirAll(filepath.Join(home, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	namespaces := sandbox.Policy{Scratch: "/state/scratch", Directory: home + "/repo", Rules: []sandbox.Rule{
		{Path: home + "/.aws", Access: sandbox.Hidden}, {Path: home + "/.kube", Access: sandbox.Hidden}, {Path: home + "/other", Access: sandbox.Hidden},
	}}
	landlock := namespaces
	landlock.UsesLandlock, landlock.SharesNetwork = true, true
	for _, test := range []struct {
		policy           *sandbox.Policy
		output, expected string
	}{
		{&namespaces, "KeyError: 'API_TOKEN'", "--env API_TOKEN"},
		{&namespaces, "MY_API_TOKEN_2 is not set", ""},
		{&namespaces, "cat: " + home + "/.aws/credentials: No such file or directory", "--writable " + home + "/.aws"},
		{&namespaces, "no profile in ~/.aws", "--writable " + home + "/.aws"},
		{&namespaces, home + "/.aws-tools/x and " + home + "/.kube/config are missing", ""},
		{&namespaces, "cd: " + home + "/other: No such file or directory", "the working tree " + home + "/other is hidden"},
		{&namespaces, "touch: cannot touch '/opt/x': Read-only file system", "--writable PATH"},
		{&namespaces, "./script: Permission denied", ""},
		{&landlock, "touch: cannot touch '/tmp/x': Permission denied", "--writable PATH"},
		{&namespaces, "ssh: Could not resolve hostname example.invalid", "--network host"},
		{&namespaces, "connect ECONNREFUSED 127.0.0.1:5432", "--allow-host localhost:PORT"},
		{&namespaces, "dial unix /tmp/server: connect: connection refused", "--writable PATH reveals one"},
		{&landlock, "connect ECONNREFUSED 127.0.0.1:5432", ""},
		{&namespaces, "Cannot connect to the Docker daemon at unix:///var/run/docker.sock", "sockets are hidden"},
		{&namespaces, `sudo: The "no new privileges" flag is set`, "--sandbox off"},
		{&namespaces, "--- FAIL: TestSum: got 3, expected 4", ""},
	} {
		actual := strings.Join(listHints([]byte(test.output), test.policy, []string{"API_TOKEN"}, home), "\n")
		if !strings.Contains(actual, test.expected) || test.expected == "" && actual != "" {
			t.Errorf("the output %q gives the hints %q, expected %q", test.output, actual, test.expected)
		}
	}
}
