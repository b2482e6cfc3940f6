package journal

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A version 2 pack index has this many bytes, and this many more for each object.
const (
	indexOverheadBytes = 1072
	indexEntryBytes    = 28
)

// CheckRepackSpace refuses a "git repack --geometric=2" of gitDir that could take more than a quarter of the free
// space. A repack copies packs before it deletes them, and a full disk halts the journal.
func CheckRepackSpace(gitDir string) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(gitDir, &disk); err != nil || disk.Blocks == 0 {
		return err
	}
	if needed, free := estimateRepackBytes(filepath.Join(gitDir, "objects", "pack")), int64(disk.Bavail)*disk.Bsize; needed > free/4 {
		return fmt.Errorf("it would copy up to %d bytes, and the disk has only %d free", needed, free)
	}
	return nil
}

// estimateRepackBytes returns the size of the packs that a geometric repack may merge.
func estimateRepackBytes(packDir string) (total int64) {
	type packSize struct{ objectCount, bytes int64 }
	var packs []packSize
	var objectCount int64
	indexes, _ := fs.Glob(os.DirFS(packDir), "pack-*.idx")
	for _, name := range indexes {
		stem := filepath.Join(packDir, strings.TrimSuffix(name, ".idx"))
		index, indexErr := os.Stat(stem + ".idx")
		pack, packErr := os.Stat(stem + ".pack")
		if indexErr == nil && packErr == nil {
			packs = append(packs, packSize{(index.Size() - indexOverheadBytes) / indexEntryBytes, pack.Size() + index.Size()})
			objectCount += packs[len(packs)-1].objectCount
		}
	}
	slices.SortFunc(packs, func(a, b packSize) int { return cmp.Compare(b.objectCount, a.objectCount) })
	// git leaves a pack alone if it has twice as many objects as all the smaller ones together.
	for len(packs) > 0 && packs[0].objectCount >= 2*(objectCount-packs[0].objectCount) {
		objectCount, packs = objectCount-packs[0].objectCount, packs[1:]
	}
	for _, pack := range packs {
		total += pack.bytes
	}
	return total
}
