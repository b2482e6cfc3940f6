package workspace

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// Kind says where git keeps an Item.
type Kind string

// The kinds. Each reads as a noun phrase before a path or an id.
const (
	// ChangedFile differs from its repository's HEAD, or was deleted.
	ChangedFile Kind = "uncommitted change to"
	// StagedFile is content that only the index has.
	StagedFile Kind = "staged version of"
	// IgnoredFile is hidden by an ignore rule that the checkout did not start with.
	IgnoredFile Kind = "newly ignored file"
	// HiddenFile is in the directory of a submodule that is not checked out, where git does not look.
	HiddenFile Kind = "file in an empty submodule"
	// SiblingFile is beside the checkout.
	SiblingFile Kind = "file beside the checkout"
	// NestedRepository is a repository that git does not ignore, or a submodule at another commit.
	NestedRepository Kind = "nested repository"
	// Commit is on a branch, in a stash or a reflog, or referenced by nothing.
	Commit Kind = "commit"
	// TaggedObject is an annotated tag, or a blob or tree that a ref names.
	TaggedObject Kind = "tag"
	// LFSObject is content that commits name only by a pointer.
	LFSObject Kind = "LFS object"
	// Unreadable is a path that could not be inspected, so it may hold anything.
	Unreadable Kind = "unreadable path"
	// ignoreRule is a rule that the set-up added. It occurs only in a baseline.
	ignoreRule Kind = "ignore rule"
	// generatedPath is a file that is no work whatever it holds. It occurs only in a baseline.
	generatedPath Kind = "generated path"
)

// The modes of tree entries.
const (
	regularMode    = "100644"
	executableMode = "100755"
	symlinkMode    = "120000"
	gitlinkMode    = "160000"
	// AbsentMode is the Mode of a file that was deleted.
	AbsentMode = "000000"
)

// Item is one unit of work in a checkout.
type Item struct {
	Kind Kind
	// Repository is the path from the checkout to the working tree or git directory that has the item, or ".".
	Repository string
	// Path is relative to Repository. For a TaggedObject it is the ref's name, and for a Commit it is empty.
	Path string
	// ID is a git object id. That of a file in the working tree is computed without filters.
	ID   string
	Mode string
	// SHA256 is the digest of a file in the working tree or of an LFS object.
	SHA256 protocol.Digest
	// Untracked is set for a ChangedFile that the index lacks.
	Untracked bool
	// IsTooLarge is set for a file that the authority would refuse. It is not hashed.
	IsTooLarge bool
	// Detail is the error that made a path unreadable.
	Detail string

	// gitDir holds the object that ID names, and filePath is the absolute path of a file.
	gitDir, filePath string
}

// IsOwnChange reports whether the item is a changed file of the checkout's own working tree.
func (i Item) IsOwnChange() bool { return i.Kind == ChangedFile && i.Repository == "." }

// String leaves out a commit's subject, which may hold a secret.
func (i Item) String() string {
	location := path.Join(i.Repository, i.Path)
	switch {
	case i.Kind == Commit && i.Repository == ".":
		return fmt.Sprintf("commit %.12s", i.ID)
	case i.Kind == Commit:
		return fmt.Sprintf("commit %.12s in %q", i.ID, location)
	case i.Kind == Unreadable:
		return fmt.Sprintf("%s %q: %.200s", i.Kind, location, i.Detail)
	}
	return fmt.Sprintf("%s %q", i.Kind, location)
}

// hashFile sets Mode, ID and SHA256 from the regular file or symbolic link at filePath.
func (i *Item) hashFile() error {
	content, info, err := openContent(i.filePath)
	if err != nil {
		return err
	}
	defer content.Close()
	switch i.Mode = regularMode; {
	case info.Mode()&fs.ModeSymlink != 0:
		i.Mode = symlinkMode
	case info.Mode()&0o100 != 0:
		i.Mode = executableMode
	}
	if i.IsTooLarge = info.Size() > protocol.MaxObjectBytes; i.IsTooLarge {
		i.ID = fmt.Sprint(info.Size(), info.ModTime().UnixNano()) // For the baseline.
		return nil
	}
	objectHash, contentHash := sha1.New(), sha256.New()
	fmt.Fprintf(objectHash, "blob %d\x00", info.Size())
	_, err = io.Copy(io.MultiWriter(objectHash, contentHash), content)
	i.ID, i.SHA256 = hex.EncodeToString(objectHash.Sum(nil)), protocol.Digest(contentHash.Sum(nil))
	return err
}

// openContent returns what git would store for filePath: a regular file's bytes, or a symbolic link's target.
func openContent(filePath string) (io.ReadCloser, fs.FileInfo, error) {
	info, err := os.Lstat(filePath)
	switch {
	case err != nil:
		return nil, nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(filePath)
		return io.NopCloser(strings.NewReader(target)), info, err
	case !info.Mode().IsRegular():
		return nil, nil, fmt.Errorf("its mode is %s, expected a regular file", info.Mode())
	}
	file, err := os.Open(filePath)
	return file, info, err
}

// OpenFile returns what git would store for filePath, before any filter.
func OpenFile(filePath string) (io.ReadCloser, error) {
	content, _, err := openContent(filePath)
	return content, err
}
