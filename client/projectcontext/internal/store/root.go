// Package store reads and writes a project's .project-context directory, and
// compares it with the files that it describes.
package store

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// MaxDocumentBytes bounds every file that is read whole.
const MaxDocumentBytes = 128 << 20

// Root is a project's directory, with its symlinks resolved.
type Root string

// OpenRoot finds the project directory dir.
func OpenRoot(dir string) (Root, error) {
	path, err := filepath.Abs(dir)
	if err == nil {
		// The final dot makes a regular file fail here.
		path, err = filepath.EvalSymlinks(path + "/.")
	}
	if err != nil {
		return "", fault.Invalid("project-not-found", "cannot open the project %s: %v; give its directory with --project", dir, cause(err))
	}
	return Root(path), nil
}

// cause drops the absolute path from a file error.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Absent reports whether err means that a path does not exist.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Resolve returns the real location of an existing path of the project.
func (r Root) Resolve(path string) (string, error) {
	clean, err := contract.CleanPath(path)
	if err != nil {
		return "", err
	}
	location, err := filepath.EvalSymlinks(filepath.Join(string(r), clean))
	if err != nil {
		return "", err
	}
	if inside, err := filepath.Rel(string(r), location); err != nil || !filepath.IsLocal(inside) {
		return "", fault.Invalid("path-outside-project", "%s leads out of the project through a symlink; keep the file inside", path)
	}
	return location, nil
}

// Read returns a whole file of the project that the user named.
func (r Root) Read(path string) ([]byte, error) {
	data, err := r.read(path)
	if Absent(err) {
		return nil, missing(path)
	}
	return data, readFailure(path, err)
}

func (r Root) read(path string) ([]byte, error) {
	location, err := r.Resolve(path)
	if err != nil {
		return nil, err
	}
	file, err := openRegular(location)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readBounded(file)
}

// ReadAnywhere returns a whole file that need not belong to the project. The
// name "-" is standard input.
func ReadAnywhere(name string) ([]byte, error) {
	file := os.Stdin
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return nil, readFailure(name, err)
		}
		defer file.Close()
	}
	data, err := readBounded(file)
	return data, readFailure(name, err)
}

func missing(path string) *fault.Error {
	return fault.Invalid("source-missing", "%s does not exist; paths start at the project's root", path)
}

func readFailure(name string, err error) error {
	if _, coded := errors.AsType[*fault.Error](err); coded || err == nil {
		return err
	}
	return fault.Invalid("file-read-failed", "cannot read %s: %v", name, cause(err))
}

// openRegular refuses pipes and devices, which could block for ever.
func openRegular(location string) (*os.File, error) {
	file, err := os.OpenFile(location, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, errors.New("it is not a regular file")
	}
	return file, nil
}

var errTooLarge = errors.New("it is larger than the limit of 128 MiB")

func readBounded(file *os.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxDocumentBytes {
		return nil, errTooLarge
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(file, MaxDocumentBytes+1)); err != nil {
		return nil, err
	}
	if data.Len() > MaxDocumentBytes {
		return nil, errTooLarge
	}
	return data.Bytes(), nil
}
