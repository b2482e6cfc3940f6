package store

import (
	"bytes"
	"slices"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

func TestDiffSizeCountsEveryKindOfChange(t *testing.T) {
	t.Parallel()
	f := newMergeFixture(t)
	for script, expected := range map[string]protocol.DiffSize{
		"true":                  {},
		"chmod +x a":            {FileCount: 1},
		"mv a b":                {FileCount: 1},
		`printf '\0' >binary`:   {FileCount: 1},
		"rm d/x":                {FileCount: 1, Deletions: 1},
		"echo 3 >d/x; seq 2 >ü": {FileCount: 2, Insertions: 3, Deletions: 1},
	} {
		if actual, err := f.MeasureDiff(t.Context(), f.base, f.addCandidate(f.base, script)); err != nil || actual != expected {
			t.Errorf("%s gives %+v and %v, expected %+v", script, actual, err, expected)
		}
	}
}

func TestPatchOmitsWholeFilesAndNamesThem(t *testing.T) {
	t.Parallel()
	f := newMergeFixture(t)
	head := f.addCandidate(f.base, "seq 100000 | tr -d '\\n' >b-generated; echo 'diff --git a/x b/x' >c; printf 'a\\0' >nul; echo last >z")
	patch, err := f.ReadPatch(t.Context(), f.base, head, 4096)
	f.requireNoError(err)
	if expected := []string{"diff --git a/b-generated b/b-generated", "diff --git a/nul b/nul"}; !slices.Equal(patch.Omitted, expected) {
		t.Errorf("Omitted is %q, expected %q", patch.Omitted, expected)
	}
	if bytes.Contains(patch.Text, []byte("generated")) || !bytes.HasSuffix(patch.Text, []byte("\n+last\n")) || !bytes.Contains(patch.Text, []byte("\n+diff --git a/x")) {
		t.Errorf("Text is %q, expected exactly the files c and z", patch.Text)
	}
}
