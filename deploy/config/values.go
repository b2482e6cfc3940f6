package config

import (
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/ace-authority/ace/protocol"
)

const (
	// maxID leaves out -1, which to the kernel means "do not change".
	maxID = math.MaxUint32 - 1
	// maxSocketPath is the size of sun_path, less its terminator.
	maxSocketPath = 107
	maxPath       = 4095

	maxInterpreterBytes = 32 << 20
	maxWrapperBytes     = 1 << 20
	maxManifestBytes    = 1 << 20
)

func (f *faults) equal(at string, got, want any) {
	if got != want {
		f.add(at, "must be %#v", want)
	}
}

func (f *faults) name(at, name string) {
	if protocol.CheckID("", name) != nil {
		f.add(at, "needs an id of 1 to 128 letters, digits, '_', '.' or '-' that starts with a letter or digit")
	}
}

func (f *faults) id(at string, id uint32) {
	if id == 0 || id > maxID {
		f.add(at, "must be an id from 1 to %d, never root's", uint32(maxID))
	}
}

func (f *faults) ids(at string, ids []uint32) {
	for i, id := range ids {
		f.id(element(at, i), id)
		if i > 0 && id != 0 && id <= ids[i-1] {
			f.add(at, "must be sorted, with no id twice")
		}
	}
}

// account checks the members prefix+"uid", prefix+"gid" and prefix+"groups".
func (f *faults) account(prefix string, account Account) {
	f.id(prefix+"uid", account.UID)
	f.id(prefix+"gid", account.GID)
	f.ids(prefix+"groups", account.Groups)
}

func (f *faults) path(at, path string) {
	if !filepath.IsAbs(path) || path == "/" || filepath.Clean(path) != path || len(path) > maxPath || strings.ContainsFunc(path, unicode.IsControl) {
		f.add(at, "must be a canonical absolute path below /, with no '.', '..', control character or extra '/'")
	}
}

func (f *faults) socket(at, path string) {
	f.path(at, path)
	if len(path) > maxSocketPath {
		f.add(at, "has %d bytes, and a socket's path can have at most %d", len(path), maxSocketPath)
	}
}

func (f *faults) file(at string, ref protocol.FileRef, maxBytes int64) {
	f.path(at+".path", ref.Path)
	if ref.Bytes < 1 || ref.Bytes > maxBytes {
		f.add(at+".bytes", "must be from 1 to %d", maxBytes)
	}
}

func (f *faults) entry(at string, entry protocol.Entry) {
	f.file(at+".interpreter", entry.Interpreter, maxInterpreterBytes)
	f.file(at+".wrapper", entry.Wrapper, maxWrapperBytes)
}

// unit refuses templates and escapes, so that a name means one unit with one file.
func (f *faults) unit(at, name, suffix string) {
	if stem, found := strings.CutSuffix(name, suffix); !found || protocol.CheckID("", stem) != nil {
		f.add(at, "must be an id followed by %s", suffix)
	}
}

func (f *faults) workspace(at, id string) {
	if number, _ := strconv.ParseUint(strings.TrimPrefix(id, "w"), 10, 64); number == 0 || id != "w"+strconv.FormatUint(number, 10) {
		f.add(at, "must be w and a number, such as w1")
	}
}

func (f *faults) environment(at string, env map[string]string) {
	for name, value := range env {
		f.check(member(at, name), CheckEnv(name, value))
	}
}

// Within reports whether the canonical path is dir or lies below it.
func Within(dir, path string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }
