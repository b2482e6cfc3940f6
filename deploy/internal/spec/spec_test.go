package spec

import (
	"maps"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

func valid() Project {
	p := Defaults()
	p.Worker.Path, p.Checks = "/etc/ace/workers/web/agent", []protocol.ReviewCheck{{Name: "test", Command: "true"}}
	return p
}

func TestBadSettingsAreRefusedUnderTheirFlag(t *testing.T) {
	for _, c := range []struct {
		flag string
		edit func(*Project)
	}{
		{"slots", func(p *Project) { p.Slots = MaxSlots + 1 }},
		{"worker", func(p *Project) { p.Worker.Path = "" }},
		{"worker", func(p *Project) { p.Worker.Path += "\n" }},
		{"review", func(p *Project) { p.Checks[0].Command = " \n" }},
		{"review", func(p *Project) { p.Checks[0].Command = "\xff" }},
		{"review", func(p *Project) { p.Checks[0].Name = "a b" }},
		{"review", func(p *Project) {
			p.Checks = append(p.Checks, protocol.ReviewCheck{Name: "long", Command: strings.Repeat("x", maxCommandBytes)})
		}},
		{"review-model", func(p *Project) { p.ReviewAgent.Model = "large" }},
		{"review-model", func(p *Project) { p.ReviewAgent = Agent{Name: "claude", Model: "a b"} }},
		{"forbid-self-approval", func(p *Project) { p.ForbidsSelfApproval, p.ObserverGroup.Name = true, "auditors" }},
		{"memory", func(p *Project) { p.Memory = "4G\nUser=0" }},
		{"disk", func(p *Project) { p.Disk = "0M" }},
		{"tasks", func(p *Project) { p.Tasks = 1 }},
		{"env", func(p *Project) { p.Env = map[string]string{"LD_PRELOAD": "x"} }},
		{"env", func(p *Project) { p.Env = map[string]string{"HOME": "/"} }},
		{"secret", func(p *Project) { p.Secrets = map[string]string{"a:b": "/key"} }},
		{"secret", func(p *Project) { p.Secrets = map[string]string{"a": "/%h/key"} }},
		{"network-namespace", func(p *Project) { p.NetworkNamespace = NetworkDir + "/shop-1" }},
		{"ro-bind", func(p *Project) { p.BindReadOnly = []string{"/opt/a /run"} }},
		{"ro-bind", func(p *Project) { p.BindReadOnly = []string{"/opt/../run"} }},
		{"ro-bind", func(p *Project) { p.BindReadOnly = []string{"/run/dbus"} }},
		{"ro-bind", func(p *Project) { p.BindReadOnly = []string{"/var"} }},
		{"ro-bind", func(p *Project) { p.BindReadOnly = []string{"/"} }},
	} {
		p := valid()
		c.edit(&p)
		if faults := (Layout{Name: "web", Project: p}).faults(); len(faults) != 1 || !strings.Contains(faults[0], "--"+c.flag+" ") {
			t.Errorf("%+v: got %q, want one fault of --%s", p, faults, c.flag)
		}
	}
	for _, name := range []string{"", "Web", "a_b", "web-", "1", "../x", "seventeen-letters"} {
		if len((Layout{Name: name, Project: valid()}).faults()) != 1 {
			t.Errorf("the project name %q is accepted", name)
		}
	}
}

func TestIDsAvoidTheHostsAndNeverMove(t *testing.T) {
	host := ParseDirectory("messagebus:x:999:998::/:/bin/false\n", "polkitd:x:998:\n")
	input := New()
	allocate := func(name string, slots int) {
		t.Helper()
		p := valid()
		p.Slots = slots
		input.Projects[name] = p
		if err := input.Allocate(host); err != nil {
			t.Fatal(err)
		}
	}
	allocate("web", 3)
	before := maps.Clone(input.IDs)
	allocate("web", 1)
	allocate("api", 2)
	allocate("web", 4)
	holders := map[uint32]string{998: "polkitd", 999: "messagebus"}
	for name, id := range input.IDs {
		if earlier, had := before[name]; had && earlier != id || holders[id] != "" {
			t.Errorf("%s has the id %d, had %d, and shares it with %q", name, id, earlier, holders[id])
		}
		holders[id] = name
	}
}

func TestOnlyItsOwnAccountsAreAdopted(t *testing.T) {
	const group = "ace-web-launcher:x:500:\n"
	for _, c := range []struct {
		passwd, want string
		saved        uint32
	}{
		{"ace-web-launcher:x:500:500:ACE web launcher:/:/bin/false", "", 0},
		{"ace-web-launcher:x:500:500:Somebody:/:/bin/sh", "did not make it", 0},
		{"ace-web-launcher:x:500:500:ACE web launcher:/:/bin/false", "must have the id 600", 600},
		{"alice:x:500:500::/:/bin/sh", "which alice has", 500},
	} {
		input := New()
		input.Projects["web"] = valid()
		if c.saved != 0 {
			input.IDs["ace-web-launcher"] = c.saved
		}
		err := input.Allocate(ParseDirectory(c.passwd, group))
		if c.want == "" && (err != nil || input.IDs["ace-web-launcher"] != 500) || c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %v and %v, want %q", c.passwd, err, input.IDs, c.want)
		}
	}
}
