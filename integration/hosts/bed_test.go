package hosts

import (
	"os/exec"
	"testing"

	"github.com/ace-authority/ace/integration/bed"
	"github.com/ace-authority/ace/integration/internal/bedsuite"
)

func TestBed(t *testing.T) {
	need(t, notOffline)
	hosts, err := installation()
	need(t, err)
	t.Parallel()
	node, err := exec.Command("node", "--eval", "process.stdout.write(process.execPath)").Output()
	if err != nil {
		t.Fatal(err)
	}
	bedsuite.Suite{Inside: "./integration/hosts/inside", Kinds: []bed.Kind{bed.Namespaces}, Files: map[string]string{"hosts": hosts, "node": string(node)}}.Run(t)
}
