package protocol

const (
	// MaxDenials is how many different denials are recorded for one scope.
	MaxDenials = 32
	// MaxDenialBytes has room for the longest destination with every byte escaped.
	MaxDenialBytes = 2 << 10
)
