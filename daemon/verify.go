package daemon

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

type verifier struct {
	protocol.Verification
	journal *journal.Inspection
	audit   ledger.Audit
	checked map[record.Blob]bool
	// purged has the payloads that are gone, each with the first record that names it, or zero once a tombstone has.
	purged map[string]journal.Seq
}

// Verify replays the journal in dir and checks every payload, with no daemon and
// no change. against, unless empty, starts the id of a commit that the history must hold.
func Verify(dir, against string) (*protocol.Verification, error) {
	inspection, err := journal.Inspect(dir)
	if err != nil {
		return nil, err
	}
	defer inspection.Close()
	v := &verifier{journal: inspection, checked: map[record.Blob]bool{}, purged: map[string]journal.Seq{}}
	v.Mode, v.JournalCommit = protocol.Mode(inspection.Mode()), protocol.Commit(inspection.ID().String())
	hasCommit := strings.HasPrefix(string(v.JournalCommit), against)
	if err := inspection.Scan(func(entry journal.Record) error {
		v.Records, v.JournalCommit = uint64(entry.Seq), protocol.Commit(entry.Commit.String())
		hasCommit = hasCommit || strings.HasPrefix(string(v.JournalCommit), against)
		if err := v.checkRecord(entry); err != nil {
			return fmt.Errorf("record %d: %w", entry.Seq, err)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	for id, seq := range v.purged {
		if seq != 0 {
			return nil, fmt.Errorf("record %d: its payload %s was purged, and no record says so", seq, id)
		}
	}
	if !hasCommit {
		return nil, fmt.Errorf("the history does not hold commit %s: it was rewritten, or this copy is the older one", against)
	}
	v.Attempts, v.Payloads, v.Redacted = v.audit.CountAttempts(), len(v.checked)-len(v.purged), len(v.purged)
	v.StaleRecords = v.audit.StaleRecords
	return &v.Verification, nil
}

func (v *verifier) checkRecord(entry journal.Record) error {
	rec, err := record.Parse(entry.Data)
	if err != nil {
		return err
	}
	if rec.Mode != v.Mode {
		return fmt.Errorf("it has the mode %.20q in a %s journal", rec.Mode, v.Mode)
	}
	if err := v.audit.CheckRecord(rec); err != nil {
		return err
	}
	blobs := ledger.FindValues[record.Blob](rec.Events)
	for _, revision := range ledger.FindValues[record.Revision](rec.Events) {
		pieces, err := v.listPieceBlobs(revision.Catalog)
		if err != nil {
			return err
		}
		blobs = append(blobs, pieces...)
	}
	for _, blob := range blobs {
		if v.checked[blob] {
			continue
		}
		if v.checked[blob], err = true, v.copyPayload(blob, io.Discard); errors.Is(err, journal.ErrPurged) {
			v.purged[blob.ID] = entry.Seq
		} else if err != nil {
			return err
		}
	}
	for _, tombstone := range ledger.FindValues[record.PayloadsRedacted](rec.Events) {
		for _, blob := range tombstone.Payloads {
			if v.purged[blob.ID] != 0 {
				v.purged[blob.ID] = 0
			}
		}
	}
	return nil
}

func (v *verifier) listPieceBlobs(catalog record.Blob) (pieces []record.Blob, err error) {
	if v.checked[catalog] {
		return nil, nil
	}
	var text strings.Builder
	if err := v.copyPayload(catalog, &text); err != nil {
		return nil, err
	}
	// An entry of a catalog has a Blob's keys, among others.
	err = json.Unmarshal([]byte(text.String()), &pieces)
	return pieces, err
}

func (v *verifier) copyPayload(blob record.Blob, w io.Writer) error {
	var id journal.ObjectID
	if err := id.UnmarshalText([]byte(blob.ID)); err != nil {
		return err
	}
	reader, err := v.journal.OpenPayload(id)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := blob.Receive(w, reader); err != nil {
		return fmt.Errorf("its payload %s is not what it recorded: %s", id, protocol.AsError(err, "").Message)
	}
	return nil
}
