package ledger

import (
	"slices"

	"github.com/ace-authority/ace/protocol/record"
)

// StaleRecord locates a record whose Previous skips some of its attempt's records.
//
// Stored journals can have such records: an earlier release could decide a redaction
// on an outdated state of an ended attempt. No other event is possible on such an attempt, and
// redactions commute, so applying every record in journal order gives the correct state.
type StaleRecord struct {
	// Previous is the sequence number of the attempt's record that actually precedes record Seq.
	Seq, Previous uint64
}

// isStaleRecord reports whether rec is a redaction of an inactive attempt that names another previous record than the last of before.
func isStaleRecord(rec *record.Record, before *Attempt) bool {
	if before.IsActive() || rec.Previous == before.LastSeq || len(rec.Events) != 1 {
		return false
	}
	_, isRedaction := rec.Events[0].(record.PayloadsRedacted)
	return isRedaction
}

// FindPreviousSeq returns the sequence number of the attempt's record before record, which has the sequence number seq.
// It returns 0 for the first. Unlike record.Previous, it never skips a record.
func (a *Attempt) FindPreviousSeq(seq uint64, rec *record.Record) uint64 {
	if i := slices.IndexFunc(a.StaleRecords, func(stale StaleRecord) bool { return stale.Seq == seq }); i >= 0 {
		return a.StaleRecords[i].Previous
	}
	return rec.Previous
}
