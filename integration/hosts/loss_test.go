package hosts

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/agent/scripted"
	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/protocol"
)

var losses = []string{"head", "head-and-tail", "spill", "structured"}

const unregistered = `standin \S+ has not been measured.*measure it with: ace-mcp probe --agent standin`

func TestLossyHostFailsTheProbeAndIsNotLaunched(t *testing.T) {
	for _, loss := range losses {
		t.Run(loss, func(t *testing.T) {
			u := withStandIn(t, "-limit=2000 -loss="+loss)
			u.refused(3, "standin failed the positive control", probeStandIn...)
			u.refused(3, unregistered, u.runArgs()...)
		})
	}
}

func TestHostThatIsNeverSeenToCutFailsTheProbe(t *testing.T) {
	u := withStandIn(t, "-limit=100000000 -history=100000000")
	u.refused(3, "standin failed the negative control", probeStandIn...)
	u.refused(3, unregistered, u.runArgs()...)
}

func TestProbeFindsTheLimitHoweverTheHostCuts(t *testing.T) {
	for _, loss := range losses {
		t.Run(loss, func(t *testing.T) {
			host := withMeasuredStandIn(t, "-loss="+loss).measured("standin-1.0.0.json").Host
			if host.Whole.Bytes > standInLimit || host.Cut.Bytes <= standInLimit || host.Cut.Bytes-host.Whole.Bytes > 64 {
				t.Errorf("measured %+v of a host whose limit is %d bytes", host, standInLimit)
			}
		})
	}
}

// A setting can lower a host's limit after it was measured. Then only the nonce is left to show the loss.
func TestHostThatTurnsLossyNeverReachesDelivered(t *testing.T) {
	for _, loss := range losses {
		t.Run(loss, func(t *testing.T) {
			u := withMeasuredStandIn(t, "")
			u.replaceStandIn("-limit=10000 -loss=" + loss)
			play.WriteFiles(t, u.Repo, map[string]string{"task.md": strings.Repeat("Mind this line.\n", 1000)})
			job, m := u.start(u.runArgs()...)
			shown := m.Say(scripted.Reply{Tool: "next_piece"})
			if loss == "head-and-tail" {
				play.Matches(t, shown, "nonce part 1 of 4.*nonce part 4 of 4")
			}
			m.Call("ack_piece", play.Arguments{"nonce": play.VisibleNonce(shown)}, "Refused: that nonce is wrong.*the piece is being cut")
			m.Call("begin", nil, "Refused: the delivery gate is closed: 0 of 1")
			m.Shell("ace-assign piece next 2>&1 || true", "through ace-mcp, and no other way")
			m.Shell(play.Work, play.Worked)
			m.Submit("succeeded", "Refused: the delivery gate is closed")
			m.Submit("failed", "Submitted .*: failed")
			m.Stop()
			status := ended(t, job.Wait(), protocol.Failed, protocol.ResultFailed)
			equal(t, "delivery", status.Delivery, protocol.Delivering)
			equal(t, "the candidate", status.Head, "")
		})
	}
}

func TestTotalLimitIsMeasuredAndEnforced(t *testing.T) {
	const history = 200_000
	u := withMeasuredStandIn(t, fmt.Sprint("-history=", history))
	host := u.measured("standin-1.0.0.json").Host
	if host.TotalBytes > history || host.TotalBytes < history-standInLimit {
		t.Fatalf("measured a total of %d bytes, of a host that keeps %d", host.TotalBytes, history)
	}
	files := play.HardContext(&host)
	play.WriteFiles(t, u.Repo, files)
	play.WriteFiles(t, u.Repo, map[string]string{"one-more.md": strings.Repeat("x", 200)})
	u.refused(2, "standin drops earlier results past", u.runArgs("--context", "context", "--context", "one-more.md")...)

	job, m := u.start(u.runArgs("--context", "context")...)
	m.WholeJob(play.Host{}, files)
	ended(t, job.Wait(), protocol.Succeeded, "")
}

func TestLiveProbeGoesByMarkersThroughoutTheResult(t *testing.T) {
	u := withStandIn(t, "-loss=head-and-tail -limit=2000")
	preset := *u.preset
	preset.Endpoint = nil
	play.WriteFiles(t, u.home, map[string]string{presetFile: string(preset.Encode())})
	u.refused(3, unregistered+" --live", u.runArgs()...)
	u.refused(2, "has no endpoint.*--live", probeStandIn...)

	// This model is not the probe's: it does as the prompt says, with what it is shown.
	go func() {
		marker := regexp.MustCompile(`MK\w{6}`)
		for {
			turn, err := u.endpoint.Await(u.Context)
			if err != nil {
				return
			}
			_ = u.endpoint.Answer(u.Context, scripted.Reply{Tool: "sample", Arguments: play.Arguments{"markers": marker.FindAllString(turn.Result(), -1)}})
		}
	}()
	live := slices.Concat(probeStandIn, []string{"--live"})
	u.refused(3, "failed the positive control", live...)

	u.replaceStandIn("-loss=head-and-tail")
	u.Output(live...)
	row := u.measured("standin-1.0.0.json")
	if whole := row.Host.Whole.Bytes; row.Method != agent.Live || whole > standInLimit || whole < standInLimit*8/10 || row.Host.Cut.Bytes <= standInLimit {
		t.Errorf("measured %+v of a host whose limit is %d bytes", row, standInLimit)
	}
	u.Output("ace-assign", "prepare", "--agent", "standin", "--task", "task.md")
}
