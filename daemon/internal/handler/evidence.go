package handler

import (
	"errors"
	"strconv"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// artifactNameResolver reads the submitted names of artifacts from their receipt. It caches the last receipt.
type artifactNameResolver struct {
	*Handler
	blob    record.Blob
	receipt *protocol.Receipt
}

func (n *artifactNameResolver) describe(item ledger.EvidenceItem) (protocol.Evidence, error) {
	if !item.Submitted {
		return item.Evidence, nil
	}
	if n.blob != item.Receipt {
		data, err := n.readBlob(item.Receipt)
		if errors.Is(err, protocol.Redacted) {
			return item.Evidence, nil
		}
		if err != nil {
			return protocol.Evidence{}, err
		}
		if n.receipt, err = protocol.ParseReceipt(data); err != nil {
			return protocol.Evidence{}, err
		}
		n.blob = item.Receipt
	}
	item.Name = n.receipt.Artifacts[item.Index].Path
	return item.Evidence, nil
}

func listEvidence(c *call, request protocol.PageRequest) (response[protocol.EvidencePage], error) {
	items, names := c.view.Attempt.ListEvidence(c.view.Principal), artifactNameResolver{Handler: c.Handler}
	var page pager[protocol.Evidence]
	for i := request.Cursor; i < uint64(len(items)); i++ {
		evidence, err := names.describe(items[i])
		if err != nil {
			return refuse[protocol.EvidencePage](err)
		}
		// The tombstone may be that of the task, or of another attempt with equal bytes.
		evidence.Redacted = !c.hasPayload(items[i].Blob)
		if !page.add(evidence, i) {
			break
		}
	}
	return respond(c, page.Page)
}

func fetchEvidence(c *call, key protocol.EvidenceKey) (response[protocol.Evidence], error) {
	item, err := c.findEvidence(key)
	if err != nil {
		return refuse[protocol.Evidence](err)
	}
	evidence, err := (&artifactNameResolver{Handler: c.Handler}).describe(item)
	if err != nil {
		return refuse[protocol.Evidence](err)
	}
	source, err := c.streamBlob(item.Blob, 0)
	if err != nil {
		return refuse[protocol.Evidence](err)
	}
	return respond(c, evidence, source)
}

// findEvidence adds notes, which are in the timeline and not in the state, to what the ledger knows.
func (c *call) findEvidence(key protocol.EvidenceKey) (ledger.EvidenceItem, error) {
	seq, notNumber := strconv.ParseUint(key.PurposeID, 10, 64)
	if key.Kind == protocol.NoteEvidence && key.ArtifactID == protocol.NoteFile && notNumber == nil && c.view.Principal.Role.Has(protocol.Readers) {
		rec, err := c.readAttemptRecord(seq)
		if err != nil {
			return ledger.EvidenceItem{}, err
		}
		if note, ok := rec.Events[0].(record.NoteRecorded); ok {
			return ledger.EvidenceItem{Evidence: protocol.Evidence{EvidenceKey: key, Name: key.ArtifactID, Part: note.Note.Part}, Blob: note.Note}, nil
		}
	}
	return c.view.Attempt.FindEvidence(c.view.Principal, key)
}

func (h *Handler) routeEvidence() {
	route(h, protocol.EvidenceList, listEvidence)
	route(h, protocol.EvidenceFetch, fetchEvidence)
	route(h, protocol.RedactEvidence, redactEvidence)
	route(h, protocol.RedactTask, redactTask)
}
