package agent

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

const (
	// SystemDir has the administrator's presets. Only root may be able to write to it.
	SystemDir = "/etc/ace/agents"
	// MeasuredDir is where the registry's rows are, below a directory of presets.
	MeasuredDir = "measured"
)

//go:embed presets measured
var shipped embed.FS

// Catalog is the presets and the registry. What is read later takes the place of what was read earlier.
type Catalog struct {
	Presets map[string]*Preset
	Rows    []*Row
	// UserDir is empty if the user's own files were not read.
	UserDir string
}

// LoadShipped reads what is built into the program.
func LoadShipped() (*Catalog, error) {
	c := &Catalog{Presets: map[string]*Preset{}}
	return c, c.read("presets", MeasuredDir, shipped.ReadDir, shipped.ReadFile)
}

// LoadSystem adds what root has installed to LoadShipped.
func LoadSystem() (*Catalog, error) {
	c, err := LoadShipped()
	if err != nil {
		return nil, err
	}
	return c, c.read(SystemDir, filepath.Join(SystemDir, MeasuredDir), os.ReadDir, config.ReadProtected)
}

// Load adds the user's own files to LoadSystem.
func Load() (*Catalog, error) {
	c, err := LoadSystem()
	if err != nil {
		return nil, err
	}
	if dir, err := os.UserConfigDir(); err == nil {
		c.UserDir = filepath.Join(dir, "ace", "agents")
		return c, c.read(c.UserDir, filepath.Join(c.UserDir, MeasuredDir), os.ReadDir, os.ReadFile)
	}
	return c, nil
}

func (c *Catalog) read(presets, rows string, list func(string) ([]fs.DirEntry, error), read func(string) ([]byte, error)) error {
	each := func(dir string, add func(path string, data []byte) error) error {
		entries, err := list(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
			return !strings.EqualFold(filepath.Ext(entry.Name()), ".json") || strings.HasPrefix(entry.Name(), ".")
		})
		for i := 0; err == nil && i < len(entries); i++ {
			path := filepath.Join(dir, entries[i].Name())
			var data []byte
			if data, err = read(path); err == nil {
				err = add(path, data)
			}
		}
		return err
	}
	return errors.Join(each(presets, func(path string, data []byte) error {
		preset, err := ParsePreset("preset "+path, data)
		if err == nil {
			c.Presets[preset.Name] = preset
		}
		return err
	}), each(rows, func(path string, data []byte) error {
		row := new(Row)
		if err := protocol.DecodeJSON("measurement "+path, data, row); err != nil {
			return err
		}
		if err := row.Host.Validate(); err != nil {
			return &config.Error{Cause: fmt.Sprintf("%s cannot be used: %s", path, protocol.AsError(err, "").Message), Next: "delete it, and measure the host again"}
		}
		c.Rows = append(c.Rows, row)
		return nil
	}))
}
