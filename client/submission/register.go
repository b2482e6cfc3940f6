package submission

import (
	"context"
	"errors"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// maxSlotTags bounds the tags in the checkout settings of a protected task.
const maxSlotTags = 100

// Register imports base and registers prepared as assignment, and queues nothing. It is for an attempt that belongs to
// no task. It returns the errors of import_base and register_assignment.
func (s *Submitter) Register(ctx context.Context, assignment protocol.AssignmentID, base protocol.Commit, prepared *prepare.Prepared) (protocol.Assignment, error) {
	e := &entry{Task: runspec.Task{Assignment: assignment}, prepared: prepared}
	e.Spec.Base = base
	b := s.newBatch()
	b.entries = []*entry{e}
	err := b.registerAll(ctx)
	return e.registered, err
}

// RegisterFile is Register, in local mode, for a task file with no context. It applies neither .ace-run nor front matter.
func (s *Submitter) RegisterFile(ctx context.Context, assignment protocol.AssignmentID, base protocol.Commit, taskFile string) (protocol.Assignment, error) {
	prepared, err := s.prepareInput(ctx, &prepare.Input{Assignment: assignment, Project: config.LocalProject, Task: taskFile, Base: base})
	if err != nil {
		return protocol.Assignment{}, err
	}
	return s.Register(ctx, assignment, base, prepared)
}

// GetCheckoutSettings returns what a protected slot's checkout of base needs from the repository: its ignore rules,
// attributes and newest tags. Outside a repository there are none, and the authority must have base already.
func (s *Submitter) GetCheckoutSettings(ctx context.Context, base protocol.Commit) (settings protocol.CheckoutSettings, err error) {
	source, err := workspace.OpenSource(ctx, s.repo)
	if errors.Is(err, workspace.ErrNoRepository) {
		return settings, nil
	}
	if err != nil {
		return settings, err
	}
	settings = source.GetSettings(protocol.Protected)
	settings.Tags, err = workspace.ListTags(ctx, s.repo, base, maxSlotTags)
	return settings, err
}

// registerAssignment sends prepared, unless that is nil or the authority has it. Another version of git may bundle the
// same tree differently.
func registerAssignment(ctx context.Context, c *client.Client, id protocol.AssignmentID, prepared *prepare.Prepared) (protocol.Assignment, error) {
	current, err := c.GetAssignment(ctx, id)
	if prepared == nil || err != nil && !errors.Is(err, protocol.Missing) {
		return current, err
	}
	if isFresh := len(prepared.Pieces) > 0; isFresh && current.DefinitionSHA256 == protocol.Sum(prepared.Document) {
		return current, nil
	}
	return c.RegisterAssignment(ctx, id, protocol.BytesSource(prepared.Document), protocol.BytesSource(prepared.Bundle))
}
