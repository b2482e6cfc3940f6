package protocol

import "time"

// Limits on what a caller may send. Input past one is refused before it is stored.
const (
	MaxFrameBytes  = 16 << 10
	MaxConnections = 1024
	// MaxTransfers is how many large uploads one account runs at once; the rest wait.
	MaxTransfers = 2
	// A slot's account has limits of its own. Requests past the rate wait.
	MaxSlotConnections       = 64
	MaxSlotRequestsPerSecond = 5000
	// MaxAttemptBytes bounds what one worker adds to the journal.
	MaxAttemptBytes = 2 << 30
	// MaxSecrets is how many a slot has, and MaxSecretBytes is systemd's limit on them together.
	MaxSecrets     = 128
	MaxSecretBytes = 1 << 20

	MaxDefinitionBytes     = 32 << 10
	MaxPreparedBundleBytes = 64 << 20
	MaxManifestBytes       = 8 << 20
	// MaxPieces bounds one manifest.
	MaxPieces = 4096
	// MaxAttemptPieces leaves room after a full manifest for a retry's revision and an expansion's.
	MaxAttemptPieces = MaxPieces + 2*MaxPiecesPerRevision
	// MaxPiecesPerRevision keeps the declarations of a revision's parts within one frame.
	MaxPiecesPerRevision = 128
	// MaxPieceEnvelopeBytes bounds a piece as its reader receives it, not the file.
	MaxPieceEnvelopeBytes = 49152
	MaxPathBytes          = 1024
	MaxWrapperBytes       = 1 << 20
	MaxInterpreterBytes   = 32 << 20

	MaxBasePackBytes = 16 << 30
	// MaxShallow bounds the commits at which a shallow history is cut.
	MaxShallow = 256

	MaxCandidateBundleBytes = 512 << 20
	// These bound what a bundle expands to: one object, all together, their number, and the paths in its commit.
	MaxObjectBytes   = 512 << 20
	MaxExpandedBytes = 2 << 30
	MaxObjects       = 1_000_000
	MaxTreeEntries   = 2_000_000
	// These bound one path of its commit, as Linux does, all those paths together, and the commit object.
	MaxTreePathBytes = 4096
	MaxTreeListBytes = 256 << 20
	MaxCommitBytes   = 1 << 20
	MaxCandidates    = 1000
	MaxReviews       = 100
	MaxReceiptBytes  = 1 << 20
	MaxArtifacts     = 256
	MaxArtifactBytes = 64 << 20 // all artifacts of one result together
	MaxNoteBytes     = 64 << 10

	// A scope's log keeps its first MaxOutputHeadBytes and its last MaxOutputTailBytes.
	MaxOutputHeadBytes  = 60 << 20
	MaxOutputTailBytes  = 1 << 20
	MaxOutputChunkBytes = 256 << 10
	// MaxLowDiskOutputBytes is how much of a log's start, and of its end, is kept while the disk is low.
	MaxLowDiskOutputBytes = 64 << 10
)

const (
	// StallTimeout ends a transfer that makes no progress.
	StallTimeout = 30 * time.Second
	// PollTimeout is how long a waiting read is held before it returns unchanged.
	PollTimeout = 20 * time.Second
	// ExpansionTimeout is how long a worker waits for the launcher to answer its request.
	ExpansionTimeout = 5 * time.Minute
)
