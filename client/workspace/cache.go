package workspace

import (
	"path/filepath"
	"slices"
)

var (
	// cacheNames are directories that tools fill.
	cacheNames = []string{"node_modules", "__pycache__", ".gradle", ".terraform", ".tox", ".nox", ".hypothesis", "htmlcov", ".next", ".turbo"}
	// virtualEnvEntries are what Python puts beside a pyvenv.cfg. That directory may hold sources too.
	virtualEnvEntries = []string{"pyvenv.cfg", ".gitignore", ".lock", "bin", "etc", "include", "lib", "lib64", "man", "share"}
)

// isCacheRoot reports whether a tool, and not a person, made filePath and all below it.
func isCacheRoot(filePath string) bool {
	name := filepath.Base(filePath)
	return slices.Contains(cacheNames, name) || exists(filepath.Join(filePath, "CACHEDIR.TAG")) ||
		slices.Contains(virtualEnvEntries, name) && exists(filepath.Join(filepath.Dir(filePath), "pyvenv.cfg"))
}

// isInCache reports whether relativePath, below root, is or lies in a cache.
func isInCache(root, relativePath string) bool {
	for ; relativePath != "."; relativePath = filepath.Dir(relativePath) {
		if isCacheRoot(filepath.Join(root, relativePath)) {
			return true
		}
	}
	return false
}
