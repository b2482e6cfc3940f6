package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/deploy/egress"
	"github.com/ace-authority/ace/protocol"
)

// reportTimeout bounds how long the response to a denied request waits for an unreachable authority.
const reportTimeout = 10 * time.Second

// ServeProtected serves a protected cell, and has authority journal its denials. flagName is the flag of ace-deploy init that sets
// allowed. It returns only if listener fails.
func ServeProtected(listener net.Listener, allowed egress.List, flagName string, authority *client.Client) error {
	return (&proxy{policy: &protectedPolicy{List: allowed, flagName: flagName, authority: authority}}).serveHTTP(listener)
}

// protectedPolicy allows the listed destinations, and journals denials on the attempt that holds the proxy's cell.
type protectedPolicy struct {
	egress.List
	flagName  string
	authority *client.Client

	mu      sync.Mutex
	attempt *client.Attempt
	// reported has the denials that the authority has recorded.
	reported map[string]bool
}

func (*protectedPolicy) reportContact(string) error { return nil }

func (p *protectedPolicy) reportDenial(denial *denialError) (summary, body string) {
	reason := denial.quoteDestination() + " is not listed"
	if denial.address.IsValid() {
		reason = fmt.Sprintf("%s leads to %s, which is neither public nor listed", denial.canonical, denial.address)
	}
	// The reason stays out of the system's log, since it has a worker's text.
	if err := p.journalDenial(reason); err != nil {
		fmt.Fprintln(os.Stderr, "ace-proxy: a denial was not journaled:", err)
	}
	summary = fmt.Sprintf("ace-proxy: %s. Trying again will not help. An administrator can allow it with ace-deploy init %s", reason, p.flagName)
	return summary, fmt.Sprintf("%s\nAllowed here: %s", summary, p.List)
}

// journalDenial returns once reason is durable, or is known to exceed protocol.MaxDenials.
func (p *protectedPolicy) journalDenial(reason string) error {
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reported[reason] || len(p.reported) == protocol.MaxDenials {
		return nil
	}
	if p.attempt == nil {
		location, err := p.authority.LocateScope(ctx)
		if err != nil {
			return err
		}
		p.attempt, p.reported = p.authority.Attempt(location.AttemptID), map[string]bool{}
	}
	err := p.attempt.ReportDenial(ctx, reason)
	if errors.Is(err, protocol.SecretFound) {
		err = p.attempt.ReportDenial(ctx, "a destination with one of the slot's secrets in its name is not listed")
	}
	if err == nil {
		p.reported[reason] = true
	}
	return err
}
