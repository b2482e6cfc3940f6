package subprocess

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// GitFormatEnvironment has the variables that give a new repository SHA-1 ids and file refs, whatever git's defaults are.
var GitFormatEnvironment = []string{"GIT_DEFAULT_HASH=sha1", "GIT_DEFAULT_REF_FORMAT=files"}

// Repository runs git with no configuration but the repository's own, and inherits only PATH from this process.
type Repository struct {
	GitDir string
	// WorkTree, if set, is also git's current directory.
	WorkTree string
	// Settings are NAME=VALUE overrides of git's configuration.
	Settings []string
	// Env has additional environment variables.
	Env []string
}

// With returns r with the additional environment variables env.
func (r Repository) With(env ...string) Repository {
	r.Env = slices.Concat(r.Env, env)
	return r
}

// NewRunner returns the Git that runs commands in r.
func (r Repository) NewRunner() Git {
	// Automatic maintenance would continue in the background after the command.
	runner := Git{Dir: r.WorkTree, Options: []string{"-c", "gc.auto=0", "-c", "maintenance.auto=false"}}
	for _, setting := range r.Settings {
		runner.Options = append(runner.Options, "-c", setting)
	}
	runner.Env = slices.Concat([]string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_DIR=" + r.GitDir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1", "GIT_TERMINAL_PROMPT=0", "GIT_NO_LAZY_FETCH=1",
	}, GitFormatEnvironment, r.Env)
	if r.WorkTree != "" {
		runner.Env = append(runner.Env, "GIT_WORK_TREE="+r.WorkTree)
	}
	return runner
}

// Run returns git's standard output, also after a failure. stdin may be nil.
func (r Repository) Run(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	var output bytes.Buffer
	err := r.Pipe(ctx, stdin, &output, args...)
	return output.Bytes(), err
}

// Pipe is Run for large output, which it writes to stdout.
func (r Repository) Pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	return r.NewRunner().Run(ctx, stdin, stdout, args...)
}

// FindFilters maps each of paths that has one of filters as its filter attribute, in any of commits, to that filter.
// attributes has further rules. scratchDir receives temporary files.
func (r Repository) FindFilters(ctx context.Context, scratchDir string, paths, filters []string, attributes []byte, commits ...string) (map[string]string, error) {
	if len(paths) == 0 || len(filters) == 0 {
		return nil, nil
	}
	directory, err := os.MkdirTemp(scratchDir, "ace-attributes-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	attributesFile := filepath.Join(directory, "attributes")
	if err := os.WriteFile(attributesFile, attributes, 0o600); err != nil {
		return nil, err
	}
	r = r.With("GIT_INDEX_FILE="+filepath.Join(directory, "index"), "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.attributesFile", "GIT_CONFIG_VALUE_0="+attributesFile)
	found := map[string]string{}
	for _, commit := range commits {
		if _, err := r.Run(ctx, nil, "read-tree", commit); err != nil {
			return nil, err
		}
		output, err := r.Run(ctx, strings.NewReader(strings.Join(paths, "\x00")+"\x00"), "check-attr", "--cached", "--stdin", "-z", "filter")
		if err != nil {
			return nil, err
		}
		for fields := range slices.Chunk(strings.Split(string(output), "\x00"), 3) { // PATH ATTRIBUTE VALUE
			if len(fields) == 3 && slices.Contains(filters, fields[2]) {
				found[fields[0]] = fields[2]
			}
		}
	}
	return found, nil
}
