package hosts

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/integration/hosts/internal/play"
)

// installation returns the directory that has, or will have, the real hosts in its bin.
func installation() (string, error) {
	for _, program := range []string{"node", "npm"} {
		if _, err := exec.LookPath(program); err != nil {
			return "", fmt.Errorf("%s is not on the PATH; install Node.js 20 or later, with npm", program)
		}
	}
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "ace-test-hosts", fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, play.Hosts)))), err
}

// install fills dir, which appears by a rename and so is complete if it exists.
func install(dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "installing-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	cmd := exec.Command("npm", "install", "--prefix", scratch, "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund")
	for _, host := range play.Hosts {
		cmd.Args = append(cmd.Args, host.Package+"@"+host.Version)
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	if err := errors.Join(os.Chmod(scratch, 0o755), os.Mkdir(filepath.Join(scratch, "bin"), 0o755)); err != nil {
		return err
	}
	for _, host := range play.Hosts {
		found, _ := filepath.Glob(filepath.Join(scratch, "node_modules", host.Program))
		if len(found) == 0 {
			return fmt.Errorf("npm installed no %s; check that it does not omit optional packages", host.Program)
		}
		if err := os.Symlink(".."+strings.TrimPrefix(found[0], scratch), filepath.Join(scratch, "bin", host.Agent)); err != nil {
			return err
		}
	}
	if err := os.Rename(scratch, dir); !errors.Is(err, os.ErrExist) { // Another run may have been first.
		return err
	}
	return nil
}
