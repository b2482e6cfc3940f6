package merge

import (
	"testing"

	"github.com/ace-authority/ace/integration/internal/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }
