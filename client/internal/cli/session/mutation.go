package session

import (
	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// Mutation is a command's one mutation: the flags that let a script repeat it exactly, and the position of its reply.
type Mutation struct {
	ID         protocol.MutationID
	generation uint64
	Position   protocol.Position
}

// BindFlags defines --mutation and --expected-generation.
func (m *Mutation) BindFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(&m.ID), "mutation", "", "an `ID` of yours; the same id, input and generations give the first reply again")
	cmd.Flags().Uint64Var(&m.generation, "expected-generation", 0, "refuse unless authority_generation is `N` (default: the current one)")
}

// ListOptions returns the options that apply the flags and set m.Position.
func (m *Mutation) ListOptions() []client.MutationOption {
	return []client.MutationOption{client.WithMutationID(m.ID), client.WithGeneration(m.generation), client.WithPosition(&m.Position)}
}

// AddPosition returns the JSON form of a mutation's reply: the keys of body, and those of position.
func AddPosition[T any](body T, position protocol.Position) any {
	return struct {
		Body          T               `json:",embed"`
		Generation    uint64          `json:"generation"`
		JournalCommit protocol.Commit `json:"journal_commit"`
		IsReplayed    bool            `json:"replayed"`
	}{body, position.Generation, position.JournalCommit, position.Replayed}
}
