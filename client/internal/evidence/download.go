package evidence

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Item is verified content. The caller must close it.
type Item struct {
	// Descriptor is a protocol.Evidence or a protocol.ManifestPiece.
	Descriptor any
	io.ReadCloser
}

// Download returns the item that Find selects. If there is none, it returns the attempt's piece called name.
func Download(ctx context.Context, attempt *client.Attempt, purposeID, name string) (*Item, error) {
	key, err := Find(ctx, attempt, purposeID, name)
	if errors.Is(err, protocol.Missing) && purposeID == "" && name != "" {
		piece, pieceErr := DownloadPiece(ctx, attempt.Client, protocol.PieceRequest{AttemptID: attempt.ID, Name: name})
		if !errors.Is(pieceErr, protocol.Missing) && !errors.Is(pieceErr, protocol.Unauthorized) {
			return piece, pieceErr
		}
	}
	if err != nil {
		return nil, err
	}
	return downloadToFile(ctx, attempt, key)
}

// DownloadPiece returns the piece that request selects.
func DownloadPiece(ctx context.Context, c *client.Client, request protocol.PieceRequest) (*Item, error) {
	piece, content, err := c.FetchPiece(ctx, request)
	if err != nil {
		return nil, err
	}
	return &Item{Descriptor: piece, ReadCloser: io.NopCloser(bytes.NewReader(content))}, nil
}

// downloadToFile uses a temporary file, so that the caller reads only verified bytes and none are held in memory.
func downloadToFile(ctx context.Context, attempt *client.Attempt, key protocol.EvidenceKey) (*Item, error) {
	file, err := linuxsec.UnnamedFile("")
	if err != nil {
		return nil, failure.Errorf("cannot create a temporary file to verify the evidence in: %v", err).WithNext("set TMPDIR to a writable directory")
	}
	descriptor, err := attempt.DownloadEvidence(ctx, key, file)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &Item{Descriptor: descriptor, ReadCloser: file}, nil
}
