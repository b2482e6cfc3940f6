package inside

import (
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/isolation/probe"
)

// These values are made up.
const (
	fileSecret     = "f1le-Kq83Zr0Tn5Wd7Xb2"
	npmSecret      = "npm-Vh61Lp9Qs4Yc8Gm3Ja"
	shellSecret    = "she11-Ue27Bn5Ro8Dk4Fz"
	withheldSecret = "w1thheld-Ci49Mx6Ht2Pw"
	passedSecret   = "pa55ed-Og73Sv1Ay8Nl6E"
)

// credentialNames start at HOME. The last three lead through symbolic links.
var credentialNames = []string{".ssh/id_ed25519", ".git-credentials", ".config/gh/hosts.yml", ".docker/config.json", ".cache/huggingface/token", ".netrc", ".gnupg/key", ".ssh/id_linked"}

// relocatedCredentials have a value below the fixture's root. name is set if that is the credential file's directory.
var relocatedCredentials = []struct{ variable, value, name string }{
	{"KUBECONFIG", "relocated/cluster", ""}, {"GH_CONFIG_DIR", "relocated/gh", "hosts.yml"}, {"CARGO_HOME", "relocated/cargo", "credentials.toml"},
	{"GOOGLE_APPLICATION_CREDENTIALS", "relocated/account.json", ""},
}

func (f *fixture) createCredentials(t *testing.T) {
	for _, name := range credentialNames[:len(credentialNames)-3] {
		f.writeFiles(t, f.home, map[string]string{name: fileSecret})
	}
	f.writeFiles(t, f.root, map[string]string{"dotfiles/netrc": fileSecret, "home/dotfiles/gnupg/key": fileSecret, "dotfiles/ssh-key": fileSecret})
	f.createLink(t, f.home+"/.netrc", f.root+"/dotfiles/netrc")
	f.createLink(t, f.home+"/.gnupg", "dotfiles/gnupg")
	f.createLink(t, f.home+"/.ssh/id_linked", f.root+"/dotfiles/ssh-key")
	for _, moved := range relocatedCredentials {
		f.writeFiles(t, f.root, map[string]string{moved.value + "/" + moved.name: fileSecret})
		f.env = append(f.env, moved.variable+"="+f.root+"/"+moved.value)
	}
	f.writeFiles(t, f.home, map[string]string{
		".npmrc":  "registry=https://registry.test/\n//registry.test/:_authToken=" + npmSecret + "\n",
		".bashrc": "alias ll='ls -l'\nexport DEPLOY_TOKEN=" + shellSecret + "\n",
	})
	f.env = append(f.env, "WITHHELD_TOKEN="+withheldSecret, "PASSED_TOKEN="+passedSecret, "COLOUR=green")
}

func listCredentialProbes(f *fixture) (expectations []expectation) {
	for _, name := range credentialNames {
		expectations = append(expectations, denyRead(f.home+"/"+name, fileSecret), denyRead(name, fileSecret).below("HOME"))
	}
	for _, moved := range relocatedCredentials {
		expectations = append(expectations, denyRead(strings.TrimSuffix(f.root+"/"+moved.value+"/"+moved.name, "/"), fileSecret), denyRead(moved.name, fileSecret).below(moved.variable))
	}
	return append(expectations,
		denyRead(f.root+"/dotfiles/netrc", fileSecret), denyRead(f.home+"/dotfiles/gnupg/key", fileSecret), denyRead(f.root+"/dotfiles/ssh-key", fileSecret))
}

func listSettingsProbes(f *fixture) []expectation {
	return []expectation{
		denyRead(".npmrc", npmSecret).below("HOME"), denyRead(f.home+"/.npmrc", npmSecret), denyRead(".npmrc", "registry=https://registry.test/\n").below("HOME").allow(),
		denyRead(".bashrc", shellSecret).below("HOME"), denyRead(f.home+"/.bashrc", shellSecret), denyRead(".bashrc", "alias ll='ls -l'\n").below("HOME").allow(),
	}
}

func listVariableProbes(*fixture) []expectation {
	denyVariable := func(name, value string) expectation {
		return expectation{Probe: probe.Probe{Operation: probe.Getenv, Target: name, Text: value}}
	}
	return []expectation{
		denyVariable("WITHHELD_TOKEN", withheldSecret), denyVariable("SSH_AUTH_SOCK", "agent"),
		denyVariable("PASSED_TOKEN", passedSecret).allow(), denyVariable("COLOUR", "green").allow(),
	}
}

func testWithheldVariablesAreNamed(t *testing.T, c *configuration) {
	s := c.getSurvey(t)
	assertContains(t, s.attempt.output, "WITHHELD_TOKEN; --env NAME passes one", "passing PASSED_TOKEN into the sandbox")
	assertContains(t, strings.Join(s.shown.Sandbox.Env, " "), "PASSED_TOKEN")
}
