// Package sandbox describes what a confined process may see and change, and reads what it changed.
// Package confine enforces a Policy.
package sandbox

import (
	"path/filepath"
	"slices"
	"strings"
)

// Access is what a Rule makes of a path and of all below it that has no rule of its own. A path with no rule is read-only.
type Access string

// The kinds of access.
const (
	// ReadOnly and Writable show Rule.Source at the path. Landlock cannot move a path, and grants access to the source.
	ReadOnly Access = "read-only"
	Writable Access = "writable"
	// CopyOnWrite sends changes to a layer in Policy.Scratch. With Landlock the layer is a tree of links, at Policy.Locate(path).
	CopyOnWrite Access = "copy-on-write"
	// Hidden paths cannot be read.
	Hidden Access = "hidden"
	// Replaced files have Rule.Content.
	Replaced Access = "replaced"
	// Empty directories are writable, and in memory. They need namespaces.
	Empty Access = "empty"
)

// Rule sets the access to one path, which is absolute and has no symbolic link in it.
type Rule struct {
	Path   string `json:"path"`
	Access Access `json:"access"`
	// Source defaults to Path.
	Source  string `json:"source,omitzero"`
	Content []byte `json:"content,omitzero"`
	// IsTemporary marks a CopyOnWrite directory whose new entries are no changes.
	IsTemporary bool `json:"temporary,omitzero"`
	// IsCache marks a Writable directory that the user did not name. Landlock keeps the user's sockets in it unreachable.
	IsCache bool `json:"cache,omitzero"`
	// Layer names the layer of a CopyOnWrite directory. Normalize fills in those that are empty.
	Layer string `json:"layer,omitzero"`
	// IsSplit is set by Normalize on a CopyOnWrite directory that has a mount below it, on which the kernel refuses an
	// overlay. Each of its subdirectories then has a rule of its own, with IsOptional set: it is read-only if it cannot have one,
	// and empty if it cannot be mounted at all.
	IsSplit    bool `json:"split,omitzero"`
	IsOptional bool `json:"optional,omitzero"`
}

// GetSource returns Source, or else Path.
func (r Rule) GetSource() string {
	if r.Source == "" {
		return r.Path
	}
	return r.Source
}

// Policy is one sandbox.
type Policy struct {
	// UsesLandlock selects Landlock in place of namespaces.
	UsesLandlock bool   `json:"landlock,omitzero"`
	Rules        []Rule `json:"rules"`
	// Scratch is a directory that the sandbox creates for its layers. Rules must hide it.
	Scratch string `json:"scratch"`
	// Directory is where the confined process starts.
	Directory string `json:"directory"`
	// IsListed says whether ListChanges reports the changes at and below a path. The longest match applies, and the default is true.
	IsListed map[string]bool `json:"listed,omitzero"`
	// FreshDirectories and Copies are for Landlock's layers. A fresh directory has only the entries that Copies names.
	// A file in Copies is a writable copy, where others are links.
	FreshDirectories []string `json:"fresh_directories,omitzero"`
	Copies           []string `json:"copies,omitzero"`
	// SharesNetwork leaves the process on the machine's network. Landlock always does.
	SharesNetwork bool `json:"shares_network,omitzero"`
	// Listen has the TCP addresses on the sandbox's loopback, and Export its directories, of which the parent gets descriptors.
	Listen []string `json:"listen,omitzero"`
	Export []string `json:"export,omitzero"`
}

// IsWithin reports whether the clean absolute path is directory, or lies below it.
func IsWithin(path, directory string) bool {
	rest, found := strings.CutPrefix(path, directory)
	return found && (rest == "" || rest[0] == '/' || directory == "/")
}

// IsBelow is IsWithin, but false for directory itself.
func IsBelow(path, directory string) bool { return path != directory && IsWithin(path, directory) }

// FindRule returns the rule with the longest path that contains path, or nil. Of two for one path, it returns the later.
func (p *Policy) FindRule(path string) (found *Rule) {
	for i := range p.Rules {
		if rule := &p.Rules[i]; IsWithin(path, rule.Path) && (found == nil || len(rule.Path) >= len(found.Path)) {
			found = rule
		}
	}
	return found
}

// HasRuleBelow reports whether a rule below directory has one of the given kinds of access or, without any, whether there is a rule.
func (p *Policy) HasRuleBelow(directory string, kinds ...Access) bool {
	return slices.ContainsFunc(p.Rules, func(rule Rule) bool {
		return IsBelow(rule.Path, directory) && (kinds == nil || slices.Contains(kinds, rule.Access))
	})
}

// GetLayersDirectory returns the directory that has each layer.
func (p *Policy) GetLayersDirectory() string { return filepath.Join(p.Scratch, "files") }

// GetLayerPath returns the directory that receives the changes to rule.Path.
func (p *Policy) GetLayerPath(rule *Rule) string {
	return filepath.Join(p.GetLayersDirectory(), rule.Layer)
}

// Locate returns the path by which a confined process reaches its own version of path.
func (p *Policy) Locate(path string) string {
	if rule := p.FindRule(path); p.UsesLandlock && rule != nil && rule.Access == CopyOnWrite {
		return filepath.Join(p.GetLayerPath(rule), strings.TrimPrefix(path, rule.Path))
	}
	return path
}
