package store

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// Disk reads what sources point at, each file once.
type Disk struct {
	root      Root
	kinds     memo[string]
	contents  memo[canon.Digest]
	documents memo[*node]
}

type memo[T any] map[string]struct {
	value T
	err   error
}

func (m *memo[T]) get(key string, compute func() (T, error)) (T, error) {
	result, known := (*m)[key]
	if !known {
		if *m == nil {
			*m = memo[T]{}
		}
		result.value, result.err = compute()
		(*m)[key] = result
	}
	return result.value, result.err
}

// Reads counts the paths whose type was read, that were digested, and that were parsed.
func (d *Disk) Reads() (identities, digests, bodies int) {
	return len(d.kinds), len(d.contents), len(d.documents)
}

// Digest returns a local source's digest as the disk has it now.
func (d *Disk) Digest(source *contract.Source) (canon.Digest, error) {
	switch source.Kind {
	case contract.PathSource:
		kind, err := d.kind(source.Path)
		return canon.SumBytes([]byte(`{"kind":"` + kind + `"}`)), err
	case contract.PointerSource:
		value, err := d.value(source)
		return canon.SumBytes(value), err
	}
	return d.content(source.Path)
}

func (d *Disk) stat(path string) (location string, info fs.FileInfo, err error) {
	if location, err = d.root.Resolve(path); err == nil {
		info, err = os.Stat(location)
	}
	return location, info, err
}

func (d *Disk) kind(path string) (string, error) {
	return d.kinds.get(path, func() (string, error) {
		_, info, err := d.stat(path)
		if err == nil && info.IsDir() {
			return "directory", nil
		}
		return "file", err
	})
}

func (d *Disk) content(path string) (canon.Digest, error) {
	return d.contents.get(path, func() (canon.Digest, error) {
		location, info, err := d.stat(path)
		if err != nil {
			return "", err
		}
		if !info.IsDir() {
			return fileDigest(location)
		}
		entries, err := listTree(location, "", nil)
		return canon.Sum(entries), err
	})
}

func fileDigest(location string) (canon.Digest, error) {
	file, err := openRegular(location)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return canon.SumReader(file)
}

// Ignored reports whether a directory's digest passes over entries of that name.
func Ignored(name string) bool {
	return slices.Contains([]string{".git", Dir, "node_modules", "dist", "build", "coverage"}, name)
}

// listTree appends a [path, digest] pair for each file below top/dir.
func listTree(top, dir string, pairs [][2]string) ([][2]string, error) {
	entries, err := os.ReadDir(filepath.Join(top, dir))
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return canon.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case err != nil:
			return nil, err
		case Ignored(entry.Name()):
		case entry.Type() == fs.ModeSymlink:
			pairs = append(pairs, [2]string{name, "symlink"})
		case entry.IsDir():
			pairs, err = listTree(top, name, pairs)
		case entry.Type().IsRegular():
			var digest canon.Digest
			digest, err = fileDigest(filepath.Join(top, name))
			pairs = append(pairs, [2]string{name, string(digest)})
		}
	}
	return pairs, err
}

// Unreadable explains why a source has no digest.
func Unreadable(source *contract.Source, err error) *fault.Error {
	if coded, ok := errors.AsType[*fault.Error](err); ok {
		return coded
	}
	if Absent(err) {
		return missing(source.Path)
	}
	return fault.Invalid("source-unreadable", "cannot read %s: %v", source.Path, cause(err))
}
