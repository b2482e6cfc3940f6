package protocol

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Verdict is a worker's claim about its candidate.
type Verdict string

// The verdicts.
const (
	VerdictSucceeded Verdict = "succeeded"
	VerdictFailed    Verdict = "failed"
)

// CheckVerdict is the outcome of one check that a worker ran.
type CheckVerdict string

// The outcomes of a check.
const (
	CheckPassed  CheckVerdict = "passed"
	CheckFailed  CheckVerdict = "failed"
	CheckSkipped CheckVerdict = "skipped"
)

// Fixed values in a worker's receipt.
const (
	ProducerRole    = "worker"
	ProducerRuntime = "ace-slot"
	// ImportPrefix starts the canonical path of an imported artifact.
	ImportPrefix = "evidence/imports/"
)

// Receipt is a worker's account of its result. The structure is closed, so it
// has no place for output, logs, tokens or environment at any depth.
type Receipt struct {
	AttemptID    AttemptID    `json:"attempt_id"`
	AssignmentID AssignmentID `json:"assignment_id"`
	ProjectID    ProjectID    `json:"project_id"`
	Scope        Step         `json:"scope"`
	Operation    string       `json:"operation"`
	Producer     Producer     `json:"producer"`
	Head         Commit       `json:"head"`
	Verdict      Verdict      `json:"verdict"`
	Artifacts    []Artifact   `json:"artifacts"`
	Checks       []Check      `json:"checks"`
	// Review and Campaign are parsed only so that they can be refused by name.
	Review   jsontext.Value `json:"review,omitzero"`
	Campaign jsontext.Value `json:"campaign,omitzero"`
}

// Producer attributes a receipt.
type Producer struct {
	Actor   string `json:"actor"`
	Role    string `json:"role"`
	Runtime string `json:"runtime"`
}

// Artifact declares a file. The path is a name; the authority never opens it.
type Artifact struct {
	Path   string `json:"path"`
	SHA256 Digest `json:"sha256"`
}

// Check is one check that the worker ran.
type Check struct {
	Name    string       `json:"name"`
	Verdict CheckVerdict `json:"verdict"`
}

// ReceiptDigests are three distinct fingerprints of one receipt.
type ReceiptDigests struct {
	// Uploaded is the SHA-256 of the bytes as they were sent.
	Uploaded Digest `json:"uploaded_receipt_sha256"`
	// Original covers the receipt's content, whatever its spacing and key order.
	Original Digest `json:"original_receipt_digest"`
	// Normalized covers the content with canonical artifact paths.
	Normalized Digest `json:"receipt_digest"`
}

// RuntimeOf returns the runtime that a receipt must name.
func RuntimeOf(unscoped bool) string {
	if unscoped {
		return "local"
	}
	return ProducerRuntime
}

// NewReceipt returns a receipt with the attribution that the attempt requires.
func NewReceipt(status *Status, head Commit, verdict Verdict) Receipt {
	return Receipt{
		AttemptID: status.AttemptID, AssignmentID: status.AssignmentID, ProjectID: status.ProjectID,
		Scope: status.Step, Operation: "implement", Head: head, Verdict: verdict,
		Producer: Producer{Actor: status.WorkerActor, Role: ProducerRole, Runtime: RuntimeOf(status.Unscoped)},
	}
}

// ParseReceipt decodes and validates a receipt.
func ParseReceipt(data []byte) (*Receipt, error) {
	var receipt Receipt
	if err := DecodeJSON("receipt", data, &receipt); err != nil {
		return nil, err
	}
	return &receipt, receipt.Validate()
}

// Encode returns the canonical bytes of a valid receipt.
func (r *Receipt) Encode() []byte { return canonicalJSON(r) }

// Validate lists everything that is wrong with the receipt on its own.
func (r *Receipt) Validate() error {
	var faults []string
	note := func(wrong bool, format string, args ...any) {
		if wrong {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	given := func(v jsontext.Value) bool { return len(v) > 0 && v.Kind() != 'n' }
	note(given(r.Campaign), "campaign receipts are not supported; remove \"campaign\"")
	note(given(r.Review), "a worker cannot report its own review; remove \"review\"")
	note(CheckID("", r.Operation) != nil, "operation %.140q is not a valid id", r.Operation)
	note(r.Head.Check("") != nil, "head %.80q is not a full 40-digit commit id", r.Head)
	note(r.Verdict != VerdictSucceeded && r.Verdict != VerdictFailed, "the verdict is succeeded or failed, not %.40q", r.Verdict)
	succeeded := r.Verdict == VerdictSucceeded
	note(succeeded && len(r.Artifacts) == 0, "a succeeded result needs at least one artifact")
	note(succeeded && len(r.Checks) == 0, "a succeeded result needs at least one check")
	note(len(r.Artifacts) > MaxArtifacts, "%d artifacts are over the limit of %d", len(r.Artifacts), MaxArtifacts)

	artifacts, checks := map[string]bool{}, map[string]bool{}
	for _, artifact := range r.Artifacts {
		note(!isName(artifact.Path), "artifact name %.140q %s", artifact.Path, nameRule)
		note(artifacts[artifact.Path], "artifact %.140q is listed twice", artifact.Path)
		artifacts[artifact.Path] = true
	}
	for _, check := range r.Checks {
		known := slices.Contains([]CheckVerdict{CheckPassed, CheckFailed, CheckSkipped}, check.Verdict)
		note(!isName(check.Name), "check name %.140q %s", check.Name, nameRule)
		note(checks[check.Name], "check %.140q is listed twice", check.Name)
		note(!known, "check %.140q is passed, failed or skipped, not %.40q", check.Name, check.Verdict)
		note(known && succeeded && check.Verdict != CheckPassed,
			"a succeeded result needs every check passed, but %.140q is %s", check.Name, check.Verdict)
		checks[check.Name] = true
	}
	if len(faults) > 0 {
		return Invalid("the receipt is not acceptable").WithDetails(faults)
	}
	return nil
}

var nameRule = fmt.Sprintf("must be 1 to %d bytes of UTF-8 without control characters", MaxPathBytes)

func isName(name string) bool {
	return name != "" && len(name) <= MaxPathBytes && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// ArtifactID is the id of a result's artifact at the given index.
func ArtifactID(result ResultID, index int) string { return fmt.Sprintf("%s.%d", result, index+1) }

// Digests fingerprints a valid receipt that was parsed from uploaded and imported as result.
func (r Receipt) Digests(uploaded []byte, result ResultID) ReceiptDigests {
	r.Review, r.Campaign = nil, nil
	original := Sum(append([]byte("ace.receipt.original/v1\n"), r.Encode()...))
	r.Artifacts = slices.Clone(r.Artifacts)
	for i := range r.Artifacts {
		r.Artifacts[i].Path = ImportPrefix + ArtifactID(result, i)
	}
	normalized := Sum(append([]byte("ace.receipt.normalized/v1\n"), r.Encode()...))
	return ReceiptDigests{Uploaded: Sum(uploaded), Original: original, Normalized: normalized}
}
