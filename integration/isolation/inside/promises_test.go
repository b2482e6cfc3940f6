package inside

import (
	"slices"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

// restriction says where a promise can be tested.
type restriction int

const (
	anywhere restriction = iota
	// machineOnly tests need toolchains that a bed lacks.
	machineOnly
	// slowInBed tests take further runs of what depends little on the kernel. A bed has them only if allPromisesFile exists.
	slowInBed
	// bedOnly tests need user namespaces switched off.
	bedOnly
	rootOnly
)

const allPromisesFile = "/bed/all-promises"

// promise is one row of the table. It has probes, a test, or both.
type promise struct {
	name   string
	levels []protocol.Isolation
	// minABI is the least Landlock ABI with which the level landlock, or the only level, makes the promise.
	minABI      int
	restriction restriction
	// probes are all tried in one run, the survey.
	probes func(*fixture) []expectation
	test   func(*testing.T, *configuration)
}

func listPromises() []promise {
	namespaces, landlock := []protocol.Isolation{protocol.IsolationNamespaces}, []protocol.Isolation{protocol.IsolationLandlock}
	both := slices.Concat(namespaces, landlock)
	return []promise{
		{"level-is-selected-and-journaled", both, 2, anywhere, nil, testLevelIsJournaled},
		{"user-files-are-unchanged", both, 2, anywhere, listUserFileProbes, nil},
		{"user-files-are-not-truncated", both, 3, anywhere, listTruncationProbes, nil},
		{"user-files-keep-their-modes", namespaces, 0, anywhere, listModeProbes, nil},
		{"git-objects-are-unchanged", both, 2, anywhere, listObjectProbes, nil},
		{"show-lists-outside-changes", both, 2, anywhere, listScratchProbes, testShowListsOutsideChanges},
		{"gc-frees-the-copies", both, 2, anywhere, nil, testGCFreesCopies},
		{"authority-and-other-work-are-unreadable", both, 2, anywhere, listPrivateStateProbes, nil},
		{"held-out-files-are-unreadable", both, 2, anywhere, listHeldOutProbes, nil},
		{"credentials-are-unreadable", both, 2, anywhere, listCredentialProbes, nil},
		{"second-mounts-and-named-paths-are-unreadable", both, 2, slowInBed, nil, testOtherPathsAreUnreadable},
		{"later-credentials-and-daemons-are-out-of-reach", both, 2, slowInBed, nil, testLaterFilesAreOutOfReach},
		{"settings-lack-secret-values", both, 2, anywhere, listSettingsProbes, nil},
		{"secret-variables-are-withheld", both, 2, anywhere, listVariableProbes, testWithheldVariablesAreNamed},
		{"sockets-are-unreachable", both, 9, anywhere, listSocketProbes, nil},
		{"processes-and-abstract-sockets-are-unreachable", both, 6, anywhere, listProcessProbes, nil},
		{"root-cannot-write-sysctls-or-devices", both, 2, rootOnly, listRootProbes, nil},
		{"setup-and-checks-are-confined", both, 2, anywhere, nil, testSetupAndChecksAreConfined},
		{"git-filters-stay-confined", both, 2, anywhere, nil, testGitFiltersStayConfined},
		{"nothing-survives-the-scope", both, 2, anywhere, nil, testNothingSurvives},
		{"worker-survives-a-daemon-restart", both, 2, anywhere, nil, testWorkerSurvivesDaemonRestart},
		{"killed-slot-host-leaves-a-proof", namespaces, 0, anywhere, nil, testKilledSlotHost},
		{"parallel-checks-have-their-own-ports", namespaces, 0, anywhere, nil, testParallelChecksAreSeparate},
		{"checks-on-a-shared-network-are-serialized", both, 2, slowInBed, nil, testSharedNetworkSerializesChecks},
		{"editable-install-imports-the-candidate", namespaces, 0, slowInBed, nil, testEditableInstallImportsCandidate},
		{"editable-install-cannot-import-the-user-tree", landlock, 2, slowInBed, nil, testEditableInstallCannotImportUserTree},
		{"machine-loopback-is-denied", namespaces, 0, anywhere, listLoopbackProbes, testDenialIsRecorded},
		{"outside-hosts-work-and-are-recorded", namespaces, 0, anywhere, listOutsideHostProbes, testContactsAreRecorded},
		{"upstream-proxy-is-honoured", both, 2, anywhere, listUpstreamProbes, nil},
		{"allow-host-forwards-a-local-port", namespaces, 0, anywhere, listForwardingProbes, nil},
		{"allow-host-narrows", namespaces, 0, slowInBed, nil, testAllowHostNarrows},
		{"network-none-denies-every-host", namespaces, 0, slowInBed, nil, testNetworkNone},
		{"network-host-shares-the-network", namespaces, 0, slowInBed, nil, testNetworkHost},
		{"network-host-hides-abstract-sockets", namespaces, 6, slowInBed, nil, testNetworkHostHidesAbstractSockets},
		{"writable-opens-a-path-and-is-journaled", both, 2, anywhere, listWritableProbes, testWritableIsJournaled},
		{"sandbox-off-is-journaled", both, 2, anywhere, nil, testSandboxOffIsJournaled},
		{"failures-name-the-flag", both, 2, slowInBed, nil, testFailuresNameTheFlag},
		{"mounts-links-and-odd-names-change-nothing", both, 2, anywhere, nil, testUnusualLayout},
		{"doctor-names-the-level-and-the-fix", both, 2, bedOnly, nil, testDoctor},
		{"unavailable-level-is-refused", landlock, 2, bedOnly, nil, testUnavailableLevelIsRefused},
		{"pty-and-fixed-port-work", both, 2, anywhere, nil, testTerminalAndServer},
		{"go-test-works", both, 2, machineOnly, nil, testGo},
		{"npm-works", both, 2, machineOnly, nil, testNPM},
		{"pip-works", both, 2, machineOnly, nil, testPip},
		{"cargo-works", both, 2, machineOnly, nil, testCargo},
		{"git-submodules-and-lfs-work", both, 2, machineOnly, nil, testSubmodulesAndLFS},
	}
}
