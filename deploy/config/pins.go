package config

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/ace-authority/ace/protocol"
)

// VerifyFiles checks that every file that the cell pins has its pinned content, and that only root can change it.
func (c *Cell) VerifyFiles() error { return system.verifyFiles(c) }

func (t tree) verifyFiles(c *Cell) error {
	var f faults
	verified := map[protocol.FileRef]bool{}
	pins := slices.Concat([]protocol.FileRef{c.Bootstrap, c.Host, c.Entry.Interpreter, c.Entry.Wrapper}, c.Files, c.Slice.files(), c.Service.files())
	if proxy := c.Proxy; proxy != nil {
		pins = slices.Concat(pins, []protocol.FileRef{proxy.Program}, proxy.Socket.files(), proxy.Service.files())
	}
	for _, pin := range pins {
		if verified[pin] {
			continue
		}
		verified[pin] = true
		actual, err := t.pin(pin.Path)
		if err == nil && actual != pin {
			err = errors.New("has changed since it was pinned")
		}
		f.check(pin.Path, err)
	}
	return f.err("the files of "+c.Service.Name+" are not as installed", Reinstall)
}

// Pin returns the size and digest of a file that only root can change.
func Pin(path string) (protocol.FileRef, error) { return system.pin(path) }

// version changes whenever a file's content does, because no call sets a ctime.
type version struct {
	device, inode uint64
	size          int64
	changed       syscall.Timespec
}

func versionOf(info fs.FileInfo) version {
	stat := info.Sys().(*syscall.Stat_t)
	return version{stat.Dev, stat.Ino, stat.Size, stat.Ctim}
}

// settled is longer than a tick of any file system's clock. A younger file could change again and keep its ctime.
const settled = 2 * time.Second

// digests maps a version to its digest, so that a launch does not hash the same programs again.
var digests sync.Map

func (t tree) pin(path string) (protocol.FileRef, error) {
	location, info, err := t.locate(path)
	if err != nil {
		return protocol.FileRef{}, err
	}
	current := versionOf(info)
	if digest, known := digests.Load(current); known {
		return protocol.FileRef{Path: path, Bytes: current.size, SHA256: digest.(protocol.Digest)}, nil
	}
	isSettled := time.Since(time.Unix(current.changed.Unix())) > settled
	file, err := os.Open(location)
	if err != nil {
		return protocol.FileRef{}, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	ref := protocol.FileRef{Path: path, Bytes: size, SHA256: protocol.Digest(hash.Sum(nil))}
	if err == nil && isSettled {
		digests.Store(current, ref.SHA256)
	}
	return ref, err
}
