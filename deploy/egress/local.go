package egress

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// metadataAddresses are the cloud providers' services that give credentials to any process on a machine.
var metadataAddresses = []string{
	"169.254.169.254",                                 // most providers
	"fd00:ec2::254",                                   // Amazon EC2
	"169.254.170.2", "169.254.170.23", "fd00:ec2::23", // Amazon ECS and EKS
	"fd20:ce::254",                      // Google
	"168.63.129.16",                     // Azure
	"100.100.100.200",                   // Alibaba
	"192.0.0.192", "fd00:c1::a9fe:a9fe", // Oracle
	"169.254.0.23",                 // Tencent
	"169.254.42.42", "fd00:42::42", // Scaleway
	"fd00:a9fe:a9fe::1", // Akamai
	"fe80::a9fe:a9fe",   // OpenStack
}

// LocalRule is the rule for a sandboxed scope in local mode.
type LocalRule struct {
	Allowed List
	// AllowsAnyHost also admits every unlisted destination, except loopback and cloud metadata addresses.
	AllowsAnyHost bool
}

// Admit returns the canonical spelling of destination, or "" if it has none, and whether it is allowed.
// The addresses of an allowed name must still pass MayDial.
func (r LocalRule) Admit(destination string) (canonical string, allowed bool) {
	canonical, isListed := r.Allowed.Admit(destination)
	if isListed || canonical == "" {
		return canonical, isListed
	}
	if address, err := netip.ParseAddrPort(canonical); err == nil {
		return canonical, r.listsAddress(address) || r.AllowsAnyHost && r.MayDial(address)
	}
	return canonical, r.AllowsAnyHost && protocol.GetForwardedPort(canonical) == 0
}

// MayDial reports whether an admitted name may resolve to address. A loopback or cloud metadata address must be listed itself.
func (r LocalRule) MayDial(address netip.AddrPort) bool {
	ip := address.Addr().Unmap().WithZone("")
	return r.listsAddress(netip.AddrPortFrom(ip, address.Port())) || !isLoopbackAddress(ip) && !IsMetadataAddress(ip)
}

func (r LocalRule) listsAddress(address netip.AddrPort) bool {
	isLocalhost := address.Addr() == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || address.Addr() == netip.IPv6Loopback()
	return slices.Contains(r.Allowed, address.String()) || isLocalhost && slices.Contains(r.Allowed, fmt.Sprintf("localhost:%d", address.Port()))
}

// IsMetadataAddress reports whether ip is that of a cloud provider's metadata service.
func IsMetadataAddress(ip netip.Addr) bool {
	return slices.Contains(metadataAddresses, ip.Unmap().WithZone("").String())
}

// IsLoopback reports whether the canonical HOST:PORT in destination names the machine's loopback with no lookup.
func IsLoopback(destination string) bool {
	host, _, _ := net.SplitHostPort(destination)
	ip, err := netip.ParseAddr(host)
	return err == nil && isLoopbackAddress(ip.Unmap()) || strings.HasSuffix("."+host, ".localhost")
}

// isLoopbackAddress includes the unspecified addresses, since Linux connects those to loopback.
func isLoopbackAddress(ip netip.Addr) bool { return ip.IsLoopback() || ip.IsUnspecified() }
