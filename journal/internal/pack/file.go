package pack

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/journal/internal/object"
)

var errMalformed = fmt.Errorf("%w: malformed pack entry", object.ErrDamaged)

const (
	maxDeltaDepth = 4095 // git's own limit
	readAhead     = 2048 // holds most entries whole
)

// file is an open pack. It stays readable after a repack has removed it.
type file struct {
	data  *os.File
	index index
	users atomic.Int32
}

func openFile(path Path) (*file, error) {
	indexFile, err := os.Open(path.Index())
	if err != nil {
		return nil, err
	}
	defer indexFile.Close()
	info, err := indexFile.Stat()
	if err != nil {
		return nil, err
	}
	f := &file{}
	if f.data, err = os.Open(path.Pack()); err != nil {
		return nil, err
	}
	f.users.Store(1)
	if info.Size() > 0 {
		f.index, err = unix.Mmap(int(indexFile.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	}
	if err == nil && !f.index.valid() {
		err = fmt.Errorf("%w: malformed index; rebuild it with git index-pack", object.ErrDamaged)
	}
	if err != nil {
		f.release()
		return nil, fmt.Errorf("open %s: %w", path.Index(), err)
	}
	return f, nil
}

func (f *file) release() {
	if f.users.Add(-1) == 0 {
		_ = unix.Munmap(f.index) // fails only if nothing was mapped
		f.data.Close()
	}
}

// header returns the header of the entry at offset and the start of its stream.
func (f *file) header(offset int64, buffer []byte) (entryHeader, []byte, error) {
	n, err := f.data.ReadAt(buffer, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return entryHeader{}, nil, err
	}
	h, err := parseEntryHeader(buffer[:n])
	return h, buffer[h.length:n], err
}

func (f *file) from(offset int64) io.Reader {
	return io.NewSectionReader(f.data, offset, math.MaxInt64-offset)
}

// read returns the content of the entry at offset, applying deltas.
func (f *file) read(offset int64, depth int) ([]byte, error) {
	var buffer [readAhead]byte
	h, stream, err := f.header(offset, buffer[:])
	if err != nil {
		return nil, err
	}
	content, ok := storedContent(stream, h.size)
	if !ok {
		if content, err = inflate(f.from(offset+int64(h.length)), h.size); err != nil {
			return nil, err
		}
	}
	if !h.isDelta() {
		return content, nil
	}
	baseOffset := offset - h.baseDistance
	if h.kind == idDelta {
		baseOffset, _ = f.index.find(h.baseID)
	}
	if baseOffset < packHeaderSize || depth == maxDeltaDepth {
		return nil, errMalformed
	}
	base, err := f.read(baseOffset, depth+1)
	if err != nil {
		return nil, err
	}
	return packfile.PatchDelta(base, content)
}

// stream returns the content of the entry at offset. Only a delta is held in memory.
func (f *file) stream(offset int64) (io.Reader, int64, error) {
	var buffer [64]byte
	h, _, err := f.header(offset, buffer[:])
	if err != nil {
		return nil, 0, err
	}
	if h.isDelta() || h.size < readAhead {
		content, err := f.read(offset, 0)
		return bytes.NewReader(content), int64(len(content)), err
	}
	r, err := zlib.NewReader(bufio.NewReaderSize(f.from(offset+int64(h.length)), int(min(h.size, 64<<10))))
	return r, h.size, err
}

// inflater is pooled because a new zlib reader allocates 40 KiB.
type inflater struct {
	source bufio.Reader
	zlib   io.ReadCloser
}

var inflaters = sync.Pool{New: func() any { return new(inflater) }}

func inflate(stream io.Reader, size int64) (content []byte, err error) {
	in := inflaters.Get().(*inflater)
	defer inflaters.Put(in)
	in.source.Reset(stream)
	if reusable, ok := in.zlib.(zlib.Resetter); ok {
		err = reusable.Reset(&in.source, nil)
	} else {
		in.zlib, err = zlib.NewReader(&in.source)
	}
	if err != nil {
		return nil, err
	}
	// The size is not trusted with an allocation: it may be the damaged part.
	return io.ReadAll(io.LimitReader(in.zlib, size))
}
