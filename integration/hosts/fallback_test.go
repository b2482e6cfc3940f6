package hosts

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	landlocksyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/integration/hosts/internal/play"
)

// These scripts run their arguments where no usable network namespace can be made.
const (
	forbidNamespaces = `echo 0 >/proc/sys/user/max_user_namespaces; echo 0 >/proc/sys/user/max_net_namespaces; exec "$@"`
	// As under Ubuntu's AppArmor policy, the clone succeeds and the ioctl is denied.
	denyNetAdmin = `exec setpriv --bounding-set -net_admin "$@"`
)

// restrictCommand returns args wrapped by script, in new user and network namespaces with only loopback.
func restrictCommand(script string, args ...string) []string {
	return slices.Concat([]string{"unshare", "--map-root-user", "--net", "sh", "-ec", "ip link set lo up; " + script, "sh"}, args)
}

func TestProbeWorksWithoutANetworkNamespace(t *testing.T) {
	t.Parallel()
	expectedLine, expectedReport := "Landlock limits its TCP connections", "direct: connect: permission denied\nproxied: 403 Forbidden\n"
	if version, _ := landlocksyscall.LandlockGetABIVersion(); version < 4 {
		expectedLine, expectedReport = "it can connect directly", "direct: <nil>\nproxied: 403 Forbidden\n"
	}
	for cause, script := range map[string]string{"clone: no space left on device": forbidNamespaces, "its loopback interface may not be brought up": denyNetAdmin} {
		t.Run(cause, func(t *testing.T) {
			reportPath := filepath.Join(t.TempDir(), "report")
			u := withStandIn(t, "-network-report="+reportPath)
			result := u.Run(restrictCommand(script, probeStandIn...)...)
			play.Matches(t, u.Succeeded(result, probeStandIn), "standin 1.0.0 passed both controls")
			play.Matches(t, result.Stderr, `no network namespace \(`+cause+`\): [^\n]*a proxy that refuses everything[^\n]*`+expectedLine)
			report, err := os.ReadFile(reportPath)
			u.Check(err)
			equal(t, "the agent's connections", string(report), expectedReport)
		})
	}
}

// A measurement is slow, and the fallback is the same for every agent, so one stands for all.
func TestShippedRowIsMeasuredWithoutANetworkNamespace(t *testing.T) {
	eachRealHost(t, play.Hosts[:1], func(t *testing.T, u *user, host play.Host, row *agent.Row) {
		u.Output(restrictCommand(forbidNamespaces, "ace-mcp", "probe", "--agent", host.Agent)...)
		equal(t, "the measurement", repeatable(u.measured(row.FileName())), repeatable(*row))
	})
}
