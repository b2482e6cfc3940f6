package agent

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// Review is the section of a preset that starts its agent as a reviewer.
type Review struct {
	// Permissions tells the user what the reviewer may do without approval.
	Permissions string `json:"permissions"`
	// Args replaces Preset.Args.
	Args []string `json:"args"`
	// CheckoutFiles are merged over Preset.CheckoutFiles.
	CheckoutFiles map[string]string `json:"checkout_files,omitzero"`
	// Remove has the path.Match patterns of the file and directory names that are deleted from the checkout, at every
	// depth, before the agent starts. If it is nil, everything is deleted. The reviewer's MCP tools read the commit instead.
	Remove []string `json:"remove,omitzero"`
}

// ShouldRemove reports whether r.Remove matches the base name of a file or directory.
func (r *Review) ShouldRemove(name string) bool {
	return r.Remove == nil || slices.ContainsFunc(r.Remove, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // findFault has checked the syntax.
		return matched
	})
}

// findFault describes the first invalid value of r. It returns "" if there is none, or if r is nil.
func (r *Review) findFault() string {
	if r == nil {
		return ""
	}
	if r.Permissions == "" {
		return `"review.permissions" is missing or empty`
	}
	for _, pattern := range r.Remove {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.Contains(pattern, "/") {
			return fmt.Sprintf(`"review.remove" has %.80q, which must be a valid glob for a base name, with no '/'`, pattern)
		}
	}
	return ""
}

// CheckCanReview returns an InvalidInput error if p.Review is nil.
func (p *Preset) CheckCanReview() error {
	if p.Review == nil {
		return protocol.Invalid(`the agent %q cannot be a reviewer: its preset has no "review" section`, p.Name).
			WithNext("add one, as in the output of ace-mcp agents --preset claude, or use another agent")
	}
	return nil
}

// ReviewCommand returns the argv that starts the agent as a reviewer. Call CheckCanReview first.
func (p *Preset) ReviewCommand(aceMCP, model string) []string {
	return slices.Insert(p.Command(aceMCP, model), 2, "--review")
}
