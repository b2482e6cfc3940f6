package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/protocol"
)

// Source is the user's repository, from which checkouts get what their commit does not hold.
type Source struct {
	// Top is the working tree, or "" in a bare repository. GitDir is the git common directory.
	Top, GitDir string
	// Identity is the user's, which a fresh checkout would not know.
	Identity Identity

	// repo has the user's directory and environment.
	repo                git.Git
	exclude, attributes []byte
	filters             []filter
	included            includedFiles
	// alternateGitDirs has the git directories of the submodules that get an alias.
	alternateGitDirs []string
}

// ErrNoRepository matches the error of OpenSource in a directory that is in no repository.
var ErrNoRepository = errors.New("the directory is in no repository")

// noRepositoryError adds that match to git's refusal, and leaves its text alone.
type noRepositoryError struct{ error }

func (e noRepositoryError) Unwrap() []error { return []error{e.error, ErrNoRepository} }

// OpenSource reads the settings of the repository that contains repo.Dir. It and the methods of Source use repo.Env.
func OpenSource(ctx context.Context, repo git.Git) (s *Source, err error) {
	s = &Source{Top: repo.Top(ctx), repo: repo}
	if s.GitDir, err = repo.CommonDir(ctx); errors.Is(err, protocol.InvalidInput) {
		return nil, noRepositoryError{err}
	} else if err != nil {
		return nil, err
	}
	entries, err := repo.Names(ctx, "config", "-z", "--list")
	if err != nil {
		return nil, err
	}
	config := map[string]string{}
	for _, entry := range entries {
		key, value, hasValue := strings.Cut(entry, "\n")
		if config[key] = value; !hasValue {
			config[key] = "true"
		}
	}
	s.Identity = Identity{
		Name:  cmp.Or(strings.ToValidUTF8(config["user.name"], "?"), "ACE worker"),
		Email: cmp.Or(strings.ToValidUTF8(config["user.email"], "?"), "worker@ace.invalid"),
	}
	// In each pair the second file takes precedence.
	if s.exclude, err = concatenateFiles(s.locateGlobalFile(ctx, config, "core.excludesfile", "ignore"), filepath.Join(s.GitDir, "info", "exclude")); err != nil {
		return nil, err
	}
	attributes, err := concatenateFiles(s.locateGlobalFile(ctx, config, "core.attributesfile", "attributes"), filepath.Join(s.GitDir, "info", "attributes"))
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(attributes) {
		if bytes.Contains(line, []byte("filter")) || bytes.HasPrefix(line, []byte("[attr]")) {
			s.attributes = append(s.attributes, line...)
		}
	}
	var committedAttributes []byte
	if s.Top != "" {
		committedAttributes, _ = os.ReadFile(filepath.Join(s.Top, ".gitattributes"))
	}
	s.filters = listRequiredFilters(config, string(s.attributes)+string(committedAttributes))
	return s, nil
}

// locateGlobalFile returns the file that the setting key names, or else git's default for it, or "".
func (s *Source) locateGlobalFile(ctx context.Context, config map[string]string, key, defaultName string) string {
	directory := cmp.Or(s.Top, s.GitDir)
	if _, isSet := config[key]; !isSet {
		configHome := cmp.Or(s.repo.Getenv("XDG_CONFIG_HOME"), filepath.Join("/", s.repo.Getenv("HOME"), ".config"))
		return resolvePath(directory, filepath.Join(configHome, "git", defaultName))
	}
	expanded, _ := s.repo.Text(ctx, "config", "--type=path", "--get", key)
	if expanded == "" {
		return ""
	}
	return resolvePath(directory, expanded)
}

// concatenateFiles joins the lines of the files that exist, less their comments.
func concatenateFiles(filePaths ...string) (text []byte, err error) {
	for _, filePath := range filePaths {
		content, err := os.ReadFile(filePath)
		// git, too, goes on without a file that it cannot reach.
		if err != nil && !exists(filePath) || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, input.Unreadable("git settings in", filePath, err)
		}
		for line := range bytes.Lines(bytes.TrimPrefix(content, []byte("\ufeff"))) {
			if line[0] != '#' {
				text = append(append(text, bytes.TrimRight(line, "\r\n")...), '\n')
			}
		}
	}
	return text, nil
}

// GetSettings returns what a host needs for a checkout of the given mode, less the tags.
func (s *Source) GetSettings(mode protocol.Mode) protocol.CheckoutSettings {
	settings := protocol.CheckoutSettings{Exclude: s.exclude, Attributes: s.attributes}
	for _, filter := range s.filters {
		// A slot runs only installed programs.
		if mode == protocol.Protected || !filter.isCleanOnly() {
			settings.UnavailableFilters = append(settings.UnavailableFilters, strings.ToValidUTF8(filter.name, "?"))
		}
	}
	return settings
}

// ListTags returns the tags of repo in the history of base: the newest maxCount of them, or all if that is 0.
func ListTags(ctx context.Context, repo git.Git, base protocol.Commit, maxCount int) (tags protocol.Tags, err error) {
	lines, err := repo.Lines(ctx, nil, "for-each-ref", "--merged", string(base), "--sort=-creatordate", "--count="+strconv.Itoa(maxCount),
		"--format=%(objecttype) %(objectname) %(refname)", "refs/tags/")
	if err != nil {
		// The repository may have pruned the base of an attempt that is retried.
		if _, lookupErr := repo.Commit(ctx, string(base)); errors.Is(lookupErr, protocol.InvalidInput) {
			return tags, nil
		}
		return tags, err
	}
	var annotated strings.Builder
	for _, line := range lines {
		objectType, ref, _ := strings.Cut(line, " ")
		if tags.Refs = append(tags.Refs, ref+"\n"...); objectType == "tag" {
			id, _, _ := strings.Cut(ref, " ")
			annotated.WriteString(id + "\n")
		}
	}
	if annotated.Len() == 0 {
		return tags, nil
	}
	var pack bytes.Buffer
	err = repo.Run(ctx, strings.NewReader(annotated.String()), &pack, "pack-objects", "--window=0", "--quiet", "--stdout")
	tags.Pack = pack.Bytes()
	return tags, err
}
