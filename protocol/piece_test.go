package protocol_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ace-authority/ace/protocol"
)

func entry(id protocol.PieceID, path, content string) protocol.ManifestPiece {
	return protocol.ManifestPiece{ID: id, FileRef: protocol.NewFileRef(path, []byte(content))}
}

func TestAdmissionMeasuresWhatTheWorkerReceives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.String().Draw(t, "content")
		listed := entry("piece-0001", rapid.String().Draw(t, "path"), content)
		piece := protocol.NewPiece(listed, []byte(content), protocol.NewNonce())
		if size := protocol.EnvelopeBytes(listed, []byte(content)); size != len(piece.JSON()) || size < len(piece.Text()) {
			t.Fatalf("measured %d bytes, but JSON has %d and text %d", size, len(piece.JSON()), len(piece.Text()))
		}
		if !strings.HasSuffix(string(piece.JSON()), piece.Nonce+"\"}\n") || !strings.HasSuffix(piece.Text(), " "+piece.Nonce+"\n") {
			t.Fatalf("the nonce does not come last in %s or %s", piece.JSON(), piece.Text())
		}
	})
}

func TestPieceIsAdmittedUpToTheLastByteOfItsEnvelope(t *testing.T) {
	content := strings.Repeat("a", 40000)
	content += strings.Repeat("a", protocol.MaxPieceEnvelopeBytes-protocol.EnvelopeBytes(entry("p", "f", content), []byte(content)))
	for content, want := range map[string]string{
		content:           "",
		content + "a":     "49153 as delivered",
		content[1:] + `"`: "49153 as delivered",
	} {
		if fault := protocol.PieceFault(entry("p", "f", content), []byte(content)); (fault == "") != (want == "") || !strings.Contains(fault, want) {
			t.Errorf("%d bytes that end in %s: %q, want %q", len(content), content[len(content)-1:], fault, want)
		}
	}
	if protocol.PieceFault(entry("p", "f", "pinned"), []byte("sinned")) == "" {
		t.Error("content with another hash was admitted")
	}
}

func TestManifestListsEveryNameThatCouldNotBeWrittenBelowOneDirectory(t *testing.T) {
	good := []protocol.ManifestPiece{entry("a", "docs/été 1.md", ""), entry("b", "task.md", "")}
	if err := protocol.CheckPieces(good); err != nil {
		t.Fatal(err)
	}
	bad := []protocol.ManifestPiece{
		entry("a", "same-id", ""), entry("../c", "bad-id", ""), entry("d", "task.md", ""), entry("e", "task.md/below", ""),
		entry("f", "/absolute", ""), entry("g", "../up", ""), entry("h", ".", ""), entry("i", "two\nlines", ""), entry("j", "", ""),
	}
	err := protocol.CheckPieces(slices.Concat(good, bad))
	if err == nil || len(protocol.AsError(err, "").Details) != len(bad) {
		t.Errorf("%v, want %d offenders", err, len(bad))
	}
}
