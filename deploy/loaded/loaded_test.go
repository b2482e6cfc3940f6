package loaded

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

func TestAnyDifferenceFromThePinnedUnitsIsRefused(t *testing.T) {
	cell := &config.Cell{
		Account: config.Account{UID: 900, GID: 900}, Host: protocol.FileRef{Path: "/bin/ace-slot"}, RootDirectory: "/run/root",
		Slice:   config.Unit{Name: "a.slice", Fragment: protocol.FileRef{Path: "/units/a.slice"}},
		Service: config.Unit{Name: "a.service", Fragment: protocol.FileRef{Path: "/units/a.service"}, DropIns: []protocol.FileRef{{Path: "/units/x.conf"}}},
	}
	slice, service := definition(cell.Slice), definition(cell.Service)
	maps.Copy(service, confinement(cell))
	service["ExecStart"] = [][]any{{"/bin/ace-slot"}}
	if err := compare(cell, slice, service); err != nil {
		t.Fatal(err)
	}
	for _, change := range []struct {
		unit  properties
		name  string
		value any
	}{
		{slice, "Transient", true}, {slice, "LoadState", "masked"}, {slice, "DropInPaths", []string{"/run/y.conf"}}, {slice, "StopWhenUnneeded", true},
		{service, "FragmentPath", "/run/a.service"}, {service, "DropInPaths", []string{}}, {service, "NeedDaemonReload", true},
		{service, "User", "0"}, {service, "Slice", "system.slice"}, {service, "CapabilityBoundingSet", uint64(1)},
		{service, "NoNewPrivileges", nil}, {service, "PrivateNetwork", false}, {service, "RootDirectory", ""},
		{service, "ExecStart", [][]any{{"/bin/sh"}}}, {service, "ExecStart", [][]any{{"/bin/ace-slot"}, {"/bin/sh"}}},
	} {
		before := change.unit[change.name]
		change.unit[change.name] = change.value
		err := compare(cell, slice, service)
		if refusal, ok := errors.AsType[*config.Error](err); !ok || len(refusal.Details) != 1 || !strings.Contains(refusal.Details[0], change.name) {
			t.Errorf("%s = %v: got %v", change.name, change.value, err)
		}
		change.unit[change.name] = before
	}
}
