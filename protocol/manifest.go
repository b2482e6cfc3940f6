package protocol

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

// The schemas and file names of a prepared bundle.
const (
	DefinitionSchema = "ace.assign.definition/v1"
	ManifestSchema   = "ace.assign.manifest/v1"
	ManifestFile     = "manifest.json"
	// PiecesDir holds each piece's content under its id.
	PiecesDir = "pieces"
)

// Definition binds an assignment to the exact tree of its prepared bundle.
type Definition struct {
	Schema string `json:"schema"`
	// SessionID is the assignment's id.
	SessionID    AssignmentID `json:"session_id"`
	TaskID       string       `json:"task_id"`
	ProjectID    ProjectID    `json:"project_id"`
	PreparedWork PreparedWork `json:"prepared_work"`
	// TaskName is for people: the name of the task's file.
	TaskName string `json:"task_name,omitzero"`
	// CompiledContext is set if some pieces were compiled from a contract.
	CompiledContext *CompiledContext `json:"compiled_context,omitzero"`
	// Delivery says where its pull request goes.
	Delivery *DeliveryParameters `json:"delivery,omitzero"`
}

// PreparedWork pins the commit in a prepared bundle.
type PreparedWork struct {
	Head     Commit  `json:"head"`
	Tree     Commit  `json:"tree"`
	Manifest FileRef `json:"manifest"`
}

// ParseDefinition decodes and validates a definition.
func ParseDefinition(data []byte) (*Definition, error) {
	var d Definition
	if err := DecodeJSON("definition", data, &d); err != nil {
		return nil, err
	}
	if d.Schema != DefinitionSchema || d.PreparedWork.Manifest.Path != ManifestFile {
		return nil, Invalid("a definition has the schema %s and the manifest path %s", DefinitionSchema, ManifestFile)
	}
	if d.CompiledContext != nil {
		if err := d.CompiledContext.BaseHead.Check("compiled_context.base_head"); err != nil {
			return nil, err
		}
	}
	if d.Delivery != nil {
		if err := d.Delivery.Validate(); err != nil {
			return nil, err
		}
	}
	return &d, cmp.Or(CheckID("session_id", d.SessionID), CheckID("task_id", d.TaskID), CheckID("project_id", d.ProjectID),
		d.PreparedWork.Head.Check("prepared_work.head"), d.PreparedWork.Tree.Check("prepared_work.tree"))
}

// Encode returns the definition's canonical bytes.
func (d *Definition) Encode() []byte { return canonicalJSON(d) }

// Manifest lists pieces in the order of delivery. It embeds no content.
type Manifest struct {
	Schema string          `json:"schema"`
	Pieces []ManifestPiece `json:"pieces"`
}

// ManifestPiece pins one piece.
type ManifestPiece struct {
	ID PieceID `json:"id"`
	FileRef
}

// ParseManifest decodes and validates a manifest.
func ParseManifest(data []byte) (*Manifest, error) {
	var m Manifest
	if err := DecodeJSON("manifest", data, &m); err != nil {
		return nil, err
	}
	if m.Schema != ManifestSchema {
		return nil, Invalid("the manifest's schema is %.80q, not %s", m.Schema, ManifestSchema)
	}
	return &m, m.Validate()
}

// Validate checks the number of pieces, and their ids and paths.
func (m *Manifest) Validate() error {
	if len(m.Pieces) > MaxPieces {
		return Invalid("the manifest has %d pieces, over the limit of %d", len(m.Pieces), MaxPieces).WithNext("omit files with --exclude GLOB")
	}
	return CheckPieces(m.Pieces)
}

// Encode returns the canonical bytes of a valid manifest.
func (m *Manifest) Encode() []byte { return canonicalJSON(m) }

// CheckPieces refuses the pieces of an attempt if they are too many, or could not be written out below one directory.
func CheckPieces(pieces []ManifestPiece) error {
	if len(pieces) == 0 || len(pieces) > MaxAttemptPieces {
		return Invalid("an attempt has 1 to %d pieces, not %d", MaxAttemptPieces, len(pieces))
	}
	var faults []string
	ids, files := map[PieceID]bool{}, map[string]bool{}
	for _, piece := range pieces {
		switch {
		case CheckID("", piece.ID) != nil || ids[piece.ID]:
			faults = append(faults, fmt.Sprintf("%.140q: the id is not valid or is used twice", piece.ID))
		case !isName(piece.Path):
			faults = append(faults, fmt.Sprintf("%.140q: the path %s", piece.Path, nameRule))
		case !fs.ValidPath(piece.Path) || piece.Path == ".":
			faults = append(faults, fmt.Sprintf("%s: the path must be relative, without . or ..", piece.Path))
		case files[piece.Path]:
			faults = append(faults, fmt.Sprintf("%s: two pieces have this path", piece.Path))
		default:
			files[piece.Path] = true
		}
		ids[piece.ID] = true
	}
	for _, piece := range pieces {
		for dir := path.Dir(piece.Path); files[piece.Path] && dir != "."; dir = path.Dir(dir) {
			if files[dir] {
				faults = append(faults, fmt.Sprintf("%s: %s is a piece itself", piece.Path, dir))
			}
		}
	}
	if len(faults) > 0 {
		return Invalid("%d of the pieces have unusable names", len(faults)).WithDetails(faults).WithNext("rename them, or omit them with --exclude GLOB")
	}
	return nil
}

var partSuffix = lazy.Regexp(`\.part-[0-9]{3,}(\.[^./]*)?$`)

// FormatPartPath returns the path of the part with that number, counted from 1, of the file at filePath.
func FormatPartPath(filePath string, number int) string {
	extension := path.Ext(filePath)
	return fmt.Sprintf("%s.part-%03d%s", strings.TrimSuffix(filePath, extension), number, extension)
}

// GetUnsplitPath returns the path of the file of which piecePath is a part, such as a.md for a.part-002.md, or else piecePath.
func GetUnsplitPath(piecePath string) string { return partSuffix().ReplaceAllString(piecePath, "$1") }
