package isolation

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
	"github.com/ace-authority/ace/protocol"
)

// ListCheckoutRoots returns the directories that can hold attempts' directories, the preferred one first.
// That is in the account's state directory, which a reboot does not empty.
func ListCheckoutRoots(getenv func(name string) string) []string {
	return []string{
		filepath.Join(cmp.Or(getenv("XDG_STATE_HOME"), filepath.Join(getenv("HOME"), ".local", "state")), "ace", "checkouts"),
		filepath.Join(cmp.Or(getenv("TMPDIR"), "/tmp"), fmt.Sprintf("ace-%d", os.Geteuid())),
	}
}

// GetPolicyPath returns the file beside checkout whose presence says that a sandboxed command may have changed it.
func GetPolicyPath(checkout string) string { return checkout + ".policy" }

func savePolicy(checkout string, policy *sandbox.Policy) ([]byte, error) {
	document, err := protocol.EncodeDocument(policy)
	if err != nil {
		return nil, err
	}
	return document, os.WriteFile(GetPolicyPath(checkout), document, 0o600)
}

// LoadPolicy returns the policy that Build saved for checkout, or nil if its scope had no sandbox.
func LoadPolicy(checkout string) (*sandbox.Policy, error) {
	document, err := os.ReadFile(GetPolicyPath(checkout))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	policy := new(sandbox.Policy)
	return policy, cmp.Or(err, protocol.DecodeDocument("sandbox policy", document, policy))
}

// Prune removes what the sandbox of checkout has left, except its copies of the user's files and, if keepsTemporary
// is set, its temporary files. It reports whether anything is left. No process of the scope may run.
func Prune(checkout string, keepsTemporary bool) (hasCopies bool, err error) {
	policy, err := LoadPolicy(checkout)
	if err != nil || policy == nil {
		return false, err
	}
	if !keepsTemporary {
		err = removeTemporaryDirectory(policy)
	}
	// The attempt's directory may have been renamed.
	policy.Scratch = GetScratchDirectory(checkout)
	hasCopies, pruneErr := policy.Prune(keepsTemporary)
	return hasCopies, errors.Join(err, pruneErr)
}

// RemoveOutsideFiles removes what the sandbox of checkout keeps outside the directory that has checkout.
func RemoveOutsideFiles(checkout string) error {
	policy, err := LoadPolicy(checkout)
	if err != nil || policy == nil {
		return nil //nolint:nilerr // A damaged policy must not keep the directory from being removed.
	}
	return removeTemporaryDirectory(policy)
}

func removeTemporaryDirectory(policy *sandbox.Policy) error {
	for _, rule := range policy.Rules {
		if rule.Access == sandbox.Writable && rule.IsTemporary {
			return linuxsec.RemoveAll(rule.Path)
		}
	}
	return nil
}

// GetScratchDirectory returns the directory beside checkout that holds its sandbox's layers.
func GetScratchDirectory(checkout string) string { return checkout + ".sandbox" }

// CreateCheckoutRoot returns the first of ListCheckoutRoots that can be used. It never picks one in the user's working
// tree top, where a tool that looks upward would find their files.
func CreateCheckoutRoot(getenv func(name string) string, top string) (root string, err error) {
	for _, root = range ListCheckoutRoots(getenv) {
		if top != "" && sandbox.IsWithin(root, top) || !filepath.IsAbs(root) || strings.Contains(root, ":") {
			err = errors.New(root + " is in the working tree, is relative, or has a colon")
		} else if err = linuxsec.MakePrivateDir(root); err == nil {
			return root, nil
		}
	}
	return "", protocol.Errorf(protocol.PolicyUnmet, "there is no directory for checkouts: %v", err).WithNext("set XDG_STATE_HOME to a directory of yours")
}
