package install

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/ace-authority/ace/deploy/internal/render"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

// before is what a plan is about to overwrite. A file with no mode did not exist.
type before []render.File

func (p *Plan) remember() (files before, err error) {
	for _, change := range p.Files {
		file := render.File{Path: change.Path}
		switch info, err := os.Stat(change.Path); {
		case err == nil:
			if file.Content, err = os.ReadFile(change.Path); err != nil {
				return nil, err
			}
			file.Mode, file.GID = info.Mode().Perm(), info.Sys().(*syscall.Stat_t).Gid
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// undo puts the earlier deployment back in service. New accounts stay, and so do their ids in the saved input.
func (p *Plan) undo(ctx context.Context, files before) error {
	for _, name := range p.Projects {
		l := spec.Layout{Name: name}
		// These fail only for units that were never loaded.
		_ = systemctl(ctx, append([]string{"stop"}, l.AuthorityUnits()...)...)
		if !slices.Contains(p.Installed(), name) {
			_ = systemctl(ctx, "disable", l.SocketUnit())
		}
	}
	var err error
	for _, file := range slices.Backward(files) {
		if file.Path == spec.InputPath {
			file, err = p.inputWithNewIDs(file)
		}
		if file.Mode != 0 {
			err = errors.Join(err, writeFile(file))
		} else if removeErr := os.Remove(file.Path); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	if err := errors.Join(err, systemctl(ctx, "daemon-reload"), p.last.save()); err != nil {
		return err
	}
	for _, name := range p.Installed() {
		l := spec.Layout{Name: name}
		resetStartLimits(ctx, l)
		// The socket starts the runner and the members' socket, if the earlier deployment has them.
		err = errors.Join(err, systemctl(ctx, "restart", l.RuntimeUnit()), systemctl(ctx, "start", l.SocketUnit(), l.DaemonUnit()))
	}
	return err
}

func (p *Plan) inputWithNewIDs(old render.File) (render.File, error) {
	input := spec.New()
	if old.Mode != 0 {
		var err error
		if input, err = spec.Parse(old.Content); err != nil {
			return old, err
		}
	}
	input.IDs = p.ids
	text, err := render.JSON(input)
	return render.File{Path: old.Path, Mode: 0o644, Content: text}, err
}
