package compile

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// coverage is the policy that says where everything notable must be a source.
type coverage struct {
	Roots         []string `json:"roots" shape:"text,min=1"`
	ExcludedPaths []string `json:"excludedPaths" shape:"text"`
}

func (r *Result) auditRegistration() error {
	const name = "registration-coverage"
	policy, err := readPolicy[coverage](r.store, "project."+name, name+"-profile")
	if r.registration = "not-declared"; policy == nil {
		return err
	}
	if err := cmp.Or(contract.CleanPaths(policy.Roots), contract.CleanPaths(policy.ExcludedPaths)); err != nil {
		return fault.Recode(name+"-profile-invalid", err)
	}
	notable, err := discover(r.store)
	if err != nil {
		return fault.Invalid("file-read-failed", "cannot list the project to check its registration coverage: %v", err)
	}
	registered := map[string]bool{}
	for _, source := range r.store.Contract.Sources {
		registered[source.Path] = registered[source.Path] || source.Status != contract.Deprecated
	}
	r.registration = "closed-for-declared-scope"
	for _, found := range canon.Set(notable, r.query.Task.ChangedPaths) {
		holds := func(dir string) bool { return contract.Within(found, dir) }
		if !registered[found] && slices.ContainsFunc(policy.Roots, holds) && !slices.ContainsFunc(policy.ExcludedPaths, holds) {
			r.registration = "review-required"
			r.block(name+"-review-required", "%s is not a source; register it, or exclude it in the coverage policy", found).Path = found
		}
	}
	return nil
}

// configFiles are patterns for the top-level files that shape a project.
var configFiles = []string{
	"package.json", "tsconfig.json", ".eslintrc*", ".prettierrc*",
	"eslint.config.*", "vite.config.*", "vitest.config.*", "jest.config.*", "playwright.config.*",
}

// discover lists top-level directories, configuration files and agents' instructions.
func discover(s *store.Store) ([]string, error) {
	generated := map[string]bool{}
	for _, projection := range s.ProjectionsLock.Projections {
		generated[projection.Path] = projection.Target != "ai-entry"
	}
	var notable []string
	err := fs.WalkDir(os.DirFS(string(s.Root)), ".", func(at string, entry fs.DirEntry, err error) error {
		if err != nil || at == "." {
			return err
		}
		name, topLevel := entry.Name(), !strings.Contains(at, "/")
		if entry.IsDir() && store.Ignored(name) {
			return fs.SkipDir
		}
		config := topLevel && slices.ContainsFunc(configFiles, func(pattern string) bool {
			matched, _ := path.Match(pattern, name)
			return matched
		})
		instructions := name == "AGENTS.md" || name == "CLAUDE.md" || contract.Within(at, ".ruler") && path.Ext(name) == ".md"
		if entry.IsDir() && topLevel && name[0] != '.' || entry.Type().IsRegular() && (config || instructions) && !generated[at] {
			notable = append(notable, at)
		}
		return nil
	})
	return notable, err
}
