package pack

import (
	"bufio"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/object"
)

const (
	packMagic      = "PACK\x00\x00\x00\x02"
	packHeaderSize = int64(len(packMagic) + 4)
	maxWriteBuffer = 256 << 10
)

// Path names a pack and its companion files, without their extensions.
type Path string

// Pack is the file that holds the objects.
func (p Path) Pack() string { return string(p) + ".pack" }

// Index is the file whose presence makes the pack visible to git.
func (p Path) Index() string { return string(p) + ".idx" }

// Keep is the file whose presence makes git leave the pack alone.
func (p Path) Keep() string { return string(p) + ".keep" }

// Remove removes the pack in an order that git tolerates at any moment.
func (p Path) Remove() error { return disk.Remove(p.Index(), p.Pack(), p.Keep()) }

// Write creates a pack and its index, unsynced. It leaves out repeated
// objects, because git refuses a pack that holds one twice.
func Write(path Path, objects []Object) error {
	seen := make(map[object.ID]struct{}, len(objects))
	entries := make([]indexEntry, 0, len(objects))
	distinct := make([][]byte, 0, len(objects))
	offset := packHeaderSize
	for _, o := range objects {
		if seen[o.ID] = struct{}{}; len(seen) > len(distinct) {
			entries = append(entries, indexEntry{id: o.ID, crc: crc32.ChecksumIEEE(o.Entry), offset: offset})
			distinct = append(distinct, o.Entry)
			offset += int64(len(o.Entry))
		}
	}
	return write(path, entries, offset, func(w io.Writer) error {
		for _, entry := range distinct {
			if _, err := w.Write(entry); err != nil {
				return err
			}
		}
		return nil
	})
}

// WriteBlob streams exactly size bytes of r into a pack of one blob, unsynced.
func WriteBlob(path Path, r io.Reader, size int64) (object.ID, error) {
	entries := []indexEntry{{offset: packHeaderSize}}
	err := write(path, entries, size, func(w io.Writer) error {
		crc, id := crc32.NewIEEE(), object.NewHash(object.Blob, size)
		w = io.MultiWriter(w, crc)
		if _, err := w.Write(appendEntryHeader(nil, object.Blob, size)); err != nil {
			return err
		}
		stream, err := zlib.NewWriterLevel(w, zlib.NoCompression)
		if err != nil {
			return err
		}
		if err := copyOverlapped(stream, io.TeeReader(r, id), size); err != nil {
			return err
		}
		err = stream.Close()
		entries[0].id, entries[0].crc = object.ID(id.Sum(nil)), crc.Sum32()
		return err
	})
	return entries[0].id, err
}

// copyOverlapped is io.CopyN that reads one chunk while it writes the last, as both ends hash.
func copyOverlapped(w io.Writer, r io.Reader, size int64) error {
	chunks, feed := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, err := io.CopyBuffer(feed, io.LimitReader(r, size), make([]byte, maxWriteBuffer))
		feed.CloseWithError(err)
	}()
	n, err := io.CopyBuffer(w, chunks, make([]byte, maxWriteBuffer))
	chunks.Close()
	if <-done; err == nil && n < size {
		return io.ErrUnexpectedEOF
	}
	return err
}

// write frames what body writes. The entries must be complete when body returns.
func write(path Path, entries []indexEntry, sizeHint int64, body func(io.Writer) error) (err error) {
	file, err := os.OpenFile(path.Pack(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, disk.FileMode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	hash := sha1.New()
	w := bufio.NewWriterSize(io.MultiWriter(&disk.Eager{File: file}, hash), int(min(sizeHint, maxWriteBuffer)))
	if _, err := w.Write(binary.BigEndian.AppendUint32([]byte(packMagic), uint32(len(entries)))); err != nil {
		return err
	}
	if err := body(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	checksum := hash.Sum(nil)
	if _, err := file.Write(checksum); err != nil {
		return err
	}
	return os.WriteFile(path.Index(), encodeIndex(entries, checksum), disk.FileMode)
}
