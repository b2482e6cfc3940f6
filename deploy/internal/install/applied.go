package install

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/render"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/protocol"
)

const appliedPath = spec.ConfigDir + "/deploy-applied.json"

// applied is written after everything else. The files alone cannot show that a
// run was interrupted before its reload, nor which files an earlier run made.
type applied struct {
	Configuration protocol.Digest           `json:"configuration"`
	Projects      map[string]appliedProject `json:"projects"`
	// Interrupted is set while a later run is changing files.
	Interrupted bool `json:"interrupted,omitzero"`
}

func (a applied) save() error {
	text, err := render.JSON(a)
	if err != nil {
		return err
	}
	return writeFile(render.File{Path: appliedPath, Mode: 0o644, Content: text})
}

type appliedProject struct {
	// Digest covers everything that the project's daemon and runner must be restarted for.
	Digest protocol.Digest `json:"digest"`
	Files  []string        `json:"files"`
	Units  []string        `json:"units"`
}

func loadApplied() (applied, error) {
	var last applied
	data, err := config.ReadProtected(appliedPath)
	if err == nil {
		err = protocol.DecodeJSON("file", data, &last)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return last, &config.Error{Cause: fmt.Sprintf("%s cannot be used: %v", appliedPath, err), Next: "remove it, and run sudo ace-deploy init --apply"}
	}
	return last, nil
}

func summarize(l spec.Layout, host render.Host, files []render.File) (appliedProject, error) {
	project := appliedProject{Units: l.CellUnits()}
	if !l.HasAgent() {
		project.Files = []string{l.Worker.Path}
	}
	if l.HasNotify {
		project.Files = append(project.Files, config.NotifyPath(l.Name))
	}
	pins := slices.Concat([]protocol.FileRef{host.Daemon, host.Runner}, host.DropIns[l.DaemonUnit()], host.DropIns[l.RunnerUnit()])
	for _, file := range files {
		project.Files = append(project.Files, file.Path)
		pins = append(pins, protocol.NewFileRef(file.Path, file.Content))
	}
	text, err := render.JSON([]any{l.Project, pins})
	project.Digest = protocol.Sum(text)
	return project, err
}
