package spec

import (
	"testing"

	"github.com/ace-authority/ace/deploy/config"
)

func TestExecutorWritesOnlyWhereItsUnitCanSee(t *testing.T) {
	for dir, want := range map[string]int{"/srv/site": 0, "/homepage": 0, "/home/zoe/site": 1, "/root": 1, "/var/tmp/site": 1, "/etc": 1} {
		p := valid()
		p.Services = &config.ServicePolicy{Writable: []string{dir}}
		if faults := (Layout{Name: "web", Project: p}).faults(); len(faults) != want {
			t.Errorf("%s: got %q, want %d faults", dir, faults, want)
		}
	}
}
