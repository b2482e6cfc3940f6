package protected

import (
	"testing"

	"github.com/ace-authority/ace/integration/bed"
	"github.com/ace-authority/ace/integration/internal/bedsuite"
)

func TestBed(t *testing.T) {
	bedsuite.Suite{Inside: "./integration/protected/inside", Programs: []string{"./integration/protected/probe"}, Kinds: bed.Kinds()}.Run(t)
}
