package protocol

import (
	"io/fs"
	"slices"
	"strings"
)

// MaxTermsBytes bounds the encoded Terms.
const MaxTermsBytes = 1 << 20

// Terms are what a launcher sets for one attempt beyond its command. They are
// users' text, so they travel as a JSON part and are journaled as a payload.
type Terms struct {
	// Protect has globs, as in a .gitignore, for what a candidate must leave as the base has it.
	Protect []string `json:"protect,omitzero"`
	// Private has paths that were copied into the checkout, and that no commit may hold.
	Private []string `json:"private,omitzero"`
	// Checkout is what the host adds to each checkout.
	Checkout CheckoutSettings `json:"checkout,omitzero"`
	// Recipe is in the terms of attempts from before record version 2. It is read for a retry, and never written.
	Recipe Recipe `json:"recipe,omitzero"`
}

// Recipe is the part of a command line that says how to run an assignment.
type Recipe struct {
	// Dir is where the command was given.
	Dir    string   `json:"dir,omitzero"`
	Flags  []string `json:"flags,omitzero"`
	Worker []string `json:"worker,omitzero"`
}

// Encode returns the bytes of terms whose text is UTF-8.
func (t *Terms) Encode() []byte { return canonicalJSON(t) }

// Validate refuses a glob or a path that could never match, and so would guard nothing.
func (t *Terms) Validate() error {
	for _, glob := range t.Protect {
		if err := CheckProtectGlob(glob); err != nil {
			return err
		}
	}
	for _, path := range t.Private {
		if !isName(path) || !fs.ValidPath(path) || path == "." {
			return Invalid("%.200q cannot be kept out of the journal", path).WithNext("rename it, or take it out of .worktreeinclude")
		}
	}
	return nil
}

// Leftovers is the answer to a host that reports its command's end.
type Leftovers struct {
	// Save asks for a snapshot of whatever differs from Have, which the authority has already.
	Save bool   `json:"save"`
	Base Commit `json:"base_head,omitzero"`
	Have Commit `json:"have,omitzero"`
	// Submitted is set if the worker submitted a succeeded result and ended by itself. The digests of the attempt's
	// evidence and pieces then follow as a JSON part, since a copy of one of them is not worth a snapshot.
	Submitted bool `json:"submitted,omitzero"`
	// IsOnlyWork is set if the candidate changes nothing, so that a retry must start from the changed files.
	IsOnlyWork bool `json:"only_work,omitzero"`
}

// SnapshotRequest names unverified work. A bundle of it follows as a part.
type SnapshotRequest struct {
	Head Commit `json:"head"`
}

// Validate checks the commit id.
func (r SnapshotRequest) Validate() error { return r.Head.Check("head") }

// IsWithin reports whether path is one of roots, or lies below one.
func IsWithin(path string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		rest, found := strings.CutPrefix(path, root)
		return found && (rest == "" || rest[0] == '/')
	})
}
