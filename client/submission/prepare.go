package submission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/memo"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/protocol"
)

// maxListedPaths bounds the paths in one line of describeAdjustments.
const maxListedPaths = 100

func (s *Submitter) prepareInput(ctx context.Context, in *prepare.Input) (*prepare.Prepared, error) {
	b := s.newBatch()
	b.entries = []*entry{{Task: runspec.Task{Input: in}}}
	err := b.prepareTasks(ctx)
	return b.entries[0].prepared, err
}

// prepareTasks freezes the entries that have a task file. If several are refused, it returns the error of the first.
func (b *batch) prepareTasks(ctx context.Context) error {
	entries := slices.DeleteFunc(slices.Clone(b.entries), func(e *entry) bool { return e.Input == nil })
	var checkers memo.Map[protocol.Commit, *workspace.SecretChecker]
	var inputs []prepare.Input
	for _, e := range entries {
		in := *e.Input
		checker, err := checkers.Get(in.Base, func() (*workspace.SecretChecker, error) { return workspace.NewSecretChecker(ctx, b.repo, in.Base) })
		if err != nil {
			return err
		}
		in.CheckSecret = func(absolutePath string, content []byte) string { return checker.CheckFile(ctx, absolutePath, content) }
		inputs = append(inputs, in)
	}
	results, failedIndex, err := prepare.FreezeAll(ctx, inputs)
	if err != nil {
		b.reportRefusedTask(entries[failedIndex])
		return err
	}
	isReported := map[string]bool{}
	for i, e := range entries {
		e.prepared = results[i]
		// The tasks of one command share their context.
		for _, line := range describeAdjustments(e.prepared) {
			if !isReported[line] {
				isReported[line] = true
				b.report("%s", line)
			}
		}
		if compiled := e.prepared.Definition.CompiledContext; compiled != nil {
			b.report("compiled the context for %s from contract %.12s", strings.Join(e.Input.Paths, ", "), compiled.Contract)
		}
	}
	return nil
}

// describeAdjustments returns one line for each reason that files were changed or omitted, and for each unused --exclude.
func describeAdjustments(prepared *prepare.Prepared) (lines []string) {
	pathsByReason := map[prepare.Reason][]string{}
	for _, adjustment := range prepared.Adjustments {
		pathsByReason[adjustment.Reason] = append(pathsByReason[adjustment.Reason], adjustment.Path)
	}
	for _, reason := range slices.Sorted(maps.Keys(pathsByReason)) {
		paths := pathsByReason[reason]
		line := reason.Describe() + ": " + strings.Join(paths[:min(len(paths), maxListedPaths)], ", ")
		if len(paths) > maxListedPaths {
			line += fmt.Sprintf(" and %d more, which ace-assign prepare --json lists", len(paths)-maxListedPaths)
		}
		lines = append(lines, line)
	}
	for _, glob := range prepared.UnmatchedExcludes {
		lines = append(lines, fmt.Sprintf("warning: --exclude %q matches nothing in the directories of --context", glob))
	}
	return lines
}

// reportUncommitted reports the user's changes that no checkout will have. Those that are pieces do arrive.
func (b *batch) reportUncommitted(ctx context.Context) {
	if !slices.ContainsFunc(b.entries, func(e *entry) bool { return e.IsBaseHead }) {
		return
	}
	const statusLength = len("XY ")
	changes, _ := b.repo.Names(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
	isDelivered := map[string]bool{}
	for _, e := range b.entries {
		if e.prepared != nil {
			for _, piece := range e.prepared.Pieces {
				isDelivered[piece.Path] = true
			}
		}
	}
	if changes = slices.DeleteFunc(changes, func(change string) bool { return isDelivered[change[statusLength:]] }); len(changes) > 0 {
		b.report("note: your uncommitted changes to %s, such as %s, are left out; commit what the worker needs", statustext.FormatCount(len(changes), "file"), changes[0][statusLength:])
	}
}
