package confine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/linuxsec/sandbox"
)

// addSocketRules returns the rules of policy, and one that hides each bound Unix socket on a read-only path.
// A read-only mount does not stop connect, whereas an overlay does.
func addSocketRules(policy *sandbox.Policy) ([]sandbox.Rule, error) {
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, fmt.Errorf("list the machine's sockets: %w", err)
	}
	isExposed := func(path string) bool {
		rule := policy.FindRule(path)
		return rule == nil || rule.IsOptional || rule.Access == sandbox.ReadOnly && rule.Source == ""
	}
	rules, isSeen := slices.Clone(policy.Rules), map[string]bool{}
	for line := range strings.Lines(string(table)) {
		// The last column is the path, which may have spaces. That of an abstract socket starts with @.
		columns, rest, found := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		path := "/" + rest
		if !found || strings.Contains(columns, "@") || isSeen[path] {
			continue
		}
		isSeen[path] = true
		if path, err := filepath.EvalSymlinks(path); err == nil && isExposed(path) {
			rules = append(rules, sandbox.Rule{Path: path, Access: sandbox.Hidden})
		}
	}
	slices.SortStableFunc(rules, func(a, b sandbox.Rule) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(rules, func(a, b sandbox.Rule) bool { return a.Path == b.Path }), nil
}
