package server

import (
	"flag"
	"testing"

	"github.com/ace-authority/ace/integration/bed"
	"github.com/ace-authority/ace/integration/internal/bedsuite"
)

var kind = flag.String("bed", string(bed.Namespaces), "the kind of bed to run in")

func TestBed(t *testing.T) {
	t.Parallel()
	bedsuite.Suite{Inside: "./integration/jobs/server/inside", Programs: []string{"./integration/protected/probe"}, Kinds: []bed.Kind{bed.Kind(*kind)}}.Run(t)
}
