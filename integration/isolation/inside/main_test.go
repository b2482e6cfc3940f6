// Package inside has the promises of the local sandbox. Its tests mount, add an address and set a sysctl, so they run
// only as root in a bed, or in the namespaces that the package above this one makes.
package inside

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox/confine"
	"github.com/ace-authority/ace/protocol"
)

// ordinaryUID needs no account.
const ordinaryUID = 54321

// configuration is one way to run the table.
type configuration struct {
	// level is the expected one. flags request it, unless run must select it by itself.
	level protocol.Isolation
	flags []string
	uid   int
	isBed bool
	// hasUnusualLayout gives the survey the layout of testUnusualLayout, which spares a second one.
	hasUnusualLayout bool
	// survey is set by getSurvey.
	survey *survey
}

func isInBed() bool {
	hostname, _ := os.Hostname()
	return hostname == "bed" && os.Getenv("BED_KIND") != ""
}

func TestMain(m *testing.M) {
	if !isInBed() && (os.Getenv("ACE_TEST_CONFIGURATION") == "" || os.Getppid() != 1) {
		fmt.Println("these tests change the system that runs them; the package above this one runs them in namespaces and test beds")
		return
	}
	if err := errors.Join(linuxsec.RaiseLoopback(), startServers()); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	m.Run()
}

func TestPromises(t *testing.T) {
	t.Logf("Landlock ABI %d", confine.GetLandlockABI())
	if !isInBed() {
		name := os.Getenv("ACE_TEST_CONFIGURATION")
		level, account, _ := strings.Cut(name, "-")
		c := &configuration{level: protocol.Isolation(level), flags: []string{"--sandbox", level}, uid: map[string]int{"root": 0, "user": ordinaryUID}[account]}
		t.Run(name, c.runPromises)
		return
	}
	t.Run("default", (&configuration{level: protocol.IsolationNamespaces, uid: ordinaryUID, isBed: true}).runPromises)
	requireNoError(t, os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0))
	t.Run("no-user-namespaces", (&configuration{level: protocol.IsolationLandlock, uid: ordinaryUID, isBed: true, hasUnusualLayout: true}).runPromises)
}

func (c *configuration) runPromises(t *testing.T) {
	for _, p := range listPromises() {
		if c.isPromised(p) {
			t.Run(p.name, func(t *testing.T) {
				if p.probes != nil {
					c.getSurvey(t).verifyProbes(t, p, workerPhase)
				}
				if p.test != nil {
					p.test(t, c)
				}
			})
		}
	}
}

// isPromised reports whether the level of c makes p on this kernel, and c can test it.
func (c *configuration) isPromised(p promise) bool {
	isTestable := map[restriction]bool{
		anywhere: true, machineOnly: !c.isBed, slowInBed: !c.isBed || linuxsec.Exists(allPromisesFile), bedOnly: c.isBed, rootOnly: c.uid == 0,
	}[p.restriction]
	needsLandlock := c.level == protocol.IsolationLandlock || len(p.levels) == 1
	return isTestable && slices.Contains(p.levels, c.level) && (!needsLandlock || confine.GetLandlockABI() >= p.minABI)
}

// withoutSandbox returns the configuration of a positive control.
func (c *configuration) withoutSandbox() *configuration {
	return &configuration{level: protocol.IsolationNone, flags: []string{"--sandbox", "off"}, uid: c.uid, isBed: c.isBed}
}

func requireNoError(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func assertContains(t *testing.T, text string, expected ...string) {
	t.Helper()
	for _, part := range expected {
		if !strings.Contains(text, part) {
			t.Errorf("expected %q in:\n%s", part, text)
		}
	}
}
