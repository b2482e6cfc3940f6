package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestRepackEstimateLeavesOutOnlyThePacksThatGitKeeps(t *testing.T) {
	const packBytes = 1 << 20
	for _, test := range []struct {
		objectCounts      []int64
		expectedPackCount int64
	}{{[]int64{1000, 100, 3, 1, 1}, 3}, {[]int64{100, 60, 1, 1}, 4}, {[]int64{5}, 0}} {
		directory := t.TempDir()
		for i, objectCount := range test.objectCounts {
			stem := filepath.Join(directory, fmt.Sprint("pack-", i))
			if err := errors.Join(os.WriteFile(stem+".idx", make([]byte, indexOverheadBytes+indexEntryBytes*objectCount), 0o600),
				os.WriteFile(stem+".pack", nil, 0o600), os.Truncate(stem+".pack", packBytes)); err != nil {
				t.Fatal(err)
			}
		}
		if actual := estimateRepackBytes(directory) / packBytes; actual != test.expectedPackCount {
			t.Errorf("packs of %v objects: the estimate covers %d packs, expected %d", test.objectCounts, actual, test.expectedPackCount)
		}
	}
}
