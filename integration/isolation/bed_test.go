package isolation

import (
	"flag"
	"testing"

	"github.com/ace-authority/ace/integration/bed"
	"github.com/ace-authority/ace/integration/internal/bedsuite"
)

var suite = bedsuite.Suite{
	Inside: "./integration/isolation/inside", Programs: []string{"./integration/isolation/probe/cmd/sandbox-probe"}, Kinds: []bed.Kind{bed.VM61, bed.VM612},
}

var runsAllPromises = flag.Bool("all-promises", false, "also run in the beds the tests that are slow there")

func TestBed(t *testing.T) {
	selected := suite
	if *runsAllPromises {
		selected.Files = map[string]string{"all-promises": "doc.go"} // Only its presence counts.
	}
	selected.Run(t)
}
