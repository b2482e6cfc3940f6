package wiring

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ace-authority/ace/client/agent"
)

// removeMatchingFiles deletes every entry below checkout that review.Remove matches, except the repository in .git.
// It follows no symbolic link below checkout.
func removeMatchingFiles(checkout string, review *agent.Review) error {
	checkout, err := filepath.EvalSymlinks(checkout)
	if err != nil {
		return err
	}
	// An fs.FS would refuse the names that are not UTF-8, which git allows.
	return filepath.WalkDir(checkout, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == checkout {
			return err
		}
		if path != filepath.Join(checkout, ".git") {
			if !review.ShouldRemove(entry.Name()) {
				return nil
			}
			err = os.RemoveAll(path)
		}
		if err == nil && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	})
}
