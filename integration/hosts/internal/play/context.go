package play

import (
	"fmt"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

// Largest returns as many times filler as a piece at path may hold.
func Largest(host *protocol.Conformance, path, filler string) string {
	return strings.Repeat(filler, sort.Search(protocol.MaxPieceEnvelopeBytes/len(filler), func(n int) bool {
		return admit(host, map[string]string{path: strings.Repeat(filler, n+1)}) != nil
	}))
}

func admit(host *protocol.Conformance, files map[string]string) error {
	admission := protocol.Admission{Host: host}
	for path, content := range files {
		admission.Add(protocol.ManifestPiece{ID: "piece-0000", FileRef: protocol.NewFileRef(path, []byte(content))}, []byte(content))
	}
	return admission.Err()
}

// HardContext has pieces at the host's limits, and as many of them as its total allows.
func HardContext(host *protocol.Conformance) map[string]string {
	files := map[string]string{"task.md": "Write answer.txt.\n", "context/empty": "", "context/Windows ü.txt": "\ufeffOne\r\nTwo\r\n"}
	for path, filler := range map[string]string{
		"context/plain.md": "All work and no play. ", "context/日本語.md": "設計書を読む🙂", "context/escapes.txt": "<a href=\"\\x\">&\t\x01\n", "context/lines.txt": "x\n",
	} {
		files[path] = Largest(host, path, filler)
	}
	for size := 32 << 10; host.TotalBytes > 0 && size > 64; {
		path := fmt.Sprintf("context/more-%02d.md", len(files))
		if files[path] = strings.Repeat(path+"\n", size/len(path)); admit(host, files) != nil {
			delete(files, path)
			size /= 2
		}
	}
	return files
}

// WriteFiles puts files below dir.
func WriteFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
}
