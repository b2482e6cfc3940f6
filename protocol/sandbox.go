package protocol

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

// Isolation is the level at which the processes of a local scope are confined.
type Isolation string

// The levels, strongest first.
const (
	IsolationNamespaces Isolation = "namespaces"
	IsolationLandlock   Isolation = "landlock"
	IsolationNone       Isolation = "none"
)

// Network says what a local scope can connect to.
type Network string

// Only IsolationNamespaces has a choice. The other levels always have NetworkHost.
const (
	// NetworkProxy is a loopback of the scope's own, and outside hosts through a proxy.
	NetworkProxy Network = "proxy"
	// NetworkNone is NetworkProxy with no outside host allowed.
	NetworkNone Network = "none"
	// NetworkHost is the machine's network.
	NetworkHost Network = "host"
)

// Confinement is how a local scope is confined. It is zero in protected mode, and in records before version 4.
// In a RunPolicy, zero asks the runner for the strongest level that the machine allows.
type Confinement struct {
	Isolation Isolation `json:"isolation,omitzero"`
	Network   Network   `json:"network,omitzero"`
}

// IsSandboxed reports whether c has a level other than IsolationNone.
func (c Confinement) IsSandboxed() bool {
	return c.Isolation == IsolationNamespaces || c.Isolation == IsolationLandlock
}

// SharesNetwork reports whether a local scope with c may use the machine's ports.
func (c Confinement) SharesNetwork() bool {
	return c.Isolation != IsolationNamespaces || c.Network == NetworkHost
}

// Describe returns the level and the network, for people. It is not String, which the types that embed c would inherit.
func (c Confinement) Describe() string {
	if c == (Confinement{}) {
		return "no isolation level"
	}
	return "isolation " + string(c.Isolation) + ", network " + string(c.Network)
}

// Validate accepts the zero value, and each level with a network that it can have.
func (c Confinement) Validate() error {
	switch {
	case c == Confinement{}:
	case c.Isolation == IsolationNamespaces && slices.Contains([]Network{NetworkProxy, NetworkNone, NetworkHost}, c.Network):
	case (c.Isolation == IsolationLandlock || c.Isolation == IsolationNone) && c.Network == NetworkHost:
	default:
		return Invalid("isolation %.40q with network %.40q is not possible", c.Isolation, c.Network).
			WithNext("use %s with %s, %s or %s, or else %s or %s with %[4]s", IsolationNamespaces, NetworkProxy, NetworkNone, NetworkHost, IsolationLandlock, IsolationNone)
	}
	return nil
}

// The limits of the local sandbox.
const (
	// MaxSandboxEntries bounds each list of SandboxOptions.
	MaxSandboxEntries = 256
	// MaxContactedHosts is how many different destinations are recorded for one scope.
	MaxContactedHosts = 256
	// MaxOutsideChanges is how many paths OutsideChanges lists, and MaxOutsideChangesBytes bounds its encoding.
	MaxOutsideChanges      = 200
	MaxOutsideChangesBytes = 2 << 20
)

// SandboxOptions are what the submitter of a local task asked of its sandbox.
type SandboxOptions struct {
	// Requested has the values of --sandbox and --network. A field is empty if its flag was not given.
	Requested Confinement `json:"requested,omitzero"`
	// Writable has the absolute paths whose changes reach the user's files.
	Writable []string `json:"writable,omitzero"`
	// Hidden has the absolute paths that are hidden beside the usual ones.
	Hidden []string `json:"hidden,omitzero"`
	// AllowHosts has destinations as CanonicalizeDestination spells them. Those with the host "localhost" are forwarded
	// to the machine's loopback. If there is any other, the proxy allows no unlisted destination.
	AllowHosts []string `json:"allow_hosts,omitzero"`
	// Env has the names of the secret-like variables that are passed.
	Env []string `json:"env,omitzero"`
}

var variableName = lazy.Regexp(`^[^=\x00-\x20]{1,255}$`)

// IsZero reports whether o asks for nothing.
func (o SandboxOptions) IsZero() bool {
	return o.Requested == Confinement{} && len(o.Writable)+len(o.Hidden)+len(o.AllowHosts)+len(o.Env) == 0
}

// Validate checks the lists of o.
func (o SandboxOptions) Validate() error {
	if count := max(len(o.Writable), len(o.Hidden), len(o.AllowHosts), len(o.Env)); count > MaxSandboxEntries {
		return Invalid("--writable, --hide, --allow-host and --env each take at most %d values, got %d", MaxSandboxEntries, count)
	}
	for _, name := range slices.Concat(o.Writable, o.Hidden) {
		if !path.IsAbs(name) || path.Clean(name) != name || strings.ContainsRune(name, 0) {
			return Invalid("the sandbox's path %.200q is not a canonical absolute path", name)
		}
	}
	for _, destination := range o.AllowHosts {
		if canonical, err := CanonicalizeDestination(destination); err != nil || canonical != destination {
			return Invalid("the allowed host %.300q is not in its canonical spelling", destination).WithNext("write it as %s", cmp.Or(canonical, "HOST:PORT"))
		}
	}
	for _, name := range o.Env {
		// What follows an equals sign may be a secret.
		if before, _, _ := strings.Cut(name, "="); !variableName().MatchString(name) {
			return Invalid("--env takes one variable's name and no value, got one that starts with %.80q", before).WithNext("export the variable, and give only its name")
		}
	}
	return nil
}

// ChangeKind says how a worker changed a path outside its checkout.
type ChangeKind string

// The kinds of change.
const (
	PathAdded    ChangeKind = "added"
	PathModified ChangeKind = "modified"
	PathRemoved  ChangeKind = "removed"
)

// OutsideChange is one path that a worker changed in its copy-on-write view. An added directory stands for all below it.
type OutsideChange struct {
	Path string     `json:"path"`
	Kind ChangeKind `json:"kind"`
}

// OutsideChanges is what a worker tried to change outside its checkout. None of it reached the user's files.
// Its text is valid UTF-8, with secrets masked.
type OutsideChanges struct {
	Changes []OutsideChange `json:"changes"`
	// OmittedCount is the number of changes past MaxOutsideChanges.
	OmittedCount int `json:"omitted_count,omitzero"`
	// Directory has the worker's copies, until gc frees them.
	Directory string `json:"directory"`
}

// CountChanges includes the omitted changes.
func (c *OutsideChanges) CountChanges() int { return len(c.Changes) + c.OmittedCount }

// Validate checks the counts and the kinds.
func (c *OutsideChanges) Validate() error {
	if len(c.Changes) > MaxOutsideChanges || c.OmittedCount < 0 {
		return Invalid("the report lists %d outside changes and omits %d", len(c.Changes), c.OmittedCount).
			WithNext("list at most %d, and count the others in omitted_count", MaxOutsideChanges)
	}
	for _, change := range c.Changes {
		if !slices.Contains([]ChangeKind{PathAdded, PathModified, PathRemoved}, change.Kind) {
			return Invalid("%.40q is not a kind of change", change.Kind).WithNext("use %s, %s or %s", PathAdded, PathModified, PathRemoved)
		}
	}
	return nil
}
