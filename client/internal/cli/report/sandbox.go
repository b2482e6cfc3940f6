package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// sandboxReport says how an attempt was confined, and what it did outside its checkout.
type sandboxReport struct {
	// With omitzero, the IsZero of protocol.SandboxOptions would omit a Sandbox that has only a level.
	Sandbox *sandboxSettings `json:"sandbox,omitempty"`
	// ContactedHosts and DeniedHosts cover all of its scopes. They are empty without its timeline.
	ContactedHosts []string        `json:"contacted_hosts,omitzero"`
	DeniedHosts    []string        `json:"denied_hosts,omitzero"`
	OutsideChanges *outsideChanges `json:"outside_changes,omitzero"`
}

type sandboxSettings struct {
	protocol.Confinement
	protocol.SandboxOptions
}

type outsideChanges struct {
	protocol.OutsideChanges
	// IsFreed is set if Directory no longer exists.
	IsFreed bool `json:"freed,omitzero"`
}

// fetchSandboxReport leaves out what the caller may not read, and what was redacted. timeline may be nil.
func fetchSandboxReport(ctx context.Context, attempt *client.Attempt, status *protocol.Status, timeline []protocol.RecordSummary) (sandboxReport, error) {
	report := sandboxReport{ContactedHosts: listEventTexts(timeline, "connection_opened"), DeniedHosts: listEventTexts(timeline, "connection_denied")}
	confinement := status.WorkerScope.Confinement
	// A rerun has no worker.
	if status.ReviewScope != nil {
		confinement = cmp.Or(confinement, status.ReviewScope.Confinement)
	}
	if confinement != (protocol.Confinement{}) {
		spec, err := fetchWorkerDocument[protocol.RunSpec](ctx, attempt, protocol.SpecFile)
		if err != nil {
			return report, err
		}
		if report.Sandbox = (&sandboxSettings{Confinement: confinement}); spec != nil {
			report.Sandbox.SandboxOptions = spec.Sandbox
		}
	}
	if status.OutsideChangeCount == 0 {
		return report, nil
	}
	changes, err := fetchWorkerDocument[protocol.OutsideChanges](ctx, attempt, protocol.OutsideChangesFile)
	if changes != nil {
		_, statErr := os.Lstat(changes.Directory)
		report.OutsideChanges = &outsideChanges{*changes, errors.Is(statErr, fs.ErrNotExist)}
	}
	return report, err
}

// fetchWorkerDocument returns nil if the evidence with that name is missing, redacted, or not for the caller's role.
func fetchWorkerDocument[T any](ctx context.Context, attempt *client.Attempt, name string) (*T, error) {
	_, data, err := attempt.FetchEvidence(ctx, protocol.EvidenceKey{Kind: protocol.WorkerEvidence, PurposeID: string(protocol.WorkerScope), ArtifactID: name})
	if errors.Is(err, protocol.Missing) || errors.Is(err, protocol.Redacted) || errors.Is(err, protocol.Unauthorized) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	document := new(T)
	return document, protocol.DecodeDocument(name, data, document)
}

// listEventTexts returns each distinct text that the events of eventType quote, in order.
func listEventTexts(timeline []protocol.RecordSummary, eventType string) (texts []string) {
	for _, record := range timeline {
		for _, event := range record.Events {
			if _, text, _ := strings.Cut(event.Detail, ": "); event.Type == eventType && !slices.Contains(texts, text) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// listSandboxRows returns the text form of r. changeCount is protocol.Status.OutsideChangeCount.
func (r sandboxReport) listSandboxRows(changeCount int) (rows [][]string) {
	addRows := func(label string, texts ...string) {
		for _, text := range texts {
			rows, label = append(rows, []string{label, text}), ""
		}
	}
	if r.Sandbox != nil {
		addRows("sandbox", append([]string{r.Sandbox.Describe()}, r.Sandbox.listFlags()...)...)
	}
	addRows("hosts", r.ContactedHosts...)
	addRows("denied", r.DeniedHosts...)
	if r.OutsideChanges != nil {
		addRows("outside", r.OutsideChanges.listLines()...)
	} else if changeCount > 0 {
		addRows("outside", statustext.FormatCount(changeCount, "path")+"; the list is redacted, or is not for this role")
	}
	return rows
}

// listFlags returns the flags with which the submitter made exceptions to the sandbox.
func (s *sandboxSettings) listFlags() (flags []string) {
	addFlags := func(name string, values ...string) {
		for _, value := range values {
			flags = append(flags, name+" "+value)
		}
	}
	if s.Isolation == protocol.IsolationNone {
		addFlags("--sandbox", "off")
	}
	if s.Requested.Network == protocol.NetworkHost {
		addFlags("--network", string(protocol.NetworkHost))
	}
	addFlags("--writable", s.Writable...)
	addFlags("--allow-host", s.AllowHosts...)
	addFlags("--env", s.Env...)
	return flags
}

func (c *outsideChanges) listLines() (lines []string) {
	for _, change := range c.Changes {
		lines = append(lines, fmt.Sprintf("%s %s", change.Kind, change.Path))
	}
	if c.OmittedCount > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", c.OmittedCount))
	}
	if c.IsFreed {
		return append(lines, "none of it reached your files; gc has freed the worker's copies")
	}
	return append(lines, "none of it reached your files; the worker's copies are in "+c.Directory)
}
