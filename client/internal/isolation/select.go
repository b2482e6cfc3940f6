package isolation

import (
	"cmp"

	"github.com/ace-authority/ace/protocol"
)

// Selection is the confinement that a task gets on this machine.
type Selection struct {
	protocol.Confinement
	// NamespacesError says why the level is not protocol.IsolationNamespaces, if that was tried.
	NamespacesError error
}

// Select returns the level that options requests or else the strongest that the machine allows, and refuses options
// that it cannot enforce. probe calls CheckLevel.
func Select(options protocol.SandboxOptions, probe func(protocol.Isolation) error) (selection Selection, err error) {
	level, network := options.Requested.Isolation, options.Requested.Network
	if level == "" || level == protocol.IsolationNamespaces {
		if selection.NamespacesError = probe(protocol.IsolationNamespaces); selection.NamespacesError == nil {
			level = protocol.IsolationNamespaces
		} else if level != "" {
			return selection, newUnavailableError("--sandbox namespaces is not possible here: %v", selection.NamespacesError)
		}
	}
	if level == "" || level == protocol.IsolationLandlock {
		if err := probe(protocol.IsolationLandlock); err != nil && level == "" {
			return selection, newUnavailableError("this machine allows no sandbox: %v; and %v", selection.NamespacesError, err)
		} else if err != nil {
			return selection, newUnavailableError("--sandbox landlock is not possible here: %v", err)
		}
		level = protocol.IsolationLandlock
	}
	if selection.Isolation, selection.Network = level, cmp.Or(network, protocol.NetworkProxy); level != protocol.IsolationNamespaces {
		selection.Network = protocol.NetworkHost
	}
	isNarrowed := !AllowsAnyHost(network, options)
	switch {
	case isNarrowed && selection.SharesNetwork() && (level == protocol.IsolationNamespaces || options.Requested.Isolation != ""):
		return selection, protocol.Invalid("outside hosts cannot be limited on the machine's network, which --network host, --sandbox landlock and --sandbox off use").
			WithNext("give either that flag, or --allow-host and --network none; look also in .ace-run and the task's front matter")
	case isNarrowed && selection.SharesNetwork():
		return selection, protocol.Errorf(protocol.PolicyUnmet, "--allow-host and --network none need the level namespaces, which is not possible here: %v", selection.NamespacesError).
			WithNext("run ace-assign doctor, or leave those flags out")
	}
	return selection, nil
}

func newUnavailableError(format string, args ...any) error {
	return protocol.Errorf(protocol.PolicyUnmet, format, args...).WithNext("run ace-assign doctor for the fix, or run without a sandbox with --sandbox off")
}
