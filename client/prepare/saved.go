package prepare

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/protocol"
)

// The files of a saved assignment.
const (
	DefinitionFile  = "definition.json"
	BundleFile      = "prepared.bundle"
	compilationFile = "compilation.json"
)

// Save writes p to a directory, which it creates. The definition goes last, as it pins the rest.
func (p *Prepared) Save(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	if p.Compilation != nil {
		if err := os.WriteFile(filepath.Join(dir, compilationFile), p.Compilation.Encode(), 0o666); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, BundleFile), p.Bundle, 0o666); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, DefinitionFile), p.Document, 0o666)
}

// LoadFiles reads a definition and its bundle. The authority checks that they fit.
func LoadFiles(definition, bundle string) (p *Prepared, err error) {
	p = new(Prepared)
	if p.Document, err = input.ReadHeld("definition", definition, protocol.MaxDefinitionBytes); err != nil {
		return nil, err
	}
	if p.Definition, err = protocol.ParseDefinition(p.Document); err != nil {
		return nil, input.NameFile(definition, err)
	}
	p.Bundle, err = input.ReadHeld("prepared bundle", bundle, protocol.MaxPreparedBundleBytes)
	return p, err
}

// Load reads what Save wrote.
func Load(dir string) (*Prepared, error) {
	p, err := LoadFiles(filepath.Join(dir, DefinitionFile), filepath.Join(dir, BundleFile))
	if err != nil || p.Definition.CompiledContext == nil {
		return p, err
	}
	saved, err := os.ReadFile(filepath.Join(dir, compilationFile))
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil // The pieces are whole without it; only an expansion needs it.
	}
	if err == nil {
		p.Compilation, err = DecodeCompilation(saved)
	}
	if err == nil && p.Compilation.Context != *p.Definition.CompiledContext {
		err = protocol.Invalid("%s in %s belongs to another definition", compilationFile, dir).WithNext("prepare the assignment again")
	}
	return p, err
}
