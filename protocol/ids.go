package protocol

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Identifiers. Each matches [A-Za-z0-9][A-Za-z0-9_.-]{0,127}; see CheckID.
type (
	// ProjectID names the owner of one journal.
	ProjectID string
	// AssignmentID names a task together with its frozen context.
	AssignmentID string
	// AttemptID names one run of a worker on an assignment.
	AttemptID string
	// MutationID is chosen by the caller and makes a retry exact.
	MutationID string
	// Step is the part of an assignment that an attempt covers, such as 010 or 010.02.
	Step string
	// ScopeID names one of an attempt's process scopes: WorkerScope or a review's id.
	ScopeID string
	// PieceID names a piece within its manifest.
	PieceID string
	// ContextID names one span of a worker's memory, to which acks belong.
	ContextID string
	// ResultID names a result within its attempt.
	ResultID string
	// ReviewID names a review within its attempt.
	ReviewID string
)

const (
	// WorkerScope is the scope in which an attempt's worker runs.
	WorkerScope ScopeID = "worker"
	// DefaultStep is the step of an attempt that names none.
	DefaultStep Step = "010"
)

// Overlaps reports whether one step is the other or lies below it.
func (s Step) Overlaps(other Step) bool {
	a, b := string(s)+".", string(other)+"."
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

// CheckID refuses an id that would not be safe in a path, a unit name or a git argument.
func CheckID[T ~string](field string, id T) error {
	valid := len(id) > 0 && len(id) <= 128
	for i := 0; valid && i < len(id); i++ {
		c := id[i]
		valid = 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' ||
			i > 0 && (c == '_' || c == '.' || c == '-')
	}
	if valid {
		return nil
	}
	return Invalid("%s %.140q is not a valid id", field, string(id)).
		WithNext("use 1 to 128 letters, digits, '_', '.' or '-', starting with a letter or digit")
}

// NewID returns prefix, a hyphen and 50 random bits.
func NewID[T ~string](prefix string) T {
	return T(prefix + "-" + strings.ToLower(rand.Text()[:10]))
}

// NewAttemptID returns a fresh id.
func NewAttemptID() AttemptID { return NewID[AttemptID]("att") }

// NewMutationID returns a fresh id. Ids sort by time, which keeps the
// authority's replay index append-only.
func NewMutationID() MutationID {
	return NewID[MutationID](strconv.FormatInt(time.Now().UnixMicro(), 36))
}

// Commit is a git commit id: 40 lowercase hexadecimal digits.
type Commit string

// Check refuses anything but a full commit id.
func (c Commit) Check(field string) error {
	if len(c) != 40 || strings.Trim(string(c), "0123456789abcdef") != "" {
		return Invalid("%s %.80q is not a full 40-digit commit id", field, string(c)).
			WithNext("pass the output of git rev-parse HEAD")
	}
	return nil
}

// Short returns the first twelve digits.
func (c Commit) Short() string { return string(c[:min(12, len(c))]) }

// Digest is a SHA-256: raw bytes in CBOR, hexadecimal in JSON.
type Digest [sha256.Size]byte

// Sum returns the SHA-256 of data.
func Sum(data []byte) Digest { return sha256.Sum256(data) }

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// MarshalText implements encoding.TextMarshaler.
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Digest) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("a SHA-256 is 64 hexadecimal digits: %w", err)
	}
	return d.UnmarshalBinary(raw)
}

// MarshalBinary implements encoding.BinaryMarshaler, which spares CBOR a reflection on each byte.
func (d Digest) MarshalBinary() ([]byte, error) { return d[:], nil }

// UnmarshalBinary implements encoding.BinaryUnmarshaler. Without it a byte
// string of the wrong length would be padded or cut silently.
func (d *Digest) UnmarshalBinary(raw []byte) error {
	if len(raw) != len(d) {
		return fmt.Errorf("a SHA-256 has %d bytes, not %d", len(d), len(raw))
	}
	copy(d[:], raw)
	return nil
}

// FileRef pins a file's content.
type FileRef struct {
	Path   string `json:"path"`
	Bytes  int64  `json:"bytes"`
	SHA256 Digest `json:"sha256"`
}

// NewFileRef pins content under path.
func NewFileRef(path string, content []byte) FileRef {
	return FileRef{Path: path, Bytes: int64(len(content)), SHA256: Sum(content)}
}

// Matches reports whether content is what r pins.
func (r FileRef) Matches(content []byte) bool { return r == NewFileRef(r.Path, content) }

// Process identifies one process for all time, unlike a pid alone.
type Process struct {
	PID int `json:"pid"`
	// StartedAt is linux:BOOT_ID:START_TICKS.
	StartedAt string `json:"started_at"`
}

// StartedIn reports whether the process belongs to the boot with that id.
func (p Process) StartedIn(bootID string) bool {
	return strings.HasPrefix(p.StartedAt, "linux:"+bootID+":")
}

// ParseCommits reads ids that git printed.
func ParseCommits(text string) (commits []Commit) {
	for id := range strings.FieldsSeq(text) {
		commits = append(commits, Commit(id))
	}
	return commits
}

// FormatCommits writes one id on each line.
func FormatCommits(commits []Commit) string {
	var text strings.Builder
	for _, commit := range commits {
		text.WriteString(string(commit) + "\n")
	}
	return text.String()
}
