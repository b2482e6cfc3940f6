// Package subprocess runs git, and starts the programs that outlive their parent. Each gets an explicit environment.
package subprocess

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Getenv returns the value that a child with the environment env sees for name, or "". As in exec.Cmd, the last entry
// takes precedence, and a nil env is this process's environment.
func Getenv(env []string, name string) string {
	if env == nil {
		return os.Getenv(name)
	}
	for _, entry := range slices.Backward(env) {
		if value, isMatch := strings.CutPrefix(entry, name+"="); isMatch {
			return value
		}
	}
	return ""
}

// LookPath returns the absolute path of the executable file name in the PATH of env, or an error that matches
// exec.ErrNotFound. It skips relative PATH entries, which depend on the current directory.
func LookPath(env []string, name string) (string, error) {
	for _, directory := range filepath.SplitList(Getenv(env, "PATH")) {
		if !filepath.IsAbs(directory) {
			continue
		}
		if path, err := exec.LookPath(directory + "/" + name); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}
