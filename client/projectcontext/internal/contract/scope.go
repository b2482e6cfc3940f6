package contract

import (
	"iter"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// Root is the path of the project itself.
const Root = "."

// CleanPath normalises a path within the project. A trailing slash is kept,
// because existing digests cover it.
func CleanPath(path string) (string, error) {
	slashed := strings.ReplaceAll(path, `\`, "/")
	segments := strings.Split(slashed, "/")
	drive := len(slashed) > 2 && slashed[1:3] == ":/"
	if segments[0] == "" || drive || strings.Contains(path, "\x00") || slices.Contains(segments, "..") {
		return "", fault.Invalid("invalid-path", "%.200q is not a path within the project; give it from the project's root, without ..", path)
	}
	segments = slices.DeleteFunc(segments, func(s string) bool { return s == "" || s == "." })
	switch {
	case len(segments) == 0:
		return Root, nil
	case strings.HasSuffix(slashed, "/"):
		segments = append(segments, "")
	}
	return strings.Join(segments, "/"), nil
}

// CleanPaths normalises each path in place.
func CleanPaths(paths []string) (err error) {
	for i := range paths {
		if paths[i], err = CleanPath(paths[i]); err != nil {
			return err
		}
	}
	return nil
}

// Within reports whether path is dir or lies below it.
func Within(path, dir string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return dir == Root || found && (rest == "" || rest[0] == '/')
}

// The kinds of scope.
const (
	ProjectScope = "project"
	PrefixScope  = "path-prefix"
	FileScope    = "file"
)

// Scope is the part of the project in which an item holds.
type Scope struct {
	Kind string `json:"kind" shape:"enum=project|path-prefix|file"`
	Path string `json:"path,omitzero" shape:"text"`
}

func (s Scope) String() string {
	if s.Kind == ProjectScope {
		return s.Kind
	}
	return s.Kind + ":" + s.Path
}

// Key is equal for scopes that mean the same.
func (s Scope) Key() Scope {
	if s.Kind == ProjectScope {
		s.Path = ""
	}
	return s
}

// Applies reports whether the scope covers a target path.
func (s Scope) Applies(target string) bool { return s.Contains(Scope{FileScope, target}) }

// Contains reports whether s covers all that inner does.
func (s Scope) Contains(inner Scope) bool {
	switch s.Kind {
	case ProjectScope:
		return true
	case PrefixScope:
		return inner.Kind != ProjectScope && Within(inner.Path, s.Path)
	}
	return s == inner
}

// Containers yields the key of every scope that contains s, widest first.
func (s Scope) Containers() iter.Seq[Scope] {
	return func(yield func(Scope) bool) {
		if !yield(Scope{Kind: ProjectScope}) || s.Kind == ProjectScope {
			return
		}
		for end := range len(s.Path) + 1 {
			if (end == len(s.Path) || s.Path[end] == '/') && !yield(Scope{PrefixScope, s.Path[:end]}) {
				return
			}
		}
		if s.Kind == FileScope {
			yield(s)
		}
	}
}

// Normalize checks the scope and cleans its path.
func (s *Scope) Normalize() error { return new(normalizer).scope(s) }
