package runspec

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/protocol"
)

// expandTaskDirectories replaces a directory with the task files in it, in the order of their names.
func (r *Resolver) expandTaskDirectories(names []string) (files []string, err error) {
	for _, name := range names {
		found := []string{name}
		if isDirectory(name) {
			if found, err = r.listTaskFiles(name); err != nil {
				return nil, err
			}
		}
		files = append(files, found...)
	}
	switch {
	case len(files) == 0:
		return nil, protocol.Invalid("there is no task file in %s", strings.Join(names, ", ")).
			WithNext("add a file for each task; a README, a subdirectory, a hidden file and an editor's backup do not count")
	case len(files) > protocol.MaxSubmissionTasks:
		return nil, protocol.Invalid("one command queues 1 to %d tasks, not %d", protocol.MaxSubmissionTasks, len(files)).WithNext("divide them among several commands")
	}
	return files, checkTaskNames(files)
}

// listTaskFiles returns the paths of the task files in directory, and warns about its subdirectories.
func (r *Resolver) listTaskFiles(directory string) (files []string, err error) {
	entries, err := os.ReadDir(directory)
	if err != nil {
		return nil, input.Unreadable("tasks in", directory, err)
	}
	var subdirectories []string
	for _, entry := range entries {
		switch path := filepath.Join(directory, entry.Name()); {
		case !isTaskFileName(entry.Name()):
		case isDirectory(path):
			subdirectories = append(subdirectories, path)
		default:
			files = append(files, path)
		}
	}
	if len(subdirectories) > 0 {
		r.report("warning: a subdirectory is queued only if it has its own --task; skipping %s", strings.Join(subdirectories, ", "))
	}
	return files, nil
}

// checkTaskNames refuses two files of one directory whose names differ only in their extensions.
func checkTaskNames(files []string) error {
	type key struct{ directory, taskName string }
	filesByKey := map[key]string{}
	for _, file := range files {
		fileKey := key{filepath.Dir(file), prepare.GetTaskName(file)}
		if other, isFound := filesByKey[fileKey]; isFound && filepath.Base(other) != filepath.Base(file) {
			return protocol.Invalid("%s and %s would both be the task %s", other, file, fileKey.taskName).WithNext("rename or remove one of the files")
		}
		filesByKey[fileKey] = file
	}
	return nil
}

// isTaskFileName is false for a README, and for the hidden, backup and autosave files that editors leave.
func isTaskFileName(name string) bool {
	stem, _, _ := strings.Cut(name, ".")
	isAutosave := strings.HasPrefix(name, "#") && strings.HasSuffix(name, "#")
	return stem != "" && !strings.EqualFold(stem, "readme") && !strings.HasSuffix(name, "~") && !isAutosave
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
