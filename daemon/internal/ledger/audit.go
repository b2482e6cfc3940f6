package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// Audit replays a whole journal, and checks every event against the rule that
// produces it. The zero value starts before the first record.
type Audit struct {
	// StaleRecords lists the records so far that were accepted although they skip a predecessor. See StaleRecord.
	StaleRecords []protocol.StaleRecord

	assignments      map[protocol.AssignmentID]*Assignment
	attempts, active map[protocol.AttemptID]*Attempt
	tasks            map[protocol.TaskID]*Task
	queue            *Queue
	// mutations has the sequence number of the first record of each mutation id.
	mutations map[mutationKey]uint64
	// inactive has, by sequence number, the records after which their attempt was inactive.
	inactive map[uint64]inactiveRecord
	seq      uint64
}

// mutationKey makes a mutation id unique. attempt is empty if the record's attempt did not exist before it.
type mutationKey struct {
	assignment protocol.AssignmentID
	attempt    protocol.AttemptID
	mutation   protocol.MutationID
}

// inactiveRecord has the generation that a record states and the one that a replay gives.
// After a stale record, the stated one is lower until the daemon next replays the attempt.
type inactiveRecord struct {
	attempt                              protocol.AttemptID
	statedGeneration, replayedGeneration uint64
}

// CountAttempts returns the number of attempts in the records so far.
func (au *Audit) CountAttempts() int { return len(au.attempts) }

// CheckRecord applies the journal's next record, or returns an error if the ledger's rules could not have produced it.
func (au *Audit) CheckRecord(rec *record.Record) (err error) {
	if au.seq++; au.seq == 1 {
		au.assignments, au.mutations, au.inactive = map[protocol.AssignmentID]*Assignment{}, map[mutationKey]uint64{}, map[uint64]inactiveRecord{}
		au.tasks, au.queue = map[protocol.TaskID]*Task{}, &Queue{}
		au.attempts, au.active = map[protocol.AttemptID]*Attempt{}, map[protocol.AttemptID]*Attempt{}
	}
	// Apply does not validate its input, and may panic on a record that the engine did not write.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its events cannot be applied to the previous state: %v", cause)
		}
	}()
	before := State{Assignment: au.assignments[rec.AssignmentID], Attempt: au.attempts[rec.AttemptID], Queue: au.queue}
	_ = before.LoadTasks(ListTaskIDs(rec.Events), // Neither lookup can fail.
		func(id protocol.TaskID) (*Task, error) { return au.tasks[id], nil },
		func(id protocol.AttemptID) (*Attempt, error) { return au.attempts[id], nil })
	if err := au.checkChain(before.Attempt, rec); err != nil {
		return err
	}
	if err := checkAdmission(before.Attempt, rec); err != nil {
		return fmt.Errorf("%s is not allowed there: %s", rec.Operation, protocol.AsError(err, "").Message)
	}
	for step, i := before, 0; i < len(rec.Events); i++ {
		if err := au.checkEvent(step, rec.Events[i], rec); err != nil {
			return fmt.Errorf("%s is not allowed there: %s", record.GetEventName(rec.Events[i]), protocol.AsError(err, "").Message)
		}
		single := *rec
		single.Events = rec.Events[i : i+1]
		step = Apply(step, &single, au.seq)
	}
	after := Apply(before, rec, au.seq)
	au.queue = after.Queue
	maps.Copy(au.tasks, after.Tasks)
	if au.assignments[rec.AssignmentID] = after.Assignment; after.Attempt != nil {
		if au.attempts[rec.AttemptID], au.active[rec.AttemptID] = after.Attempt, after.Attempt; !after.Attempt.IsActive() {
			delete(au.active, rec.AttemptID)
			au.inactive[au.seq] = inactiveRecord{rec.AttemptID, rec.Generation, after.Attempt.Generation}
		}
	}
	return nil
}

// checkChain checks record's generation, previous record and mutation id against before, which is nil for a new attempt.
func (au *Audit) checkChain(before *Attempt, rec *record.Record) error {
	before = cmp.Or(before, &Attempt{AssignmentID: rec.AssignmentID})
	follows := rec.Previous == before.LastSeq && rec.Generation == before.Generation+1
	if previous := au.inactive[rec.Previous]; previous.attempt == rec.AttemptID && (rec.Previous == before.LastSeq || isStaleRecord(rec, before)) {
		follows = previous.statedGeneration < rec.Generation && rec.Generation <= previous.replayedGeneration+1
	}
	key := mutationKey{rec.AssignmentID, before.ID, rec.MutationID}
	switch firstSeq := au.mutations[key]; {
	case len(rec.Events) == 0:
		return errors.New("it has no events")
	case rec.AttemptID != "" && (!follows || rec.AssignmentID != before.AssignmentID):
		return fmt.Errorf("it does not follow generation %d of attempt %s, which is record %d", before.Generation, rec.AttemptID, before.LastSeq)
	case rec.MutationID != "" && firstSeq != 0 && !au.isSkipped(before, rec, firstSeq):
		return fmt.Errorf("mutation %s was applied before, in record %d", rec.MutationID, firstSeq)
	case firstSeq == 0:
		au.mutations[key] = au.seq
	}
	if isStaleRecord(rec, before) {
		au.StaleRecords = append(au.StaleRecords, protocol.StaleRecord{Sequence: au.seq, AttemptID: rec.AttemptID, NamedPrevious: rec.Previous, ActualPrevious: before.LastSeq})
	}
	return nil
}

// isSkipped reports whether record seq is absent from the chain of Previous that starts at record.
// The state on which record was decided then lacked it, so a retry of its mutation was not recognized.
func (au *Audit) isSkipped(before *Attempt, rec *record.Record, seq uint64) bool {
	if isStaleRecord(rec, before) && rec.Previous < seq {
		return true
	}
	for _, stale := range au.StaleRecords {
		if stale.AttemptID == rec.AttemptID && stale.NamedPrevious < seq && seq < stale.Sequence {
			return true
		}
	}
	return false
}

// checkAdmission repeats Attempt.Admit for a caller's record. attempt is nil if it did not exist before the record.
func checkAdmission(attempt *Attempt, rec *record.Record) error {
	spec := protocol.FindOperation(rec.Operation)
	if attempt == nil || spec == nil || rec.Actor.Role == record.AuthorityRole {
		return nil
	}
	var principal Principal
	if rec.Actor.Role == protocol.Worker.String() {
		principal.Role = protocol.Worker
	}
	return attempt.Admit(spec, principal, attempt.Generation)
}
