// Package proxywire has the messages between a local slot host and its ace-proxy --local. Each direction is one encoding/gob stream.
//
// The slot host writes one Config to the proxy's stdin. The proxy writes each Report to its stdout, and reads the bool true
// from stdin before it goes on, so that the record precedes the traffic. It exits when stdin reaches EOF.
package proxywire

// ListenerDescriptor is the proxy's descriptor of the HTTP listener. One for each entry of Config.ForwardedPorts follows it.
const ListenerDescriptor = 3

// Config says what one scope may connect to.
type Config struct {
	// AllowHosts has destinations as protocol.CanonicalizeDestination spells them.
	AllowHosts []string
	// AllowsAnyHost also allows every unlisted destination, except loopback and cloud metadata addresses.
	AllowsAnyHost bool
	// ForwardedPorts has, for each further listener, the port on the machine's loopback that it leads to. A port may be repeated.
	ForwardedPorts []int
	// Environment has the user's HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY. A lowercase name takes precedence.
	Environment map[string]string
}

// Report has exactly one field set. The proxy sends no value twice.
type Report struct {
	// Destination is the canonical HOST:PORT that the proxy is about to connect to.
	Destination string
	// Denial names a refused destination and the flag that allows it, in ASCII.
	Denial string
}
