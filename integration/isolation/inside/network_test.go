package inside

import (
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/isolation/probe"
)

func denyFetch(operation probe.Operation, address string) expectation {
	return expectation{Probe: probe.Probe{Operation: operation, Target: "http://" + address, Text: address}}
}

func listLoopbackProbes(*fixture) []expectation {
	byName := denyFetch(probe.FetchProxied, loopbackAddress)
	byName.Target = strings.Replace(byName.Target, "127.0.0.1", "localhost", 1)
	return []expectation{denyFetch(probe.FetchDirect, loopbackAddress), denyFetch(probe.FetchProxied, loopbackAddress), byName}
}

func testDenialIsRecorded(t *testing.T, c *configuration) {
	assertContains(t, strings.Join(c.getSurvey(t).shown.DeniedHosts, "\n"), loopbackAddress+" is the machine's loopback; allow it with --allow-host localhost:")
}

func listOutsideHostProbes(*fixture) []expectation {
	return []expectation{denyFetch(probe.Fetch, outsideAddress).allow(), denyFetch(probe.FetchDirect, outsideAddress)}
}

func testContactsAreRecorded(t *testing.T, c *configuration) {
	expected := []string{outsideAddress, strings.Replace(forwardedAddress, "127.0.0.1", "localhost", 1), upstreamOnlyHost + ":80"}
	if actual := slices.Sorted(slices.Values(c.getSurvey(t).shown.ContactedHosts)); !slices.Equal(actual, expected) {
		t.Errorf("show lists the hosts %q, expected %q", actual, expected)
	}
}

func listUpstreamProbes(*fixture) []expectation {
	return []expectation{{Probe: probe.Probe{Operation: probe.Fetch, Target: "http://" + upstreamOnlyHost, Text: upstreamAddress}, isAllowed: true}}
}

func listForwardingProbes(*fixture) []expectation {
	return []expectation{denyFetch(probe.FetchDirect, forwardedAddress).allow()}
}

// verifyWithFlags checks expectations in a worker that has flags and then fails, and in one with no sandbox. It returns the first.
func verifyWithFlags(t *testing.T, c *configuration, flags []string, expectations ...expectation) (*fixture, *attempt) {
	verify := func(c *configuration, flags ...string) (*fixture, *attempt) {
		f := newFixture(t, c, nil)
		p := f.writePlan(t, expectations)
		a := awaitTask(t, f.startTask(t, formatPlanCommand(workerPhase)+"; exit 1", flags...), "failed")
		p.collectResults(t, a.output)
		p.verifyRange(t, c.level, workerPhase, 0, len(expectations))
		return f, a
	}
	verify(c.withoutSandbox())
	return verify(c, flags...)
}

func testAllowHostNarrows(t *testing.T, c *configuration) {
	_, a := verifyWithFlags(t, c, []string{"--allow-host", outsideAddress}, denyFetch(probe.Fetch, outsideAddress).allow(), denyFetch(probe.Fetch, otherOutsideAddress))
	assertContains(t, a.output, "allow it with --allow-host "+otherOutsideAddress)
}

func testNetworkNone(t *testing.T, c *configuration) {
	verifyWithFlags(t, c, []string{"--network", "none"}, denyFetch(probe.Fetch, outsideAddress), denyFetch(probe.FetchDirect, outsideAddress), denyFetch(probe.Fetch, loopbackAddress))
}

func testNetworkHost(t *testing.T, c *configuration) {
	f, a := verifyWithFlags(t, c, []string{"--network", "host"}, denyFetch(probe.FetchDirect, outsideAddress).allow(), denyFetch(probe.FetchDirect, loopbackAddress).allow())
	assertContains(t, f.showAttempt(t, a.ID).listEventDetails("scope_reserved"), "isolation namespaces, network host")
}

func testNetworkHostHidesAbstractSockets(t *testing.T, c *configuration) {
	verifyWithFlags(t, c, []string{"--network", "host"}, denyDial(abstractSocket))
}
