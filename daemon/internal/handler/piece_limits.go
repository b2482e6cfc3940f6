package handler

import (
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// measurePieces checks stored pieces against the limits of host, which may be nil. Registration has checked all other limits.
func (c *call) measurePieces(host *protocol.Conformance, revisions ...record.Revision) (*protocol.Admission, error) {
	admission := &protocol.Admission{Host: host}
	if host == nil {
		return admission, nil
	}
	entries, err := c.listCatalogEntries(revisions)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		content, err := c.readBlob(entry.toBlob())
		if err != nil {
			return nil, err
		}
		admission.Add(entry.ManifestPiece, content)
	}
	return admission, nil
}

// checkPieceLimits refuses a reservation whose pieces exceed the limits of request.Host.
func (c *call) checkPieceLimits(request protocol.ReserveRequest) error {
	if request.Host == nil {
		return nil
	}
	assignment, err := c.Engine.GetAssignment(request.AssignmentID)
	if err != nil {
		return err
	}
	// The ledger accepts only this same definition, so what is measured here is what gets reserved.
	if err := ledger.CheckDefinition(assignment, request); err != nil {
		return err
	}
	admission, err := c.measurePieces(request.Host, assignment.Manifest)
	if err != nil {
		return err
	}
	return admission.Err()
}
