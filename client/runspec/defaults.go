package runspec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/internal/repopath"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

// defaultsFile has a project's usual flags. It is read from the base commit, so that all checkouts agree on it.
const defaultsFile = ".ace-run"

var errNoValue = errors.New("has no value")

// readDefaults returns the options in the defaultsFile of base.
func (r *Resolver) readDefaults(ctx context.Context, base protocol.Commit) (layer, error) {
	top := r.getLocation(ctx).Top
	// Only an empty listing shows that there is no such file. cat-file fails for other causes too.
	entry, err := git.Git{}.Text(ctx, "ls-tree", "--full-tree", string(base), "--", defaultsFile)
	var text string
	switch {
	case err != nil:
	case entry == "":
		if _, err := os.Lstat(filepath.Join(top, defaultsFile)); err == nil {
			r.report("%s is not in the base commit, so its flags are not used; commit it", defaultsFile)
		}
		return layer{}, nil
	case !strings.HasPrefix(entry, "100"):
		return layer{}, protocol.Invalid("%s is not a regular file in the base commit", defaultsFile).WithNext("replace it with a file of flags, and commit that")
	default:
		text, err = git.Git{}.Text(ctx, "cat-file", "blob", string(base)+":"+defaultsFile)
	}
	if ctx.Err() != nil {
		return layer{}, ctx.Err()
	}
	if err != nil {
		return layer{}, failure.Errorf("cannot read %s from base commit %s: %v", defaultsFile, base.Short(), err).
			WithNext("check the repository with git fsck, or in a partial clone check that its remote is reachable")
	}
	r.report("using the flags in %s", defaultsFile)
	return parseDefaults(text, top)
}

// parseDefaults parses one flag on each line, then "--" and one argument of the worker on each line.
func parseDefaults(text, top string) (defaults layer, err error) {
	lines, err := input.Lines(defaultsFile, text)
	if err != nil {
		return defaults, err
	}
	isInWorker := false
	for index, line := range lines {
		from := origin{sourceDefaults, defaultsFile, index + 1}
		line = strings.TrimSpace(line)
		name, value := line, ""
		if i := strings.IndexAny(line, "= \t"); i >= 0 {
			name, value = line[:i], strings.TrimSpace(line[i+1:])
		}
		flag, isFlag := strings.CutPrefix(name, "--")
		switch option, isKnown := findOption(flag, sourceDefaults); {
		case line == "" || line[0] == '#':
		case isInWorker:
			err = defaults.worker.parse(unquoteValue(line, stripArgumentComment), from)
		case name == "--":
			if isInWorker = true; value != "" && value[0] != '#' {
				err = defaults.worker.parse(unquoteValue(value, stripArgumentComment), from)
			}
		case isFlag && isKnown && option.traits&shellCommand != 0:
			err = defaults.parseFileValue(option, unquoteValue(value, keepComment), from, top)
		case isFlag && isKnown:
			if value = unquoteValue(value, stripFlagComment); flag == "split" && value == "" {
				value = "true"
			}
			err = defaults.parseFileValue(option, value, from, top)
		default:
			return defaults, protocol.Invalid("%s is %.80q", from, line).
				WithNext("write one of --%s and its value on each line, and commit that", strings.Join(listOptionNames(sourceDefaults), ", --"))
		}
		if err != nil {
			return defaults, protocol.Invalid("%s: %s %v", from, name, err).WithNext("correct the line, and commit that")
		}
	}
	defaults.anchorWorker(top)
	return defaults, nil
}

// parseFileValue sets a value that a file gives, in a form that does not depend on the current directory.
func (l *layer) parseFileValue(option option, value string, from origin, top string) error {
	switch {
	case value == "" && (option.name == "workdir" || option.traits&(additive|pathValue) != 0):
		return errNoValue
	case option.traits&pathValue != 0:
		value = filepath.Join(top, value)
	case option.traits&globValue != 0 && repopath.HasDirectory(value) && value[0] != '!' && value[0] != '~':
		value = path.Join("/", value)
	}
	return option.getField(l).parse(value, from)
}

// anchorWorker makes the worker's program absolute if it is a relative path, which starts at directory.
func (l *layer) anchorWorker(directory string) {
	if len(l.worker.items) == 0 {
		return
	}
	if program := &l.worker.items[0].value; strings.Contains(*program, "/") && !filepath.IsAbs(*program) && directory != "" {
		*program = filepath.Join(directory, *program)
	}
}

// describeInstalled describes each option of l that protected mode takes from its installation.
func (l *layer) describeInstalled() (descriptions []string) {
	for _, option := range options {
		if option.traits&installed == 0 || option.sources&sourceDefaults == 0 || !option.getField(l).getOrigin().isSet() {
			continue
		}
		switch field := option.getField(l).(type) {
		case *scalar[string]:
			descriptions = append(descriptions, fmt.Sprintf("--%s %q", option.name, field.value))
		case *list:
			for _, item := range field.items {
				descriptions = append(descriptions, fmt.Sprintf("--%s %q", option.name, item.value))
			}
		}
	}
	if l.worker.isSet() {
		descriptions = append(descriptions, "the worker")
	}
	return descriptions
}

var (
	quotedValue     = lazy.Regexp(`^(?:'([^']*)'|"([^"]*)")(?:\s+#.*)?$`)
	trailingComment = lazy.Regexp(`(?:^|\s+)#.*`)
	wordWithComment = lazy.Regexp(`^(\S+)\s+#(?:\s.*)?$`)
)

// unquoteValue removes the quotes around a whole value and any comment after them, or else applies stripComment.
func unquoteValue(text string, stripComment func(string) string) string {
	if match := quotedValue().FindStringSubmatch(text); match != nil {
		return match[1] + match[2]
	}
	return stripComment(text)
}

// keepComment is for a shell command, in which only the shell can tell where a comment starts.
func keepComment(text string) string { return text }

func stripFlagComment(text string) string { return trailingComment().ReplaceAllString(text, "") }

// stripArgumentComment strips a comment only after a single word, because an argument may be a script or a prompt with a #.
func stripArgumentComment(text string) string { return wordWithComment().ReplaceAllString(text, "$1") }
