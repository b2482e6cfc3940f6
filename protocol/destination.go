package protocol

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

const maxHostNameBytes = 253

// The last label starts with a letter, because resolvers read names such as 0x7f.1 as addresses.
var hostName = lazy.Regexp(`^([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z][a-z0-9-]{0,62}$`)

// CanonicalizeDestination returns the one spelling of HOST:PORT. That has no character that means anything to a unit file.
func CanonicalizeDestination(destination string) (string, error) {
	host, portText, err := net.SplitHostPort(destination)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || port == 0 {
		return "", fmt.Errorf("%.300q must be HOST:PORT, such as api.example.com:443", destination)
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return netip.AddrPortFrom(address.Unmap(), uint16(port)).String(), nil
	}
	// Only ASCII is folded: Unicode would turn the Kelvin sign into a k.
	name := strings.TrimSuffix(strings.Map(lowerASCII, host), ".")
	if len(name) > maxHostNameBytes || !hostName().MatchString(name) {
		return "", fmt.Errorf("%.300q must be an address, or one whole host name in ASCII", host)
	}
	return fmt.Sprintf("%s:%d", name, port), nil
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r - 'A' + 'a'
	}
	return r
}

// GetForwardedPort returns the port of a canonical destination on the host "localhost", or 0 for any other.
func GetForwardedPort(destination string) int {
	text, isLocal := strings.CutPrefix(destination, "localhost:")
	if port, err := strconv.Atoi(text); isLocal && err == nil {
		return port
	}
	return 0
}
