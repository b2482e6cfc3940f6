package proxy

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"

	"github.com/ace-authority/ace/daemon/internal/proxywire"
	"github.com/ace-authority/ace/deploy/egress"
	"github.com/ace-authority/ace/protocol"
)

// localPolicy applies an egress.LocalRule, and reports contacts and denials to the slot host.
type localPolicy struct {
	egress.LocalRule
	acknowledgements chan bool

	// mu is held from a report until its acknowledgement, so a second connection cannot precede the record of the first.
	mu                sync.Mutex
	encoder           *gob.Encoder
	contacts, denials map[proxywire.Report]bool
}

func newLocalPolicy(rule egress.LocalRule, output io.Writer) *localPolicy {
	return &localPolicy{
		LocalRule: rule, acknowledgements: make(chan bool, 1), encoder: gob.NewEncoder(output),
		contacts: map[proxywire.Report]bool{}, denials: map[proxywire.Report]bool{},
	}
}

func (p *localPolicy) reportContact(destination string) error {
	return p.sendReport(proxywire.Report{Destination: destination}, p.contacts, protocol.MaxContactedHosts)
}

func (p *localPolicy) reportDenial(denial *denialError) (summary, body string) {
	reason := formatLocalDenial(denial)
	_ = p.sendReport(proxywire.Report{Denial: reason}, p.denials, protocol.MaxDenials) // The request is denied either way.
	summary = "ace-proxy: " + reason
	return summary, summary + "\nTrying again will not help: that is a flag of ace-assign run."
}

// sendReport returns once the slot host has acknowledged report, unless sent has it or has maxCount entries.
func (p *localPolicy) sendReport(report proxywire.Report, sent map[proxywire.Report]bool, maxCount int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sent[report] || len(sent) >= maxCount {
		return nil
	}
	if err := p.encoder.Encode(report); err != nil {
		return fmt.Errorf("report to the slot host: %w", err)
	}
	if !<-p.acknowledgements {
		return errors.New("the slot host did not acknowledge the report")
	}
	sent[report] = true
	return nil
}

// readAcknowledgements passes each value of decoder to sendReport, and returns the error that ends the stream.
func (p *localPolicy) readAcknowledgements(decoder *gob.Decoder) error {
	defer close(p.acknowledgements)
	for {
		var isRecorded bool
		if err := decoder.Decode(&isRecorded); err != nil {
			return fmt.Errorf("read an acknowledgement from stdin: %w", err)
		}
		p.acknowledgements <- isRecorded
	}
}

// formatLocalDenial returns the cause of denial and the flag that allows the destination.
func formatLocalDenial(denial *denialError) string {
	if denial.canonical == "" {
		return denial.quoteDestination() + " is not a valid destination; --allow-host HOST:PORT takes a host name in ASCII or an IP address"
	}
	subject, target := denial.canonical, denial.canonical
	if denial.address.IsValid() {
		target = denial.address.String()
		subject = fmt.Sprintf("%s resolves to %s, which", denial.canonical, target)
	}
	cause := "is not listed"
	if address, _ := netip.ParseAddrPort(target); egress.IsMetadataAddress(address.Addr()) {
		cause = "is a cloud metadata service"
	} else if egress.IsLoopback(target) {
		_, port, _ := net.SplitHostPort(target)
		cause, target = "is the machine's loopback", "localhost:"+port
	}
	return fmt.Sprintf("%s %s; allow it with --allow-host %s", subject, cause, target)
}
