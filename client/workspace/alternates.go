package workspace

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

func joinAlternatesPath(gitDir string) string {
	return filepath.Join(gitDir, "objects", "info", "alternates")
}

// readAlternate returns the object directory from which gitDir borrows, or "".
func readAlternate(gitDir string) string {
	text, _ := os.ReadFile(joinAlternatesPath(gitDir))
	line, _, _ := strings.Cut(string(text), "\n")
	if unquoted, err := strconv.Unquote(line); err == nil {
		line = unquoted
	}
	if line == "" {
		return ""
	}
	return resolvePath(filepath.Join(gitDir, "objects"), line)
}

// writeAlternate makes gitDir borrow from objectDirectory alone.
func writeAlternate(gitDir, objectDirectory string) error {
	// Only git itself reads a quoted path. git-lfs and the libraries do not.
	if strings.Contains(objectDirectory, "\n") {
		objectDirectory = protocol.QuoteGitValue(objectDirectory)
	}
	return os.WriteFile(joinAlternatesPath(gitDir), []byte(objectDirectory+"\n"), 0o666)
}
