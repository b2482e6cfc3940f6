package proxy

import (
	"net/netip"
	"strconv"
)

// maxQuotedBytes exceeds the length of any valid destination.
const maxQuotedBytes = 260

// policy is what differs between protected and local mode.
type policy interface {
	// Admit and MayDial are those of package egress.
	Admit(destination string) (canonical string, allowed bool)
	MayDial(address netip.AddrPort) bool
	// reportContact is called before a connection to the canonical destination. An error prevents the connection.
	reportContact(destination string) error
	// reportDenial records denial, and returns the one-line summary and the body of the response.
	reportDenial(denial *denialError) (summary, body string)
}

// denialError is the policy's refusal, as opposed to an unreachable destination.
type denialError struct {
	// destination is the client's own text. canonical is empty if that is not a valid HOST:PORT.
	destination, canonical string
	// address is valid if destination was admitted, and resolved to this address, which may not be dialled.
	address netip.AddrPort
}

func (d *denialError) Error() string { return d.quoteDestination() + " is denied" }

// quoteDestination returns d.destination truncated and escaped to ASCII.
func (d *denialError) quoteDestination() string {
	quoted := strconv.QuoteToASCII(d.destination[:min(len(d.destination), maxQuotedBytes)])
	return quoted[1 : len(quoted)-1]
}
