package projectcontext

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/govern"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
)

const (
	itemIDUsage    = "the item's `id`"
	previewedUsage = "the `digest` that the preview showed; --write needs it"
	itemExample    = `--id rounding --kind policy --subject money.rounding --statement "Round halves to even." \
    --value half-even --sources handbook --scope path-prefix --scope-path src/fares`
)

// draft is an item as its flags give it.
type draft struct {
	item                           contract.Item
	verification                   contract.Verification
	value, valueJSON, expectedJSON string
}

func (d *draft) flags(cmd *cobra.Command) {
	requiredFlag(cmd, &d.item.ID, "id", itemIDUsage)
	requiredFlag(cmd, &d.item.Kind, "kind", "policy or validation-description (always sent), fact or reference (sent when needed)")
	requiredFlag(cmd, &d.item.Subject, "subject", "an `id` for the question that the item answers")
	requiredFlag(cmd, &d.item.Statement, "statement", "what the item says")
	requiredFlag(cmd, &d.item.Scope.Kind, "scope", "project, path-prefix or file")
	textFlag(cmd, &d.item.Scope.Path, "scope-path", "the `path` of a path-prefix or file scope")
	textFlag(cmd, &d.value, "value", "the item's value, as text")
	textFlag(cmd, &d.valueJSON, "value-json", "the item's value, as `JSON`")
	listFlag(cmd, &d.item.Sources, "sources", "the source `ids` that it cites (required)")
	listFlag(cmd, &d.item.Overrides, "overrides", "the `ids` of wider items on the subject that it replaces")
	textFlag(cmd, &d.verification.Kind, "verification", "none, file-exists, json-value or path-digest")
	textFlag(cmd, &d.verification.Source, "verification-source", "the source `id` to verify against")
	textFlag(cmd, &d.expectedJSON, "verification-expected-json", "the `JSON` value to expect there")
	require(cmd, "sources")
	cmd.MarkFlagsOneRequired("value", "value-json")
	cmd.MarkFlagsMutuallyExclusive("value", "value-json")
}

func (d *draft) build() (item *contract.Item, err error) {
	item = &d.item
	// Stored, a trailing slash would make a scope that matches nothing.
	if path := strings.TrimRight(item.Scope.Path, `/\`); path != "" {
		item.Scope.Path = path
	}
	if item.Value = canon.Marshal(d.value); d.valueJSON != "" {
		if item.Value, err = shape.Parse("--value-json", []byte(d.valueJSON)); err != nil {
			return nil, err
		}
	}
	if d.expectedJSON != "" {
		if d.verification.Expected, err = shape.Parse("--verification-expected-json", []byte(d.expectedJSON)); err != nil {
			return nil, err
		}
	}
	if d.verification.Kind != "" || d.verification.Source != "" || d.expectedJSON != "" {
		item.Verification = shape.Some(d.verification)
	}
	return item, nil
}

// draftCommand returns a change that takes a whole item.
func (c *cli) draftCommand(name, short, example string, run func(govern.Session, *contract.Item) (fmt.Stringer, error)) *cobra.Command {
	var d draft
	cmd := c.change(name, short, example, func(g govern.Session) (fmt.Stringer, error) {
		item, err := d.build()
		if err != nil {
			return nil, err
		}
		return run(g, item)
	})
	d.flags(cmd)
	return cmd
}

func (c *cli) proposeCommand() *cobra.Command {
	var output string
	cmd := c.draftCommand("propose", "Write a proposal for a new item", itemExample+" \\\n    --output .project-context/rounding.json --write",
		func(g govern.Session, item *contract.Item) (fmt.Stringer, error) { return g.Propose(item, output) })
	textFlag(cmd, &output, "output", "a new .json `file` inside .project-context; --write needs it")
	return cmd
}

func (c *cli) reviseCommand() *cobra.Command {
	var digest canon.Digest
	cmd := c.draftCommand("revise", "Replace an item; it then needs approval again", itemExample,
		func(g govern.Session, item *contract.Item) (fmt.Stringer, error) { return g.Revise(item, digest) })
	textFlag(cmd, &digest, "expected-item-digest", previewedUsage)
	return cmd
}

func (c *cli) approveCommand() *cobra.Command {
	var proposal string
	var ids []contract.ItemID
	var signer govern.Signer
	cmd := c.change("approve", "Approve proposed items", "--proposal .project-context/rounding.json --ids rounding --by ana --write",
		func(g govern.Session) (fmt.Stringer, error) { return g.Approve(proposal, ids, signer) })
	textFlag(cmd, &proposal, "proposal", "take the items from this proposal `file`")
	cmd.Flags().Bool("pending", false, "take items that wait in the contract")
	listFlag(cmd, &ids, "ids", "the item `ids` to approve (required)")
	requiredFlag(cmd, &signer.By, "by", "the `name` of who approves")
	textFlag(cmd, &signer.Rationale, "rationale", "why")
	require(cmd, "ids")
	cmd.MarkFlagsOneRequired("proposal", "pending")
	cmd.MarkFlagsMutuallyExclusive("proposal", "pending")
	return cmd
}

func (c *cli) deprecateCommand() *cobra.Command {
	var id contract.ItemID
	var digest canon.Digest
	var signer govern.Signer
	cmd := c.change("deprecate", "Retire an item", `--id rounding --by ana --rationale "Fares are whole dollars now."`,
		func(g govern.Session) (fmt.Stringer, error) { return g.Deprecate(id, digest, signer) })
	requiredFlag(cmd, &id, "id", itemIDUsage)
	textFlag(cmd, &digest, "expected-item-digest", previewedUsage)
	retirementFlags(cmd, &signer)
	return cmd
}

func retirementFlags(cmd *cobra.Command, signer *govern.Signer) {
	requiredFlag(cmd, &signer.By, "by", "the `name` of who retires it")
	requiredFlag(cmd, &signer.Rationale, "rationale", "why")
}
