package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/object"
	"github.com/ace-authority/ace/journal/internal/pack"
)

// unfinishedHead is the first file of a new repository, and becomes HEAD last.
// Until then git sees no repository, and we see one that never held an entry.
// Unlike renaming a directory, this works in a mount point or a read-only parent.
const unfinishedHead = "HEAD.ace-creating"

// GitConfig is a journal's config file. It keeps an administrator's git from making deltas of
// large payloads, which could not be streamed, and from copying the payload root out of its pack.
const GitConfig = `[core]
	repositoryformatversion = 0
	bare = true
	bigFileThreshold = 1m
[gc]
	auto = 0
[repack]
	writeBitmaps = false
`

// createIfAbsent makes a journal in a directory that is empty or holds an unfinished one.
func (r repository) createIfAbsent(mode string) error {
	listing, err := os.ReadDir(string(r))
	if err != nil {
		return err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(listing, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	switch {
	case has("HEAD"):
		return nil
	case has(unfinishedHead):
		for _, name := range []string{"ace", "objects", "refs"} {
			if err := os.RemoveAll(r.path(name)); err != nil {
				return err
			}
		}
	case len(listing) > 1, len(listing) == 1 && !has("lost+found"):
		return fmt.Errorf("%w: the directory is neither empty nor a git repository; check the path", ErrIncompatible)
	}
	return r.create(format{Format: formatName, Version: formatVersion, Mode: mode, Created: time.Now().Unix(), Nonce: disk.UniqueName()})
}

func (r repository) create(f format) error {
	formatFile, err := json.Marshal(f)
	if err != nil {
		return err
	}
	history, payloadRoot := rootObjects(append(formatFile, '\n'), f.Created), pack.Encode(object.Tree, nil)
	at := refValues{Execution: history[0].ID, Payloads: payloadRoot.ID}

	var files newFiles
	// HEAD stays at the root commit: git fsck complains of an unborn branch
	// and of a HEAD that names anything but a branch.
	files.write(r.path(unfinishedHead), at.Execution.String()+"\n")
	// Power loss must not leave the rest without it.
	if err := files.sync(string(r)); err != nil {
		return err
	}
	files = newFiles{}
	files.write(r.path("config"), GitConfig)
	files.mkdir(r.path("objects"), r.packDir(), r.path("refs"), r.refsDir())
	files.write(r.executionRef().Path(), at.Execution.String()+"\n")
	files.write(r.payloadsRef().Path(), at.Payloads.String()+"\n")
	files.pack(r.pack("pack-"+disk.UniqueName()), history...)
	files.pack(r.rootPack(at.Payloads), payloadRoot)
	files.write(r.rootPack(at.Payloads).Keep(), "")
	files.privateDir(r, newCheckpoint(0, at))
	if err := files.sync(string(r), filepath.Dir(string(r))); err != nil {
		return err
	}
	if err := os.Link(r.path(unfinishedHead), r.path("HEAD")); err != nil {
		return err
	}
	if err := disk.Sync(string(r)); err != nil {
		return err
	}
	return os.Remove(r.path(unfinishedHead))
}

// adopt gives a mirror of a journal the private files that a writer needs.
func (r repository) adopt(c checkpoint) error {
	scratch := repository(r.path("ace-adopting"))
	files := newFiles{err: os.RemoveAll(string(scratch))}
	files.mkdir(string(scratch))
	files.privateDir(scratch, c)
	if err := files.sync(); err != nil {
		return err
	}
	if err := os.Rename(scratch.privateDir(), r.privateDir()); err != nil {
		return err
	}
	return errors.Join(os.Remove(string(scratch)), disk.Sync(string(r)))
}

// newFiles creates files until the first error, and syncs them together.
type newFiles struct {
	paths []string
	err   error
}

func (n *newFiles) write(path, content string) {
	if n.err == nil {
		n.paths, n.err = append(n.paths, path), os.WriteFile(path, []byte(content), disk.FileMode)
	}
}

func (n *newFiles) mkdir(paths ...string) {
	for _, path := range paths {
		if n.err == nil {
			n.paths, n.err = append(n.paths, path), os.Mkdir(path, disk.DirMode)
		}
	}
}

func (n *newFiles) pack(path pack.Path, objects ...pack.Object) {
	if n.err == nil {
		n.paths, n.err = append(n.paths, path.Pack(), path.Index()), pack.Write(path, objects)
	}
}

func (n *newFiles) privateDir(r repository, c checkpoint) {
	n.mkdir(r.privateDir(), r.stagingDir())
	n.write(r.checkpoint(), string(c.encode()))
	for _, segment := range r.segments() {
		n.write(segment, "")
	}
}

func (n *newFiles) sync(more ...string) error {
	if n.err != nil {
		return n.err
	}
	return disk.Sync(append(n.paths, more...)...)
}
