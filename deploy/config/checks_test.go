package config

import (
	"reflect"
	"slices"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

func TestSlotHasTheChecksOfItsManifest(t *testing.T) {
	agent := &protocol.Conformance{
		Agent: "bot", Name: "bot", Versions: protocol.VersionRange{From: "1.0", Through: "1.0"},
	}
	for _, unit := range protocol.Units {
		*unit.In(&agent.Whole), *unit.In(&agent.Cut) = 100, 101
	}
	for _, expected := range []InstalledChecks{
		{Commands: []protocol.ReviewCheck{{Name: "test", Command: "make test"}}, Setup: "npm ci", RequiresApproval: true},
		{Agent: agent},
		{},
	} {
		h := newHost(t, func(m *UnitManifest) {
			if m.Checks = expected; expected.Commands == nil {
				m.Review = nil
			}
		})
		if actual := must(h.selectFrom(h.deployment, Selector{})).Slots[0].Checks; !reflect.DeepEqual(actual, expected) {
			t.Errorf("the slot has checks %+v, expected %+v", actual, expected)
		}
	}
}

func TestManifestWithoutChecksHasItsReviewWrapperAsOneCheck(t *testing.T) {
	h := newHost(t, func(m *UnitManifest) { m.Checks = InstalledChecks{} })
	slot := must(h.selectFrom(h.deployment, Selector{})).Slots[0]
	expected := []protocol.ReviewCheck{{Name: "review", Command: "'/bin/sh' '" + slot.Review.Entry.Wrapper.Path + "'"}}
	if !slices.Equal(slot.Checks.Commands, expected) {
		t.Errorf("the slot has commands %q, expected %q", slot.Checks.Commands, expected)
	}
}

func TestInvalidChecksAreRefused(t *testing.T) {
	for expectedFault, edit := range map[string]func(*UnitManifest){
		"$.checks.commands: needs a review cell":    func(m *UnitManifest) { m.Review = nil },
		"$.checks.commands: must not be empty":      func(m *UnitManifest) { m.Checks.Commands = []protocol.ReviewCheck{} },
		"$.checks.commands: must have at most 32":   func(m *UnitManifest) { m.Checks.Commands = make([]protocol.ReviewCheck, 33) },
		`has the check name "", expected`:           func(m *UnitManifest) { m.Checks.Commands[0].Name = "" },
		`has the check name "test", which is used`:  func(m *UnitManifest) { m.Checks.Commands[0].Name = "test" },
		`has the check name "agent", which is used`: func(m *UnitManifest) { m.Checks.Commands[0].Name = "agent" },
		`has a blank command in check "test"`:       func(m *UnitManifest) { m.Checks.Commands[1].Command = " " },
		"$.checks.agent: ":                          func(m *UnitManifest) { m.Checks.Agent = &protocol.Conformance{} },
	} {
		h := newHost(t, edit)
		_, err := h.selectFrom(h.deployment, Selector{})
		wantRefusal(t, err, expectedFault)
	}
}
