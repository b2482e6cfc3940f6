package store

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

func FuzzABundleIsRefusedAsInputOrListsItsHead(f *testing.F) {
	head := protocol.Commit(strings.Repeat("a", 40))
	const pack = "PACK\x00\x00\x00\x02\x00\x00\x00\x01\x31\x78\x01\x01\x01\x00\xfe\xffx\x00\x79\x00\x79"
	f.Add([]byte("# v2 git bundle\n" + string(head) + " HEAD\n\n" + pack))
	f.Add([]byte("# v3 git bundle\n@object-format=sha1\n-" + string(head) + " " + strings.Repeat("long ", 2000) + "\n" + string(head) + " HEAD\n\n" + pack[:14]))
	f.Add([]byte("# v2 git bundle\n\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		err := Bundle(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }).readPack(head, checkExpansion)
		if listed := bytes.Contains(data, []byte("\n"+head+" ")); err == nil && !listed || err != nil && !errors.Is(err, protocol.InvalidInput) {
			t.Errorf("the error is %v, expected InvalidInput, or nil for a bundle that lists its head", err)
		}
	})
}
