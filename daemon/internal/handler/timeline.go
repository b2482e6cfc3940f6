package handler

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const (
	// maxSummaryEvents keeps the summary of a large submission within a frame.
	maxSummaryEvents = 20
	// maxQuotedBytes is how much of a note the timeline shows.
	maxQuotedBytes = 400
)

// listTimeline follows the chain of the attempt's records, so its cost does not depend on other attempts.
func listTimeline(c *call, request protocol.PageRequest) (response[protocol.TimelinePage], error) {
	var page pager[protocol.RecordSummary]
	seq := request.Cursor
	if seq == 0 {
		seq = c.view.Attempt.LastSeq
	}
	for seq != 0 {
		rec, err := c.readAttemptRecord(seq)
		if err != nil {
			return refuse[protocol.TimelinePage](err)
		}
		if !page.add(c.summarizeRecord(seq, rec), seq) {
			break
		}
		seq = c.view.Attempt.FindPreviousSeq(seq, rec)
	}
	return respond(c, page.Page)
}

func listJournalEvents(c *call, request protocol.EventsRequest) (response[protocol.TimelinePage], error) {
	last, err := c.Engine.AwaitRecord(c.newWaitContext(protocol.PollTimeout), request.After)
	if err == nil && last < request.After {
		err = protocol.Errorf(protocol.Missing, "the journal ends at record %d, before %d", last, request.After).WithNext("it may have been restored; start from an earlier record")
	}
	var page pager[protocol.RecordSummary]
	for seq := request.After + 1; err == nil && seq <= last; seq++ {
		var rec *record.Record
		if rec, err = c.Engine.ReadRecord(seq); err == nil && !page.add(c.summarizeRecord(seq, rec), seq-1) {
			break
		}
	}
	if err != nil {
		return refuse[protocol.TimelinePage](err)
	}
	return respond(c, page.Page)
}

// readAttemptRecord reads a record that a caller has named, which must be one of its attempt's.
func (c *call) readAttemptRecord(seq uint64) (*record.Record, error) {
	attempt := c.view.Attempt
	if attempt.FirstSeq <= seq && seq <= attempt.LastSeq {
		if rec, err := c.Engine.ReadRecord(seq); err != nil || rec.AttemptID == attempt.ID {
			return rec, err
		}
	}
	return nil, protocol.Errorf(protocol.Missing, "attempt %s has no record %d", attempt.ID, seq).WithNext("ace-assign show lists its records")
}

func (h *Handler) summarizeRecord(seq uint64, rec *record.Record) protocol.RecordSummary {
	summary := protocol.RecordSummary{
		AssignmentID: rec.AssignmentID, AttemptID: rec.AttemptID, Sequence: seq, Generation: rec.Generation, Time: rec.Time, Operation: rec.Operation,
		Role: rec.Actor.Role, PID: rec.Actor.PID,
	}
	// A runner has the launcher's role too, and acts for nobody.
	if uid := rec.Actor.FindPersonUID(); uid != nil && rec.Actor.Role != protocol.Launcher.String() {
		summary.Person = new(h.getPerson(*uid))
	}
	for i, event := range rec.Events {
		if i == maxSummaryEvents {
			summary.Events[i-1].Detail += fmt.Sprintf("; and %d more events", len(rec.Events)-i)
			break
		}
		detail := ledger.DescribeEvent(event)
		if blob := ledger.GetEventText(event); blob != nil {
			detail = strings.TrimPrefix(detail+": "+h.readTruncatedText(*blob), ": ")
		}
		summary.Events = append(summary.Events, protocol.TimelineEvent{Type: record.GetEventName(event), Detail: detail})
	}
	return summary
}

// unavailableText stands for a payload that cannot be read.
const unavailableText = "(its text is unavailable)"

func (h *Handler) readTruncatedText(blob record.Blob) string {
	text, err := h.readBlob(blob)
	if errors.Is(err, protocol.Redacted) {
		return "(redacted)"
	}
	if err != nil {
		return unavailableText
	}
	if len(text) > maxQuotedBytes {
		text = append(text[:maxQuotedBytes], "..."...)
	}
	return strings.TrimSpace(strings.ToValidUTF8(string(text), "\uFFFD"))
}
