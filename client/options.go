package client

import (
	"io"

	"github.com/ace-authority/ace/protocol"
)

// Options are the arguments of Call other than the request body.
type Options struct {
	// Mapping and Assignment, if set, must be those of the attempt.
	Mapping    string
	Assignment protocol.AssignmentID
	Attempt    protocol.AttemptID
	// Mutation defaults to a new id. Set it to repeat a mutation from another process.
	Mutation protocol.MutationID
	// Generation is the expected generation of the attempt.
	Generation uint64
	Upload     []protocol.Source
	// Download receives the reply's part as it arrives. The digest is checked at the end, so after an error its
	// content must not be used. Call does not retry once Download has received a byte.
	Download io.Writer

	// rewindDownload, if set, prepares Download to receive the part from its start, so that Call can retry.
	rewindDownload func() error
	// position, if set, receives the position of the reply.
	position *protocol.Position
}

// MutationOption configures the call that a typed method makes.
type MutationOption func(*Options)

// WithMutationID sets the mutation id. The same id and input return the first reply and change nothing.
// An empty id selects a new one.
func WithMutationID(id protocol.MutationID) MutationOption {
	return func(options *Options) { options.Mutation = id }
}

// WithGeneration makes a mutation that is guarded by generation a compare-and-swap on the attempt's generation.
// Zero selects the current generation.
func WithGeneration(generation uint64) MutationOption {
	return func(options *Options) { options.Generation = generation }
}

// WithPosition stores the position of a successful reply in *position.
func WithPosition(position *protocol.Position) MutationOption {
	return func(options *Options) { options.position = position }
}

// newOptions returns the Options of a mutation with the given parts.
func newOptions(mutationOptions []MutationOption, upload ...protocol.Source) Options {
	options := Options{Upload: upload}
	for _, apply := range mutationOptions {
		if apply != nil {
			apply(&options)
		}
	}
	return options
}
