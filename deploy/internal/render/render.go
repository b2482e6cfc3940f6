// Package render turns the saved input into the files of an installation. It
// reads and writes nothing, so the same input always gives the same bytes.
package render

import (
	"bytes"
	"embed"
	"io/fs"
	"path/filepath"
	"text/template"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/protocol"
)

// SystemPath is the PATH of every unit.
const SystemPath = "/usr/local/bin:/usr/bin:/bin"

// Notice is the comment at the top of each rendered unit and script.
const Notice = "Rendered by ace-deploy. Change it with ace-deploy init, not here."

// Host is what rendering must know about the machine.
type Host struct {
	// The product's commands, and the interpreter that /bin/sh leads to.
	Daemon, Runner, Slot, Assign, Deploy, Shell protocol.FileRef
	// MCP, Proxy and Executor are pinned only if a project needs them.
	MCP, Proxy, Executor protocol.FileRef
	// TopLinks maps those of /bin, /lib and the like that are symlinks to their targets. TopDirs are the others.
	TopLinks map[string]string
	TopDirs  []string
	// DropIns are by unit name, in the order in which systemd applies them.
	DropIns map[string][]protocol.FileRef
	// Resolvers maps a network namespace's path to its own resolv.conf, if it has one.
	Resolvers map[string]string
}

// File is one file to install. Root owns it.
type File struct {
	Path string
	Mode fs.FileMode
	// GID is the file's group. If it is zero, any group will do.
	GID     uint32
	Content []byte
}

// Installation is everything that is rendered.
type Installation struct {
	// Configuration is the file at config.InstalledPath.
	Configuration File
	// Shared are the other files that belong to no project.
	Shared   []File
	Projects map[string][]File
}

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"baselineUnit":     func() string { return spec.BaselineUnit },
	"systemPath":       func() string { return SystemPath },
	"home":             func() string { return spec.Home },
	"proxyAddress":     func() string { return spec.ProxyAddress },
	"fresh":            func() []string { return fresh },
	"notice":           func() string { return Notice },
	"memberSocketName": func() string { return config.MemberSocketName },
	"memberSocketPath": config.MemberSocketPath,
	"dir":              filepath.Dir,
	"shellWord":        config.ShellWords,
}).ParseFS(templateFiles, "templates/*"))

// All renders a valid input whose ids have been allocated.
func All(input *spec.Input, host Host) (*Installation, error) {
	deployment := &config.Deployment{
		Schema: config.Schema, Authorities: map[string]config.Authority{}, Projects: map[string]config.Project{}, Mappings: map[string]config.Mapping{},
	}
	var out output
	installation := &Installation{Projects: map[string][]File{}}
	for _, layout := range input.Layouts() {
		newProject(layout, host).render(&out, deployment)
		installation.Projects[layout.Name] = out.take()
	}
	out.document(spec.InputPath, input)
	out.template(unitPath(spec.BaselineUnit), "baseline.service", host)
	out.template("/etc/sysctl.d/90-ace.conf", "sysctl.conf", nil)
	installation.Shared = out.take()
	out.document(config.InstalledPath, deployment)
	installation.Configuration = out.take()[0]
	if out.err != nil {
		return nil, out.err
	}
	// What the daemon would refuse is never installed.
	_, err := config.Parse(installation.Configuration.Content)
	return installation, err
}

func unitPath(name string) string { return filepath.Join(spec.UnitDir, name) }

// output collects files, and keeps the first error.
type output struct {
	files []File
	err   error
}

func (o *output) add(path string, content []byte, err error) protocol.FileRef {
	if o.err == nil {
		o.err = err
	}
	o.files = append(o.files, File{Path: path, Mode: 0o644, Content: content})
	return protocol.NewFileRef(path, content)
}

func (o *output) template(path, name string, data any) protocol.FileRef {
	var text bytes.Buffer
	err := templates.ExecuteTemplate(&text, name+".tmpl", data)
	return o.add(path, text.Bytes(), err)
}

func (o *output) document(path string, value any) protocol.FileRef {
	text, err := JSON(value)
	return o.add(path, text, err)
}

func (o *output) take() (files []File) {
	files, o.files = o.files, nil
	return files
}

// JSON encodes a document for people to read, the same way each time.
func JSON(value any) ([]byte, error) {
	text, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(text, '\n'), err
}
