package spec

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// installedByFormat1 returns a file of /etc/ace as the first format's ace-deploy wrote it.
func installedByFormat1(t *testing.T, name string) []byte {
	t.Helper()
	data, err := exec.Command("tar", "--extract", "--gzip", "--to-stdout", "--file", "../../../integration/local/testdata/format-1/stored.tar.gz", "./etc/"+name).Output()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAnInstallationOfFormat1IsRead(t *testing.T) {
	input := parseAndUpgrade(t, installedByFormat1(t, "deploy-input.json"))
	if !slices.Equal(input.Projects["web"].Checks, []protocol.ReviewCheck{{Name: "review", Command: "test -e hello.txt"}}) || input.IDs["ace-web-worker1"] != 992 {
		t.Errorf("the administrator's choices are read as %+v", input)
	}
	deployment, err := config.Parse(installedByFormat1(t, "assignment-authorities.json"))
	if err != nil || deployment.Mappings["web-1"].ProjectID != "web" {
		t.Errorf("the configuration is read as %+v: %v", deployment, err)
	}
}

func readFixture(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// parseAndUpgrade decodes data as Load does, and requires a valid input.
func parseAndUpgrade(t *testing.T, data []byte) *Input {
	t.Helper()
	input, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	input.upgradeSchema()
	if faults := input.Faults(); faults != nil || input.Schema != Schema {
		t.Fatalf("the upgraded input has schema %s and faults %q", input.Schema, faults)
	}
	return input
}

func TestAnInputOfVersion2IsRead(t *testing.T) {
	project := parseAndUpgrade(t, readFixture(t, "input-v2.json")).Projects["web"]
	expectedTeam := config.Team{Group: "agents", GID: 2000, ApproverGroup: "leads", ApproverGID: 2001, ObserverGroup: "auditors", ObserverGID: 2002}
	if project.GetTeam() != expectedTeam || !project.HasNotify || project.Setup != "npm ci" {
		t.Errorf("the project is read as %+v", project)
	}
}

func TestLegacyReviewBecomesOneUnchangedCheck(t *testing.T) {
	for _, command := range []string{"make test", "lint: make lint", config.JoinCommands("--review", []string{"make lint", "make test"})} {
		encodedCommand, err := json.Marshal(command)
		if err != nil {
			t.Fatal(err)
		}
		project := parseAndUpgrade(t, bytes.Replace(readFixture(t, "input-v2.json"), []byte(`"make test"`), encodedCommand, 1)).Projects["web"]
		if !slices.Equal(project.Checks, []protocol.ReviewCheck{{Name: "review", Command: command}}) || project.LegacyReview != "" {
			t.Errorf("review %q is read as checks %q and review %q", command, project.Checks, project.LegacyReview)
		}
	}
}

// The rollback of a failed apply encodes the result of Parse, and the earlier release refuses unknown members.
func TestParsedInputEncodesAsItWasSaved(t *testing.T) {
	for _, name := range []string{"input-v2.json", "input-v3.json"} {
		data := readFixture(t, name)
		input, err := Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		encoded, err := json.Marshal(input, json.Deterministic(true), jsontext.WithIndent("  "))
		if err != nil || !bytes.Equal(encoded, bytes.TrimSpace(data)) {
			t.Errorf("%s is encoded with error %v as:\n%s", name, err, encoded)
		}
	}
}

func TestAnInputOfVersion3IsRead(t *testing.T) {
	project := parseAndUpgrade(t, readFixture(t, "input-v3.json")).Projects["web"]
	checks := project.GetInstalledChecks()
	expectedCommands := []protocol.ReviewCheck{{Name: "make-test", Command: "make test"}, {Name: "lint", Command: "make lint"}}
	if !slices.Equal(checks.Commands, expectedCommands) || checks.Setup != "npm ci" || !checks.RequiresApproval || checks.Agent == nil {
		t.Errorf("the checks are read as %+v", checks)
	}
	if project.ReviewAgent.Model != "large" || !project.GetTeam().ForbidsSelfApproval {
		t.Errorf("the project is read as %+v", project)
	}
}

func TestUnknownOrAmbiguousInputIsRefused(t *testing.T) {
	for original, replacement := range map[string]string{"input/v3": "input/v4", `"slots": 1,`: `"slots": 1, "review": "true",`} {
		if _, err := Parse(bytes.Replace(readFixture(t, "input-v3.json"), []byte(original), []byte(replacement), 1)); err == nil {
			t.Errorf("an input with %s is accepted", replacement)
		}
	}
}
