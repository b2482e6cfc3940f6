package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const contextPeer = "frontend-project-context@1.8.0"

// installContextPeer returns the peer's command line. It keeps the package in
// the user's cache, outside the checkout, and runs none of its install scripts.
func installContextPeer(ctx context.Context) ([]string, error) {
	node, err := exec.LookPath("node")
	if err != nil {
		return nil, fmt.Errorf("%w: node is not on PATH; install Node.js 18 or later, with npm", errNoPeer)
	}
	userCache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("find a place for %s: %w; set XDG_CACHE_HOME", contextPeer, err)
	}
	dir := filepath.Join(userCache, "ace-bench", contextPeer)
	script := filepath.Join(dir, "node_modules", ".bin", "project-context")
	if _, err := os.Stat(script); err == nil {
		return []string{node, script}, nil
	}
	if _, err := exec.LookPath("npm"); err != nil {
		return nil, fmt.Errorf("%w: npm is not on PATH; install it", errNoPeer)
	}
	install := exec.CommandContext(ctx, "npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", contextPeer)
	if out, err := install.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("npm install %s: %w; check that npm reaches its registry:\n%s", contextPeer, err, out)
	}
	return []string{node, script}, nil
}
