// Package input reads the files that users name.
package input

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/ace-authority/ace/protocol"
)

// Locate returns the absolute path that the kernel would open for name, with
// every link but a last one resolved. filepath.Abs would take .. back through a
// link in $PWD, to another file.
func Locate(name string) (string, error) {
	if !filepath.IsAbs(name) {
		here, err := syscall.Getwd()
		if err != nil {
			return "", err
		}
		name = here + "/" + name
	}
	dir, last := filepath.Split(strings.TrimRight(name, "/"))
	dir, err := filepath.EvalSymlinks("/" + dir)
	return filepath.Join(dir, last), err
}

// Head returns at most limit+1 bytes of a file, a pipe, or standard input for
// "-". So a caller can tell that it is too long without reading it all.
func Head(name string, limit int64) ([]byte, error) {
	file := os.Stdin
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	return readHead(file, limit)
}

func readHead(file *os.File, limit int64) ([]byte, error) {
	var data bytes.Buffer
	if info, err := file.Stat(); err == nil {
		data.Grow(int(min(info.Size(), limit)) + bytes.MinRead)
	}
	_, err := data.ReadFrom(io.LimitReader(file, limit+1))
	return data.Bytes(), err
}

// Read returns the whole of a file that has at most limit bytes. what names it in an error.
func Read(what, name string, limit int64) ([]byte, error) {
	data, err := Head(name, limit)
	return bounded(what, name, limit, data, err)
}

func bounded(what, name string, limit int64, data []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, Unreadable(what, name, err)
	}
	if int64(len(data)) > limit {
		return nil, protocol.Invalid("the %s %s is larger than the %d bytes that there is room for", what, name, limit).WithNext("send less")
	}
	return data, nil
}

// Lines splits a file of settings, which may have a byte-order mark and CRLF line ends.
// It refuses the forms in which all of its lines would be lost without a word.
func Lines(name, text string) ([]string, error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, protocol.Invalid("%s is not UTF-8", name).WithNext("save it as UTF-8, and commit that")
	}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	if strings.ContainsRune(strings.TrimRight(text, "\r\n"), '\r') {
		return nil, protocol.Invalid("%s has lines that end in a lone carriage return", name).WithNext("save it with LF or CRLF line ends, and commit that")
	}
	return strings.Split(text, "\n"), nil
}

// Unreadable is the refusal of a file that could not be read.
func Unreadable(what, name string, err error) error {
	return protocol.Invalid("cannot read the %s %s: %v", what, name, Cause(err)).WithNext("check the path")
}

// NameFile prefixes the message of err, which may be nil, with the name of the file whose content it refuses.
func NameFile(name string, err error) error {
	if err == nil {
		return nil
	}
	refusal := *protocol.AsError(err, protocol.InvalidInput)
	refusal.Message = name + ": " + refusal.Message
	refusal.Next = cmp.Or(refusal.Next, "correct the file")
	return &refusal
}

// Cause strips the operation and the path from a file error.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// ReadHeld is Read for a regular file only, and not through a final link.
func ReadHeld(what, name string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return nil, protocol.Invalid("the %s %s is a symbolic link", what, name).WithNext("name the file itself")
	}
	if err != nil {
		return nil, Unreadable(what, name, err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, protocol.Invalid("the %s %s is not a regular file", what, name).WithNext("name one that is")
	}
	data, err := readHead(file, limit)
	return bounded(what, name, limit, data, err)
}
