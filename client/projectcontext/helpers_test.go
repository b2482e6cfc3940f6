package projectcontext

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/compile"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// project is a scratch copy of a project, in which commands run.
type project struct {
	*testing.T
	dir string
}

func copyProject(t *testing.T, name string) project {
	t.Helper()
	p := project{t, t.TempDir()}
	if name != "" {
		p.must(os.CopyFS(p.dir, os.DirFS(filepath.Join(*casesDir, "projects", name))))
	}
	return p
}

func (p project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// write saves a file and returns its absolute path.
func (p project) write(name string, data []byte) string {
	p.Helper()
	path := filepath.Join(p.dir, name)
	p.must(os.MkdirAll(filepath.Dir(path), 0o777))
	p.must(os.WriteFile(path, data, 0o666))
	return path
}

func (p project) read(name string) []byte {
	p.Helper()
	data, err := os.ReadFile(filepath.Join(p.dir, name))
	p.must(err)
	return data
}

// files returns the content of every file, to show that nothing was written.
func (p project) files() map[string]string {
	files := map[string]string{}
	p.must(fs.WalkDir(os.DirFS(p.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = string(p.read(name))
		}
		return err
	}))
	return files
}

func (p project) load() *store.Store {
	p.Helper()
	root, err := store.OpenRoot(p.dir)
	p.must(err)
	s, err := store.Load(root)
	p.must(err)
	return s
}

// edit changes the store directly, as a merge might, with no preflight.
func (p project) edit(change func(*store.Store)) {
	p.Helper()
	s := p.load()
	change(s)
	p.write(store.ContractFile, canon.Pretty(s.Contract))
	p.write(store.SourcesFile, canon.Pretty(s.SourcesLock))
}

// result is what a command did.
type result struct {
	*testing.T
	exit           int
	stdout, stderr []byte
}

func (p project) run(args ...string) result {
	var stdout, stderr bytes.Buffer
	exit := Run(append(slices.Clone(args), "--project", p.dir), &stdout, &stderr)
	return result{p.T, exit, stdout.Bytes(), stderr.Bytes()}
}

// query runs context-query on a task that is given as flags.
func (p project) query(task, paths string, flags ...string) result {
	return p.run(slices.Concat([]string{"context-query", "--task", task, "--path"}, strings.Fields(paths), flags)...)
}

func (r result) exits(code int) result {
	r.Helper()
	if r.exit != code {
		r.Fatalf("exit %d, want %d\n%.2000s%s", r.exit, code, r.stdout, r.stderr)
	}
	return r
}

// fails checks that the command printed only an error with that code.
func (r result) fails(exit int, code string) {
	r.Helper()
	if r.exits(exit); len(r.stdout) > 0 || !bytes.Contains(r.stderr, []byte(code)) {
		r.Errorf("want only the error %s, got stdout %.200q, stderr %s", code, r.stdout, r.stderr)
	}
}

// bundle parses the output, which must also satisfy the published schema.
func (r result) bundle() *compile.Bundle {
	r.Helper()
	conforms(r.T, "adaptive-context-bundle", r.stdout)
	b, err := compile.ParseBundle("stdout", r.stdout)
	if err != nil {
		r.Fatal(err)
	}
	return b
}

// blockedBy checks that the delivery is withheld for exactly these codes.
func (r result) blockedBy(codes ...compile.Code) *compile.Bundle {
	r.Helper()
	b := r.exits(1).bundle()
	equal(r.T, "blocking codes", obstacles(b), canon.Set(codes))
	return b
}

func obstacles(b *compile.Bundle) []compile.Code {
	blocking := canon.Filter(b.Findings, func(f compile.Finding) bool { return f.Severity != compile.Attention })
	return canon.Set(canon.Map(blocking, func(f compile.Finding) compile.Code { return f.Code }))
}

// equal compares two values by their JSON.
func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if g, w := canon.Marshal(got), canon.Marshal(want); !bytes.Equal(g, w) {
		t.Errorf("%s:\n got %.1500s\nwant %.1500s", what, g, w)
	}
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %.500q", err, data)
	}
	return value
}

// resealed gives an edited bundle or review a valid self-digest.
func resealed(t *testing.T, document []byte) []byte {
	fields := decode[map[string]any](t, document)
	delete(fields, "bundleDigest")
	fields["bundleDigest"] = canon.Sum(fields)
	return canon.Pretty(fields)
}
