package handler

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func fetchPiece(c *call, request protocol.PieceRequest) (response[protocol.ManifestPiece], error) {
	revisions, err := c.listRevisions(request)
	if err != nil {
		return refuse[protocol.ManifestPiece](err)
	}
	entries, err := c.listCatalogEntries(revisions)
	if err == nil {
		entries, err = selectPieces(entries, request.Name)
	}
	if err != nil {
		return refuse[protocol.ManifestPiece](err)
	}
	var content bytes.Buffer
	for _, entry := range entries {
		if err := c.copyBlob(&content, entry.toBlob()); err != nil {
			return refuse[protocol.ManifestPiece](err)
		}
	}
	piece := entries[0].ManifestPiece
	if len(entries) > 1 {
		piece.FileRef = protocol.NewFileRef(protocol.GetUnsplitPath(piece.Path), content.Bytes())
	}
	return respond(c, piece, protocol.BytesSource(content.Bytes()))
}

func (c *call) listRevisions(request protocol.PieceRequest) ([]record.Revision, error) {
	if request.AttemptID == "" {
		task, err := c.Engine.GetTask(request.Task)
		if err != nil {
			return nil, err
		}
		return []record.Revision{task.Registration.Manifest}, nil
	}
	view, err := c.Engine.GetView(engine.NewInternalRequest(request.AttemptID))
	if err != nil {
		return nil, err
	}
	if attempt := view.Attempt; attempt.Unscoped && attempt.Registration.TaskID != "" {
		return []record.Revision{attempt.Registration.Manifest}, nil
	}
	return view.Attempt.Gate.Revisions, nil
}

// selectPieces returns the one piece that name stands for, or all the parts of one file that was split.
func selectPieces(entries []catalogEntry, name string) ([]catalogEntry, error) {
	for _, matches := range []func(entry catalogEntry, filePath string) bool{
		func(entry catalogEntry, _ string) bool { return entry.Path == name || string(entry.ID) == name },
		func(_ catalogEntry, filePath string) bool { return filePath == path.Clean(name) },
		func(_ catalogEntry, filePath string) bool {
			return name == protocol.TaskPieceName && filePath == protocol.GetUnsplitPath(entries[0].Path)
		},
		func(_ catalogEntry, filePath string) bool { return strings.HasSuffix(filePath, "/"+name) },
	} {
		var found []catalogEntry
		var filePaths []string
		for _, entry := range entries {
			if filePath := protocol.GetUnsplitPath(entry.Path); matches(entry, filePath) {
				found, filePaths = append(found, entry), append(filePaths, filePath)
			}
		}
		if filePaths = slices.Compact(filePaths); len(filePaths) > 1 {
			return nil, protocol.Invalid("several pieces are called %.200q", name).WithDetails(filePaths).WithNext("give the whole path")
		}
		if len(found) > 0 {
			return found, nil
		}
	}
	return nil, protocol.Errorf(protocol.Missing, "there is no piece %.200q", name).WithNext("give its path, or %s for the task's text", protocol.TaskPieceName)
}
