// Package egress has the rules for what a scope may reach through its proxy. It does no I/O.
package egress

import (
	"net/netip"
	"slices"

	"code.dny.dev/ssrf"

	"github.com/ace-authority/ace/protocol"
)

// special knows IANA's registries of special-purpose addresses.
var special = ssrf.New(ssrf.WithAnyPort(), ssrf.WithAnyNetwork())

// List is the destinations that an administrator has allowed, each in its canonical spelling.
type List []string

// Admit returns the canonical spelling of a destination, and whether it is listed.
func (l List) Admit(destination string) (canonical string, listed bool) {
	canonical, err := protocol.CanonicalizeDestination(destination)
	return canonical, err == nil && slices.Contains(l, canonical)
}

// MayDial reports whether a listed name may lead to this address. Whoever controls a name can
// point it at this host or its network, so an address that is not public must be listed itself.
func (l List) MayDial(address netip.AddrPort) bool {
	text := netip.AddrPortFrom(address.Addr().Unmap(), address.Port()).String()
	return slices.Contains(l, text) || special.Safe("tcp", text, nil) == nil
}
