package submit

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

func TestAnArtifactThatChangesIsSentAsItWasHashed(t *testing.T) {
	for _, size := range []int{10, 2 << 20} {
		path, content := filepath.Join(t.TempDir(), "test.log"), bytes.Repeat([]byte("a"), size)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		artifacts, err := ReadArtifacts([]string{path})
		if err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, bytes.Repeat([]byte("b"), size+1), 0o600); err != nil {
			t.Fatal(err)
		}
		var sent bytes.Buffer
		if err := artifacts[0].Send(&sent); err != nil || !bytes.Equal(sent.Bytes(), content) || artifacts[0].SHA256 != protocol.Sum(content) {
			t.Errorf("of %d bytes, %d were sent, with error %v", size, sent.Len(), err)
		}
	}
}
