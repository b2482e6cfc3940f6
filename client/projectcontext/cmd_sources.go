package projectcontext

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/govern"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

const sourceIDUsage = "the source's `id`"

func (c *cli) registerCommand() *cobra.Command {
	var source contract.Source
	var pointer string
	var cmd *cobra.Command
	cmd = c.change("register", "Add a source that items can cite", "--id handbook --kind file --path docs/handbook.md --write",
		func(g govern.Session) (fmt.Stringer, error) {
			if cmd.Flags().Changed("pointer") {
				source.Pointer = &pointer
			}
			return g.Register(&source)
		})
	requiredFlag(cmd, &source.ID, "id", sourceIDUsage)
	requiredFlag(cmd, &source.Kind, "kind", "file, path, json-pointer, human-decision or external-reference")
	textFlag(cmd, &source.Path, "path", "its `path` from the project's root, for the first three kinds")
	textFlag(cmd, &pointer, "pointer", "a JSON `pointer` into that file, for json-pointer")
	textFlag(cmd, &source.Reference, "reference", "where to find it, for the last two kinds")
	cmd.MarkFlagsOneRequired("path", "reference")
	cmd.MarkFlagsMutuallyExclusive("path", "reference")
	return cmd
}

func (c *cli) reviewSourceCommand() *cobra.Command {
	var id contract.SourceID
	cmd := c.command("review-source", "Show whether a source has changed, and which items rest on it", "--id handbook",
		withStore(func(s *store.Store) (fmt.Stringer, error) { return govern.ReviewSource(s, id) }))
	requiredFlag(cmd, &id, "id", sourceIDUsage)
	return cmd
}

func (c *cli) acceptCommand() *cobra.Command {
	var id contract.SourceID
	var digest canon.Digest
	var affected []contract.ItemID
	cmd := c.change("accept-source-change", "Accept a source's new content; its items then need approval again",
		"--id handbook --expected-digest sha256:... --affected-items rounding --write",
		func(g govern.Session) (fmt.Stringer, error) { return g.AcceptSourceChange(id, digest, affected) })
	requiredFlag(cmd, &id, "id", sourceIDUsage)
	requiredFlag(cmd, &digest, "expected-digest", "the current `digest` that review-source showed")
	listFlag(cmd, &affected, "affected-items", "exactly the item `ids` that review-source showed")
	return cmd
}

func (c *cli) deprecateSourceCommand() *cobra.Command {
	var id contract.SourceID
	var digest canon.Digest
	var signer govern.Signer
	cmd := c.change("deprecate-source", "Retire a source that only deprecated items use", `--id old-notes --by ana --rationale "Replaced by the handbook."`,
		func(g govern.Session) (fmt.Stringer, error) { return g.DeprecateSource(id, digest, signer) })
	requiredFlag(cmd, &id, "id", sourceIDUsage)
	textFlag(cmd, &digest, "expected-source-digest", previewedUsage)
	retirementFlags(cmd, &signer)
	return cmd
}
