package doctor

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/egress"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

// examineProxies looks up each listed name, and connects to none. The proxies' units and program are checked with their slots.
func (e *examination) examineProxies(ctx context.Context, l spec.Layout) {
	examine := func(flag string, list egress.List) {
		for _, destination := range list {
			e.require(fmt.Sprintf("%s: proxy, %s %s", l.Name, flag, destination), checkDestination(ctx, flag, list, destination),
				"correct the name, or this host's resolver")
		}
	}
	examine("--allow-host", l.AllowHosts)
	examine("--review-allow-host", l.ReviewAllowHosts)
}

func checkDestination(ctx context.Context, flag string, list egress.List, destination string) error {
	host, portText, _ := net.SplitHostPort(destination) // The saved input has been validated.
	port, _ := strconv.ParseUint(portText, 10, 16)
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	withPort := func(address netip.Addr) netip.AddrPort { return netip.AddrPortFrom(address.Unmap(), uint16(port)) }
	if err != nil || slices.ContainsFunc(addresses, func(address netip.Addr) bool { return list.MayDial(withPort(address)) }) {
		return err
	}
	return &config.Error{
		Cause: fmt.Sprintf("it leads to %s, which is neither public nor listed", withPort(addresses[0])),
		Next:  fmt.Sprintf("if that address is meant, add %s %s to the list", flag, withPort(addresses[0])),
	}
}
