package sandbox

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func TestNormalizeKeepsTheLastRuleAndPutsParentsFirst(t *testing.T) {
	root := t.TempDir()
	policy := Policy{Rules: []Rule{
		{Path: root + "/home/.ssh", Access: Hidden}, {Path: root + "/tmp", Access: CopyOnWrite},
		{Path: root + "/home", Access: CopyOnWrite, Layer: "home"}, {Path: root + "/home/.ssh", Access: Writable}, {Path: root + "/a/tmp", Access: CopyOnWrite},
	}}
	expected := []Rule{
		{Path: root + "/a/tmp", Access: CopyOnWrite, Layer: "0-tmp"}, {Path: root + "/home", Access: CopyOnWrite, Layer: "home"},
		{Path: root + "/home/.ssh", Access: Writable}, {Path: root + "/tmp", Access: CopyOnWrite, Layer: "3-tmp"},
	}
	if err := policy.Normalize(); err != nil || !reflect.DeepEqual(policy.Rules, expected) {
		t.Errorf("the rules are %+v, %v, expected %+v", policy.Rules, err, expected)
	}
}

// The root directory has a mount below it on every machine.
func TestNormalizeSplitsOnlyAnOverlayWithAMountBelowIt(t *testing.T) {
	for name, test := range map[string]struct {
		policy  Policy
		isSplit bool
	}{
		"namespaces":    {Policy{Rules: []Rule{{Path: "/", Access: CopyOnWrite}}}, true},
		"Landlock":      {Policy{UsesLandlock: true, Rules: []Rule{{Path: "/", Access: CopyOnWrite}}}, false},
		"replaced rule": {Policy{Rules: []Rule{{Path: "/", Access: CopyOnWrite}, {Path: "/", Access: Writable}}}, false},
	} {
		policy := test.policy
		policy.Rules = append(policy.Rules, Rule{Path: "/proc", Access: Hidden})
		if err := policy.Normalize(); err != nil {
			t.Fatal(err)
		}
		if actual := policy.FindRule("/").IsSplit; actual != test.isSplit {
			t.Errorf("%s: IsSplit is %t, expected %t", name, actual, test.isSplit)
		}
		if rule := policy.FindRule("/etc"); test.isSplit != (rule.Path == "/etc" && rule.IsOptional && rule.Layer != "") {
			t.Errorf("%s: the rule for /etc is %+v", name, rule)
		}
		if rule := policy.FindRule("/proc"); rule.Access != Hidden {
			t.Errorf("%s: the rule for /proc is %+v, expected it to stay hidden", name, rule)
		}
	}
}

func TestLocateLeadsToTheLayerOnlyWithLandlock(t *testing.T) {
	policy := Policy{Scratch: "/scratch", Rules: []Rule{{Path: "/home", Access: CopyOnWrite, Layer: "home"}, {Path: "/home/.cache", Access: Writable}}}
	if actual := policy.Locate("/home/file"); actual != "/home/file" {
		t.Errorf("with namespaces Locate returned %s", actual)
	}
	policy.UsesLandlock = true
	for path, expected := range map[string]string{"/home/file": "/scratch/files/home/file", "/home/.cache/file": "/home/.cache/file", "/home2": "/home2"} {
		if actual := policy.Locate(path); actual != expected {
			t.Errorf("Locate(%s) is %s, expected %s", path, actual, expected)
		}
	}
}

func writeFiles(t *testing.T, directory string, names ...string) {
	t.Helper()
	for _, name := range names {
		path := filepath.Join(directory, name)
		requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(name), 0o644))
	}
}

func requireNoError(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}
