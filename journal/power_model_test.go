package journal

import (
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const sector = 512

// node is a file or a directory at one moment.
type node struct {
	isDir    bool
	content  []byte
	children map[string]uint64
}

// diskModel promises only what POSIX does: a file's content is durable once
// that file is synced, and a name once its directory is. All else is in doubt.
type diskModel struct {
	root uint64
	// held keeps every inode that was seen, so that no number is used twice.
	held            map[uint64]*os.File
	synced, current map[uint64]node
}

func newDiskModel(dir string) *diskModel {
	m := &diskModel{held: map[uint64]*os.File{}, synced: map[uint64]node{}, current: map[uint64]node{}}
	m.root = m.scan(dir)
	m.synced = maps.Clone(m.current)
	return m
}

func (m *diskModel) close() {
	for _, f := range m.held {
		f.Close()
	}
}

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// scan reads what the page cache has below path.
func (m *diskModel) scan(path string) uint64 {
	info := must(os.Lstat(path))
	number, now := inode(info), node{isDir: info.IsDir()}
	if m.held[number] == nil {
		m.held[number] = must(os.Open(path))
	}
	if now.isDir {
		now.children = map[string]uint64{}
		for _, entry := range must(os.ReadDir(path)) {
			now.children[entry.Name()] = m.scan(filepath.Join(path, entry.Name()))
		}
	} else {
		now.content = must(io.ReadAll(io.NewSectionReader(m.held[number], 0, info.Size())))
	}
	m.current[number] = now
	return number
}

func (m *diskModel) sync(f *os.File) {
	number := inode(must(f.Stat()))
	m.synced[number] = m.current[number]
}

// cutPower writes to path what might be found afterwards. Each name, length and
// sector that is in doubt has its new value with the given chance, on its own.
func (m *diskModel) cutPower(path string, random *rand.Rand, chance float64) {
	lands := func() bool { return random.Float64() < chance }
	written := map[uint64]string{}
	var restore func(path string, number uint64)
	restore = func(path string, number uint64) {
		old, now := m.synced[number], m.current[number]
		if first := written[number]; first != "" && !now.isDir {
			check(os.Link(first, path))
			return
		}
		if written[number] = path; !now.isDir {
			check(os.WriteFile(path, tear(old.content, now.content, lands), 0o600))
			return
		}
		check(os.Mkdir(path, 0o700))
		names := slices.AppendSeq(slices.Collect(maps.Keys(old.children)), maps.Keys(now.children))
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			child := old.children[name]
			if lands() {
				child = now.children[name]
			}
			if child != 0 {
				restore(filepath.Join(path, name), child)
			}
		}
	}
	restore(path, m.root)
}

func tear(old, now []byte, lands func() bool) []byte {
	size := len(old)
	if lands() {
		size = len(now)
	}
	torn := make([]byte, size)
	copy(torn, old)
	for at := 0; at < min(size, len(now)); at += sector {
		if lands() {
			copy(torn[at:], now[at:min(at+sector, len(now))])
		}
	}
	return torn
}
