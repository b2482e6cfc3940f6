package govern

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// Proposal is a file of items that wait for approval, with the sources as
// they were when it was made.
type Proposal struct {
	SchemaVersion int                `json:"schemaVersion" shape:"enum=1"`
	ProjectID     string             `json:"projectId" shape:"id"`
	Sources       []*contract.Source `json:"sources" shape:"unique"`
	Items         []*contract.Item   `json:"items" shape:"unique"`
}

// Proposed is the result of [Session.Propose].
type Proposed struct {
	Outcome
	Proposal *Proposal `json:"proposal"`
}

// Propose writes a proposal for a new item to output. It leaves the contract alone.
func (g Session) Propose(item *contract.Item, output string) (*Proposed, error) {
	s, err := store.Load(g.Root)
	if err != nil {
		return nil, err
	}
	if err := checkDraft(s, item); err != nil {
		return nil, err
	}
	if s.Item(item.ID) != nil {
		return nil, idTaken(item.ID)
	}
	result := &Proposed{Proposal: &Proposal{1, s.Project().ID, nil, []*contract.Item{item}}}
	for _, id := range item.Evidence() {
		source := *s.Source(id)
		source.Status = ""
		result.Proposal.Sources = append(result.Proposal.Sources, &source)
	}
	result.Change = store.Change{PreviousContractDigest: s.Snapshots.Contract, NextContractDigest: s.Snapshots.Contract, NextSourcesLockDigest: s.Snapshots.SourcesLock}
	result.describe("create", "%s is proposed.", item.ID)
	if output == "" && !g.Write {
		return result, nil
	}
	if output, err = proposalPath(output); err != nil || !g.Write {
		return result, err
	}
	result.Written = true
	result.describe("create", "%s is proposed. Next: approve --proposal %s --ids %[1]s --by NAME --write", item.ID, output)
	data := canon.Pretty(result.Proposal)
	if err := g.Root.CreateFile(output, data); !errors.Is(err, fs.ErrExist) {
		return result, err
	}
	if existing, _ := g.Root.Read(output); !slices.Equal(existing, data) {
		return nil, fault.Invalid("proposal-output-conflict", "%s already exists; choose another --output", output)
	}
	result.Written, result.Action = false, unchanged
	return result, nil
}

func idTaken(id contract.ItemID) error {
	return fault.Invalid("item-id-conflict", "the contract already has the item %s; use revise to change it", id)
}

func proposalPath(output string) (string, error) {
	if output == "" {
		return "", fault.Invalid("argument-missing", "--write needs --output, such as %s/proposal.json", store.Dir)
	}
	path, err := contract.CleanPath(output)
	if err == nil && (!contract.Within(path, store.Dir) || !strings.HasSuffix(path, ".json") || slices.Contains(store.Files, path)) {
		err = fault.Invalid("invalid-proposal-output", "--output must name a new .json file inside %s", store.Dir)
	}
	return path, err
}

// checkDraft checks an item that was given on the command line, and marks it proposed.
func checkDraft(s *store.Store, item *contract.Item) error {
	item.Status = contract.Proposed
	if err := shape.Check("the item", item); err != nil {
		return err
	}
	if verifier := item.Verification.Get().Source; verifier != "" && !slices.Contains(item.Sources, verifier) {
		return fault.Invalid("source-reference-missing", "the verification source %s must also be among --sources", verifier)
	}
	draft := *s.Contract
	draft.Items = []*contract.Item{item}
	if _, err := draft.Normalize(); err != nil {
		return err
	}
	if findings := s.InvalidOverridesOf(item); findings != nil {
		return preflightFailure("approval-preflight-failed", findings)
	}
	return nil
}

func readProposal(s *store.Store, path string) (*Proposal, error) {
	data, err := s.Root.Read(path)
	if err != nil {
		return nil, err
	}
	proposal, _, err := shape.Decode[Proposal](path, data)
	if err != nil {
		return nil, err
	}
	if proposal.ProjectID != s.Project().ID {
		return nil, fault.Invalid("proposal-project-mismatch", "%s is for the project %s, not %s", path, proposal.ProjectID, s.Project().ID)
	}
	if slices.ContainsFunc(proposal.Items, func(i *contract.Item) bool { return i.Status != contract.Proposed }) {
		return nil, fault.Invalid("schema-invalid", "%s may hold only proposed items", path)
	}
	_, err = (&contract.Contract{SchemaVersion: 1, Sources: proposal.Sources, Items: proposal.Items}).Normalize()
	return proposal, err
}
