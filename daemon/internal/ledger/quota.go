package ledger

import (
	"slices"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// recordBytes is the quota cost of a mutation without its payloads: about the size of its record, trees and commit.
const recordBytes = 4 << 10

// isRequestedByWorker also covers an inspection, which the authority journals on behalf of its requester.
func isRequestedByWorker(rec *record.Record) bool {
	return rec.Actor.Role == "worker" || rec.Actor.Role == "reviewing_agent" || slices.ContainsFunc(rec.Events, func(event record.Event) bool {
		inspection, ok := event.(record.InspectionRequested)
		return ok && inspection.By.Role == "worker"
	})
}

func countQuotaBytes(rec *record.Record) int64 {
	if !isRequestedByWorker(rec) {
		return 0
	}
	total := int64(recordBytes)
	for _, blob := range FindValues[record.Blob](rec.Events) {
		total += blob.Bytes
	}
	return total
}

// CheckQuota refuses a worker's mutation, with an upload of that size, that would take the attempt past its limit.
func (a *Attempt) CheckQuota(upload int64) error {
	if a.UsedBytes+recordBytes+upload > protocol.MaxAttemptBytes {
		return protocol.Invalid("a worker may add %d bytes to the journal, and this one has added %d", int64(protocol.MaxAttemptBytes), a.UsedBytes).
			WithNext("send less, or exit; its work is then saved as a snapshot")
	}
	return nil
}
