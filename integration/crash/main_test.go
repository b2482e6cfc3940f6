package crash

import (
	"testing"

	"github.com/ace-authority/ace/integration/bed"
	"github.com/ace-authority/ace/integration/internal/bedsuite"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/integration/internal/transcript"
	"github.com/ace-authority/ace/protocol"
)

func TestMain(m *testing.M) {
	sandbox.Tags = "crashpoints"
	sandbox.Main(m)
}

func TestFaults(t *testing.T) {
	t.Parallel()
	transcript.Run(t, "testdata/faults")
}

var inside = bedsuite.Suite{Inside: "./integration/crash/inside", Kinds: []bed.Kind{bed.Namespaces}}

func TestBed(t *testing.T) { inside.Run(t) }

// unscoped starts an attempt that costs no processes, for tests that need only something to write to.
func unscoped(box *sandbox.Sandbox, assignment string) protocol.AttemptID {
	request := protocol.StartRequest{AssignmentID: protocol.AssignmentID(assignment), Step: protocol.DefaultStep, BaseHead: head(box)}
	reservation, err := box.Client.StartAttempt(box.Context, request)
	box.Check(err)
	return reservation.AttemptID
}

func head(box *sandbox.Sandbox) protocol.Commit {
	return protocol.ParseCommits(box.Output("git", "rev-parse", "HEAD"))[0]
}
