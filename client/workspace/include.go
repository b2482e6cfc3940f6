package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/internal/secrets"
	"github.com/ace-authority/ace/protocol"
)

// includeFile lists, as a .gitignore would, the ignored files that a checkout needs.
const includeFile = ".worktreeinclude"

// includedFiles are copied from the user's working tree and never journaled.
type includedFiles struct {
	files []string
	// roots are the ignored files and directories that hold them.
	roots []string
	// omitted has absolute paths that are not copied.
	omitted []string
}

// FindIncluded finds the files that are both listed in .worktreeinclude and ignored, for Populate and FindSecrets.
// It returns the ignored files and directories that hold them.
func (s *Source) FindIncluded(ctx context.Context) (roots []string, err error) {
	if s.Top == "" {
		return nil, nil
	}
	text, err := os.ReadFile(filepath.Join(s.Top, includeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, input.Unreadable("list", includeFile, err)
	}
	// git does the matching, and would find nothing in a file that it cannot read as lines.
	if _, err := input.Lines(includeFile, string(text)); err != nil {
		return nil, err
	}
	repo := s.repo.In(s.Top)
	listed, err := repo.Names(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+includeFile)
	if err != nil {
		return nil, err
	}
	// Unlike ls-files, this names a directory only if a pattern ignores the directory itself.
	status, err := repo.Names(ctx, "status", "--porcelain", "-z", "--ignored=matching", "--no-renames", "--ignore-submodules=all", "--untracked-files=normal")
	if err != nil {
		return nil, err
	}
	ignored := map[string]bool{}
	for _, entry := range status {
		if path, isIgnored := strings.CutPrefix(entry, "!! "); isIgnored {
			ignored[strings.TrimSuffix(path, "/")] = true
		}
	}
	var files []string
	for _, file := range listed {
		file = strings.TrimSuffix(file, "/")
		if root := findRoot(ignored, file); root != "" {
			files, roots = append(files, file), append(roots, root)
		}
	}
	s.included = includedFiles{files: files, roots: slices.Compact(slices.Sorted(slices.Values(roots)))}
	return s.included.roots, nil
}

// IsIncluded reports whether .worktreeinclude lists the untracked file at path. repo is at the top of a working tree.
func IsIncluded(ctx context.Context, repo git.Git, path string) bool {
	listed, _ := repo.Names(ctx, "--literal-pathspecs", "ls-files", "-z", "--others", "--ignored", "--exclude-from="+includeFile, "--", path)
	return len(listed) > 0
}

// OmitIncluded follows FindIncluded. It keeps the files at and below paths, which are absolute, out of the checkouts.
func (s *Source) OmitIncluded(paths []string) { s.included.omitted = paths }

// findRoot returns the nearest of roots that is name or a directory above it, or "".
func findRoot(roots map[string]bool, name string) string {
	for ; name != "."; name = filepath.Dir(name) {
		if roots[name] {
			return name
		}
	}
	return ""
}

// These bound the files that are searched for secrets: one with the name of a credential file, and any other.
const (
	maxSecretFileBytes   = 16 << 20
	maxSettingsFileBytes = 256 << 10
)

// dependencyDirectories hold other projects' code, whose sample keys are not the user's secrets.
var dependencyDirectories = []string{"node_modules", "site-packages", "vendor", "Pods", ".git"}

// maxSettingsDirectoryFiles is the size up to which an included directory is taken for settings, and searched whole.
const maxSettingsDirectoryFiles = 200

// settingsExtensions are those of the files in a larger included directory that are searched.
var settingsExtensions = []string{"", ".txt", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties", ".xml"}

// FindSecrets returns the secrets in the user's environment and in the included files.
func (s *Source) FindSecrets() ([]protocol.Secret, error) {
	found := secrets.FindInEnvironment(s.repo.Environ())
	roots, cacheDirectories, fileCounts := toSet(s.included.roots), map[string]bool{}, map[string]int{}
	for _, name := range s.included.files {
		fileCounts[findRoot(roots, name)]++
	}
	for _, name := range s.included.files {
		if slices.ContainsFunc(strings.Split(name, "/"), func(element string) bool { return slices.Contains(dependencyDirectories, element) }) {
			continue
		}
		maxBytes, directory := int64(maxSettingsFileBytes), filepath.Dir(name)
		if _, isKnown := cacheDirectories[directory]; !isKnown {
			cacheDirectories[directory] = isInCache(s.Top, directory)
		}
		switch {
		case cacheDirectories[directory] && !roots[name]:
			continue
		case secrets.IsSecretPath(name):
			maxBytes = maxSecretFileBytes
		case fileCounts[findRoot(roots, name)] > maxSettingsDirectoryFiles && !slices.Contains(settingsExtensions, filepath.Ext(name)):
			continue
		}
		// This follows a symbolic link, as the worker would.
		filePath := filepath.Join(s.Top, name)
		if info, err := os.Stat(filePath); err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
			continue
		}
		content, err := os.ReadFile(filePath)
		if err != nil {
			return nil, protocol.Invalid("cannot read %s: %v", name, input.Cause(err)).WithNext("take it out of %s", includeFile)
		}
		found = append(found, secrets.FindInFile(name, content)...)
	}
	if size := len(protocol.EncodeSecrets(found)); size > protocol.MaxSecretBytes {
		return nil, protocol.Invalid("the secrets in the environment and the included files take %d bytes, over the limit of %d", size, protocol.MaxSecretBytes).
			WithNext("take the largest credential files out of %s", includeFile)
	}
	return found, nil
}

// copyIncluded copies the files, and has the checkout ignore them whatever its .gitignore comes to say.
// They are copies and not links, so that nothing the worker does to them reaches the user's.
func (s *Source) copyIncluded(checkout string) error {
	if len(s.included.files) == 0 {
		return nil
	}
	var rules []byte
	for _, root := range s.included.roots {
		rules = append(rules, FormatIgnoreRule(root)...)
	}
	if err := AddIgnoreRules(checkout, rules); err != nil {
		return err
	}
	// A candidate may have put a link where one of these goes.
	root, err := os.OpenRoot(checkout)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range s.included.files {
		// A nested repository is listed as one entry, so each is walked.
		err := filepath.WalkDir(filepath.Join(s.Top, name), func(from string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			to, _ := filepath.Rel(s.Top, from)
			// A link that is ignored by itself, such as .env, leads to a file that the checkout lacks or must not change.
			if entry.Type()&fs.ModeSymlink != 0 && slices.Contains(s.included.roots, to) {
				if target, err := filepath.EvalSymlinks(from); err == nil && !isDirectory(target) {
					from = target
				}
			}
			if protocol.IsWithin(from, s.included.omitted) {
				return nil
			}
			return copyEntry(root, to, from)
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return protocol.Invalid("cannot copy %s into the checkout: %v", name, err).WithNext("take it out of %s", includeFile)
		}
	}
	return nil
}

// includesRepository reports whether one of the included entries is a nested repository.
func (s *Source) includesRepository() bool {
	return slices.ContainsFunc(s.included.files, func(name string) bool { return exists(filepath.Join(s.Top, name, ".git")) })
}
