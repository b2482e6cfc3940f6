package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"github.com/ace-authority/ace/protocol"
)

// lookupTimeout bounds the lookup of a name that an upstream will resolve again.
const lookupTimeout = 2 * time.Second

// dialDirect connects to destination if the policy allows it. A name that is not admitted is not looked up, since a query carries data out.
func (p *proxy) dialDirect(ctx context.Context, destination string) (net.Conn, error) {
	canonical, allowed := p.policy.Admit(destination)
	if !allowed {
		return nil, &denialError{destination: destination, canonical: canonical}
	}
	// Control sees each address just before the connect call, so no later answer from the resolver can replace it.
	dialer := net.Dialer{Timeout: protocol.StallTimeout, Control: func(_, addressText string, _ syscall.RawConn) error {
		address, err := netip.ParseAddrPort(addressText)
		if err != nil || !p.policy.MayDial(address) {
			return &denialError{destination, canonical, address}
		}
		return p.policy.reportContact(canonical)
	}}
	// /etc/hosts may give localhost only one of its two addresses.
	if port := protocol.GetForwardedPort(canonical); port != 0 {
		conn, err := dialer.DialContext(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return conn, err
		}
		if conn, otherErr := dialer.DialContext(ctx, "tcp", fmt.Sprintf("[::1]:%d", port)); otherErr == nil {
			return conn, nil
		}
		return nil, err
	}
	return dialer.DialContext(ctx, "tcp", canonical)
}

// selectRoute applies the policy to destination, and returns its canonical spelling and the upstream for scheme.
// If upstream is nil, the caller must use dialDirect, which checks the addresses and reports the contact.
func (p *proxy) selectRoute(ctx context.Context, scheme, destination string) (canonical string, upstream *url.URL, err error) {
	canonical, allowed := p.policy.Admit(destination)
	if !allowed {
		return "", nil, &denialError{destination: destination, canonical: canonical}
	}
	if upstream, err = p.upstreams.selectUpstream(scheme, canonical); upstream == nil {
		return canonical, nil, err
	}
	// An upstream on this machine would resolve a name to this machine's loopback. A failed lookup is no denial:
	// on many networks only the upstream can resolve outside names.
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	host, portText, _ := net.SplitHostPort(canonical)
	port, _ := strconv.ParseUint(portText, 10, 16)
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, ip := range ips {
		if address := netip.AddrPortFrom(ip.Unmap(), uint16(port)); !p.policy.MayDial(address) {
			return "", nil, &denialError{destination, canonical, address}
		}
	}
	return canonical, upstream, p.policy.reportContact(canonical)
}

// dialTunnel connects to the destination of a CONNECT request, directly or through the upstream for https.
func (p *proxy) dialTunnel(ctx context.Context, destination string) (net.Conn, error) {
	canonical, upstream, err := p.selectRoute(ctx, "https", destination)
	switch {
	case err != nil:
		return nil, err
	case upstream == nil:
		return p.dialDirect(ctx, destination)
	}
	return dialThroughUpstream(ctx, upstream, canonical)
}
