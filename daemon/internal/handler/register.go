package handler

import (
	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func registerAssignment(c *call, ref protocol.AssignmentRef) (response[protocol.Assignment], error) {
	definition, registration, err := c.receiveDefinition(ref.AssignmentID)
	if err != nil {
		return refuse[protocol.Assignment](err)
	}
	m := &engine.Mutation[protocol.Assignment]{
		Request: c.request, Assignment: ref.AssignmentID,
		Decide: func(state ledger.State, _ ledger.Principal) (record.Events, error) {
			return ledger.RegisterAssignment(state.Assignment, registration)
		},
		Reply: func(state ledger.State) protocol.Assignment { return state.Assignment.ToPublic() },
	}
	// The bundle's declared digest is enough to refuse it unread.
	outcome, err := engine.DryRunMutation(c.Engine, m)
	if err == nil && !outcome.Replayed {
		if registration.Bundle, registration.Manifest, err = c.receivePrepared(definition.PreparedWork); err == nil {
			m.Payloads = c.staged
			outcome, err = engine.Mutate(c.Engine, m)
		}
	}
	return response[protocol.Assignment]{Outcome: outcome}, err
}

func (c *call) receiveDefinition(id protocol.AssignmentID) (*protocol.Definition, record.Registration, error) {
	data, err := c.readPart()
	if err != nil {
		return nil, record.Registration{}, err
	}
	definition, err := protocol.ParseDefinition(data)
	if err != nil {
		return nil, record.Registration{}, err
	}
	if definition.SessionID != id || definition.ProjectID != c.Info.ProjectID {
		return nil, record.Registration{}, protocol.Errorf(protocol.Conflict, "the definition is for assignment %s of project %s, not for %s of %s",
			definition.SessionID, definition.ProjectID, id, c.Info.ProjectID).WithNext("prepare it again for this assignment")
	}
	var name *record.Blob
	if definition.TaskName != "" {
		name = new(record.Blob)
		if *name, err = c.stageBytes([]byte(definition.TaskName)); err != nil {
			return nil, record.Registration{}, err
		}
	}
	blob, err := c.stageBytes(data)
	return definition, record.Registration{
		TaskName: name,
		TaskID:   definition.TaskID, Definition: blob, Bundle: record.Blob{Part: c.wire.Parts[1]}, CompiledContext: definition.CompiledContext,
	}, err
}

func (c *call) receivePrepared(work protocol.PreparedWork) (record.Blob, record.Revision, error) {
	bundle, payload, err := c.stagePart()
	if err != nil {
		return bundle, record.Revision{}, err
	}
	manifest, contents, err := c.Store.ReadPrepared(c.newWorkContext(), work, payload.Reader)
	if err != nil {
		return bundle, record.Revision{}, err
	}
	revision, err := c.stagePieces(manifest, contents)
	return bundle, revision, err
}
