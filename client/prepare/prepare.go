// Package prepare freezes a task and its context into a definition and a git
// bundle. The same files always give the same bytes.
package prepare

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/client/internal/repopath"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

// Input says what to freeze. Relative paths start at the current directory, which must be in the repository.
type Input struct {
	Assignment protocol.AssignmentID
	Project    protocol.ProjectID
	// Task is a file, or "-" for standard input.
	Task string
	// TaskContent, unless nil, is what the caller has read from Task.
	TaskContent []byte
	// Location, unless nil, is that of the repository, which Prepare otherwise finds from the current directory.
	Location *repopath.Location
	// Context has files and directories. A file is delivered unchanged or refused. In a directory, files are
	// converted, split or omitted as needed, and Prepared.Adjustments lists them.
	Context []string
	// Exclude has globs for the files to omit from directories.
	Exclude []string
	// AllowSecret has globs for the files to deliver although they look like credentials.
	AllowSecret []string
	// CheckSecret, if set, returns a further reason to take a file for a secret, or "".
	CheckSecret func(absolutePath string, content []byte) string
	// Paths are what the task will change. If there are any, the repository's contract at Base is compiled for them.
	Paths []string
	Base  protocol.Commit
	// TruthReview is a file of open findings, which may withhold that compilation.
	TruthReview string
	// Query has further arguments for project-context context-query, such as --item=ID.
	Query []string
	// Host, if set, has the limits of the agent that will read the pieces.
	Host *protocol.Conformance
	// Split also cuts the task and the files that Context names directly, if they are too large.
	Split bool
	// Delivery, if set, says where the pull request goes.
	Delivery *protocol.DeliveryParameters
}

// Prepared is a frozen assignment.
type Prepared struct {
	Definition *protocol.Definition
	// Document is the definition's bytes, whose digest identifies it.
	Document []byte
	Bundle   []byte
	// Pieces, Adjustments and UnmatchedExcludes describe what Prepare found. Load leaves them empty.
	Pieces      []protocol.ManifestPiece
	Adjustments []Adjustment
	// UnmatchedExcludes has the values of Input.Exclude that matched no file.
	UnmatchedExcludes []string
	// Compilation is nil unless context was compiled.
	Compilation *Compilation
}

// File is one piece before it has an id.
type File struct {
	Path    string
	Content []byte
}

// Prepare reads the files and changes nothing. It lists every one that cannot be a piece.
func Prepare(ctx context.Context, in Input) (*Prepared, error) {
	prepared, _, err := FreezeAll(ctx, []Input{in})
	if err != nil {
		return nil, err
	}
	return prepared[0], nil
}

// FreezeAll is Prepare for each of inputs, with the same results and far fewer processes. It stops at the first error,
// and then returns the index of the input at which it stopped.
func FreezeAll(ctx context.Context, inputs []Input) (results []*Prepared, failedIndex int, err error) {
	var pending bundler
	var omissions omissionCache
	for i, in := range inputs {
		prepared, err := collectAssignment(ctx, in, &omissions, &pending)
		if err == nil && (pending.isFull() || i == len(inputs)-1) {
			err = pending.flush(ctx)
		}
		if err != nil {
			return nil, i, err
		}
		results = append(results, prepared)
	}
	return results, 0, nil
}

// collectAssignment reads and checks the pieces of in, and adds them to pending, which completes the result.
func collectAssignment(ctx context.Context, in Input, omissions *omissionCache, pending *bundler) (*Prepared, error) {
	if err := cmp.Or(ctx.Err(), protocol.CheckID("assignment", in.Assignment)); err != nil {
		return nil, err
	}
	found, err := collectFiles(ctx, in, omissions)
	if err != nil {
		return nil, err
	}
	files := found.files
	manifest, err := manifestFor(in.Host, "piece", files, found.faults)
	if err != nil {
		return nil, err
	}
	prepared := &Prepared{Adjustments: found.adjustments, UnmatchedExcludes: found.exclude.ListUnmatched(), Definition: &protocol.Definition{
		Schema: protocol.DefinitionSchema, SessionID: in.Assignment, TaskID: taskID(in.Task), TaskName: GetTaskName(in.Task), ProjectID: in.Project,
		Delivery: in.Delivery,
	}}
	if len(in.Paths) > 0 {
		compilation, compiled, err := compile(ctx, in, found.top, found.taskContent)
		if err != nil {
			return nil, err
		}
		prepared.Compilation, prepared.Definition.CompiledContext, files = compilation, &compilation.Context, append(files, compiled...)
		if manifest, err = manifestFor(in.Host, "piece", files, nil); err != nil {
			return nil, err
		}
	}
	prepared.Pieces = manifest.Pieces
	pending.add(prepared, manifest, files)
	return prepared, nil
}

// Manifest gives files the ids PREFIX-0001 and so on. It refuses those that
// cannot be delivered, together with any faults that were found earlier.
func Manifest(prefix string, files []File, faults []string) (*protocol.Manifest, error) {
	return manifestFor(nil, prefix, files, faults)
}

func manifestFor(host *protocol.Conformance, prefix string, files []File, faults []string) (*protocol.Manifest, error) {
	admission := protocol.Admission{Host: host, Faults: faults}
	manifest := &protocol.Manifest{Schema: protocol.ManifestSchema}
	for i, file := range files {
		piece := protocol.ManifestPiece{ID: protocol.PieceID(fmt.Sprintf("%s-%04d", prefix, i+1)), FileRef: protocol.NewFileRef(file.Path, file.Content)}
		admission.Add(piece, file.Content)
		manifest.Pieces = append(manifest.Pieces, piece)
	}
	return manifest, cmp.Or(admission.Err(), manifest.Validate())
}

var notInID = lazy.Regexp(`[^A-Za-z0-9_.]+`)

// GetTaskName returns the name of the task in the file name: its last element, without the extension.
func GetTaskName(name string) string {
	return strings.ToValidUTF8(strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)), "?")
}

// taskID makes an id of the task file's name.
func taskID(name string) string {
	id := strings.Trim(notInID().ReplaceAllString(GetTaskName(name), "-"), "-_.")
	return cmp.Or(id[:min(len(id), 64)], "task")
}
