package hosts

import (
	"testing"

	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/protocol"
)

func TestModelAsksAndASupervisorAnswers(t *testing.T) {
	u := withMeasuredStandIn(t, "")
	job, model := u.start(u.runArgs()...)
	model.TakePieces(nil)
	go func() {
		if job.Prints("the worker asks: Which file") {
			u.Run("sh", "-ec", `ace-assign answer --attempt "$(ace-assign inbox | grep -o 'att-[a-z0-9]*')" 'Use answer.txt'`)
		}
	}()
	model.Call("ask", play.Arguments{"question": "Which file?"}, "The supervisor answers: Use answer.txt")
	model.Submit("failed", "Submitted")
	model.Stop()
	ended(t, job.Wait(), protocol.Failed, protocol.ResultFailed)
}
