package handler

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const (
	// maxReviewDiffBytes bounds the diff that a reviewing agent gets as pieces, so that it fits in a model's context.
	maxReviewDiffBytes = 384 << 10
	// maxOmittedListBytes bounds the list of the files whose diff is left out.
	maxOmittedListBytes = 16 << 10
	// reviewPiecePrefix starts the id of each piece that has the candidate's code.
	reviewPiecePrefix = "diff-"
)

// reviewPieces is the manifest of a reviewing agent while it is being built.
type reviewPieces struct {
	admission protocol.Admission
	manifest  protocol.Manifest
	contents  [][]byte
}

// addFile adds content as one piece or, if that exceeds the agent's limits, as parts.
func (p *reviewPieces) addFile(idPrefix, filePath string, content []byte) {
	buildPiece := func(piecePath string, content []byte) protocol.ManifestPiece {
		return protocol.ManifestPiece{ID: protocol.PieceID(fmt.Sprintf("%s%04d", idPrefix, len(p.contents)+1)), FileRef: protocol.NewFileRef(piecePath, content)}
	}
	parts := splitText(content, func(part []byte) bool {
		admission := protocol.Admission{Host: p.admission.Host}
		if len(part) == len(content) {
			admission.Add(buildPiece(filePath, part), part)
		} else {
			admission.Add(buildPiece(protocol.FormatPartPath(filePath, 1), part), part)
		}
		return len(admission.Faults) == 0
	})
	for i, part := range parts {
		piece := buildPiece(filePath, part)
		if len(parts) > 1 {
			piece = buildPiece(protocol.FormatPartPath(filePath, i+1), part)
		}
		p.admission.Add(piece, part)
		p.manifest.Pieces, p.contents = append(p.manifest.Pieces, piece), append(p.contents, part)
	}
}

// splitText halves UTF-8 text, between lines if it can, until each part fits.
func splitText(text []byte, fits func([]byte) bool) [][]byte {
	if len(text) <= 2*utf8.UTFMax || fits(text) {
		return [][]byte{text}
	}
	middle := len(text) / 2
	if index := bytes.LastIndexByte(text[:middle], '\n'); index > middle/2 {
		middle = index + 1
	}
	for !utf8.RuneStart(text[middle]) {
		middle--
	}
	return append(splitText(text[:middle], fits), splitText(text[middle:], fits)...)
}

// collectTaskPieces returns the pieces of revisions for agent. It omits the quoted output of an earlier attempt, which a worker wrote.
func (c *call) collectTaskPieces(agent *protocol.Conformance, revisions ...record.Revision) (*reviewPieces, error) {
	entries, err := c.listStoredEntries(revisions)
	if err != nil {
		return nil, err
	}
	pieces := &reviewPieces{admission: protocol.Admission{Host: agent}}
	for _, entry := range entries {
		if (path.Base(entry.Path) == previousAttemptFile || path.Base(path.Dir(entry.Path)) == "checks") && strings.HasPrefix(string(entry.ID), "retry-") {
			continue
		}
		content, err := c.readBlob(entry.toBlob())
		if err != nil {
			return nil, err
		}
		pieces.addFile("task-", entry.Path, content)
	}
	return pieces, nil
}

// stageReviewPieces stages the task, its context and the diff of the attempt's candidate.
func (c *call) stageReviewPieces(attempt *ledger.Attempt, agent *protocol.Conformance) (*record.Revision, error) {
	pieces, err := c.collectTaskPieces(agent, attempt.Gate.Revisions...)
	if err != nil {
		return nil, err
	}
	maxBytes, head := maxReviewDiffBytes, attempt.GetCurrentCandidate().Head
	if agent.TotalBytes > 0 {
		// Half of what the agent retains is left for the encoding, and for the files that it reads.
		maxBytes = min(maxBytes, max(agent.TotalBytes-pieces.admission.GetTotalBytes()-maxOmittedListBytes, 0)/2)
	}
	patch, err := c.Store.ReadPatch(c.newWorkContext(), attempt.BaseHead, head, maxBytes)
	if err != nil {
		return nil, err
	}
	summary := fmt.Sprintf("# The change to review\n\nThe candidate is commit %s. candidate.diff has its change to the base, commit %s.\n", head, attempt.BaseHead)
	if count := len(patch.Omitted); count > 0 {
		summary += fmt.Sprintf("\nThe diff of %d files is left out, because they are binary or too large. Read them with read_file, and reject the change if you cannot judge it:\n\n%s\n",
			count, truncateText(strings.Join(patch.Omitted, "\n"), maxOmittedListBytes))
	}
	directory := "review"
	for slices.ContainsFunc(pieces.manifest.Pieces, func(piece protocol.ManifestPiece) bool { return protocol.IsWithin(piece.Path, []string{directory}) }) {
		directory += "-2"
	}
	pieces.addFile(reviewPiecePrefix, directory+"/change.md", bytes.ToValidUTF8([]byte(summary), []byte("\uFFFD")))
	pieces.addFile(reviewPiecePrefix, directory+"/candidate.diff", bytes.ToValidUTF8(patch.Text, []byte("\uFFFD")))
	revision, err := c.stagePieces(&pieces.manifest, pieces.contents)
	return &revision, err
}

// listReviewCopies returns the pieces in which the reviewing agents of task got a diff of any of commits, or a part of any of piecePaths.
func (c *call) listReviewCopies(task *ledger.Task, commits []protocol.Commit, piecePaths []string) (blobs []record.Blob, err error) {
	attempts, err := c.listTaskAttempts(task)
	for _, attempt := range attempts {
		for _, scope := range attempt.Scopes {
			if scope.Gate == nil {
				continue
			}
			entries, err := c.listCatalogEntries(scope.Gate.Revisions)
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				isDiff := strings.HasPrefix(string(entry.ID), reviewPiecePrefix)
				if isDiff && slices.Contains(commits, scope.Head) || !isDiff && slices.Contains(piecePaths, protocol.GetUnsplitPath(entry.Path)) {
					blobs = append(blobs, entry.toBlob())
				}
			}
		}
	}
	return blobs, err
}
