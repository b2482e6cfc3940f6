package native

// Sandbox is what a local launcher tells the slot host of a sandboxed scope.
type Sandbox struct {
	// Policy is a sandbox.Policy, as protocol.EncodeDocument writes it.
	Policy []byte `json:"policy"`
	// Proxy is nil if the scope shares the machine's network. It serves the policy's listeners.
	Proxy *Proxy `json:"proxy,omitzero"`
	// Logins are the user's files that are synchronized with their copies in the policy's exported directories.
	Logins []string `json:"logins,omitzero"`
	// Withheld has the names of the variables that the command does not get.
	Withheld []string `json:"withheld,omitzero"`
}

// Proxy says what one scope may connect to.
type Proxy struct {
	// AllowHosts has destinations as protocol.CanonicalizeDestination spells them.
	AllowHosts []string `json:"allow_hosts,omitzero"`
	// AllowsAnyHost also allows every unlisted destination, except loopback and cloud metadata addresses.
	AllowsAnyHost bool `json:"allows_any_host,omitzero"`
	// ForwardedPorts has, for each listener after the first, the port on the machine's loopback that it leads to.
	ForwardedPorts []int `json:"forwarded_ports,omitzero"`
	// Environment has the user's HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY. A lowercase name takes precedence.
	Environment map[string]string `json:"environment,omitzero"`
}
