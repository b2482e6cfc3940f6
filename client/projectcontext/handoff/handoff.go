// Package handoff is what a launcher reads from the context compiler. It
// imports only the standard library, so a launcher need not link the compiler.
//
// To compile a task's context in a checkout:
//
//	project-context context-query --project DIR --handoff --task TEXT --path P [--path P]...
//	project-context context-query --project DIR --handoff --task-file FILE --path P...
//
// To make the task's one expansion, save that output unchanged and name some
// of its [Output.Available] items. The task and budgets come from the file:
//
//	project-context context-query --project DIR --handoff --previous FILE --want ID [--want ID]...
//
// Each FILE is an ordinary path, which may lie outside the project, or "-" for
// standard input. Write --task=TEXT, --path=P and --want=ID when a value may
// start with a dash. Both forms take --truth-review FILE.
//
// Exit 0 prints an [Output] that is ready. Exit 1 prints one that is withheld,
// which is also the answer to expanding an expansion. On any error standard
// output is empty and standard error holds a [Failure].
//
// The compiler keeps no state. A launcher that allows one expansion in all
// must pass back the latest ready output, not the first one again.
package handoff

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

const (
	// ContractPath exists in a project that has a contract.
	ContractPath = ".project-context/contract.json"
	// Kind identifies an [Output].
	Kind = "context-handoff"
	// SchemaVersion is the version of [Output] that this package reads.
	SchemaVersion = 1
)

// Output is the JSON object that --handoff prints. Digests are "sha256:" and
// 64 hex digits.
type Output struct {
	SchemaVersion int    `json:"schemaVersion" shape:"enum=1"`
	Kind          string `json:"kind" shape:"enum=context-handoff"`
	// Ready is false when the delivery is withheld. Then there are Reasons and no Sections.
	Ready bool `json:"ready"`
	// Mode is "complete" or "adaptive" when ready.
	Mode     string `json:"mode,omitzero" shape:"enum=complete|adaptive"`
	Expanded bool   `json:"expanded"`

	TaskDigest     string `json:"taskDigest" shape:"digest"`
	ContractDigest string `json:"contractDigest" shape:"digest"`
	// ContentDigest covers the whole prompt, and is empty when withheld.
	ContentDigest string `json:"contentDigest,omitzero" shape:"digest"`

	Sections []Section `json:"sections"`
	Reasons  []Reason  `json:"reasons"`
	// Available lists the items that apply to the task but were left out.
	Available []Candidate `json:"available"`
	// Bundle is the audit record, as --json prints it. An expansion checks it.
	Bundle json.RawMessage `json:"bundle"`
}

// Section is a run of whole lines of the prompt: one item, a heading, the task
// or the list of sources.
type Section struct {
	// ItemID is set when the section is an item. An item that holds at several
	// targets, but not at all of them, has a section under each.
	ItemID string `json:"itemId,omitzero" shape:"id"`
	Text   string `json:"text"`
	// New is false for what an expansion's predecessor already delivered. A
	// heading is new when an item below it is, so the new sections read on their own.
	New bool `json:"new"`
}

// Reason says why a delivery is withheld and what to do about it.
type Reason struct {
	Code    string `json:"code" shape:"id"`
	Message string `json:"message"`
}

// Candidate is an item that an expansion may ask for.
type Candidate struct {
	ID      string `json:"id" shape:"id"`
	Kind    string `json:"kind" shape:"enum=fact|reference"`
	Subject string `json:"subject" shape:"id"`
}

// Failure is the JSON object on standard error when nothing could be compiled.
type Failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (f *Failure) Error() string { return f.Code + ": " + f.Message }

// Prompt joins the sections.
func (o *Output) Prompt() string {
	var prompt strings.Builder
	for _, section := range o.Sections {
		prompt.WriteString(section.Text)
	}
	return prompt.String()
}

// Parse reads what a --handoff run printed, whatever its exit code. It returns
// a [*Failure] if the compiler reported one, and refuses sections that do not
// add up to the content digest.
func Parse(stdout, stderr []byte) (*Output, error) {
	if len(stdout) == 0 {
		failure := new(Failure)
		if json.Unmarshal(stderr, failure) != nil || failure.Code == "" {
			return nil, fmt.Errorf("project-context gave no result: %.400q", stderr)
		}
		return nil, failure
	}
	out := new(Output)
	if err := json.Unmarshal(stdout, out); err != nil {
		return nil, fmt.Errorf("read the output of project-context: %w", err)
	}
	if out.Kind != Kind || out.SchemaVersion != SchemaVersion {
		return nil, errors.New("project-context printed an unknown format; install the version that came with this program")
	}
	if out.Ready && out.ContentDigest != fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(out.Prompt()))) {
		return nil, errors.New("the sections from project-context do not match their content digest; compile again")
	}
	return out, nil
}
