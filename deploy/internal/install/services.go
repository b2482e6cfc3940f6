package install

import (
	"fmt"
	"os"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

// checkServices checks the files of the host that a project's policy names.
func checkServices(l spec.Layout, check func(flag string, err error)) {
	if !l.HasServices() {
		return
	}
	for _, path := range l.Services.Credentials {
		check("services", checkCredential(l, path))
	}
	for _, operation := range l.Services.Operations {
		check("services", checkProgram(operation.Argv[0]))
		check("services", checkProgram(operation.Inspect[0]))
	}
	for _, dir := range l.Services.Writable {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			check("services", fmt.Errorf("%s is to be writable, and is not a directory", dir))
		}
	}
}

// checkCredential requires a file that only root can read, and that no worker is given.
func checkCredential(l spec.Layout, path string) error {
	if err := checkSecret(path, nil); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("%s needs mode 600, or other accounts than the executor's can read it", path)
	}
	for name, secret := range l.Secrets {
		if other, err := os.Stat(secret); err == nil && os.SameFile(info, other) {
			return fmt.Errorf("%s is also the workers' --secret %s", path, name)
		}
	}
	return nil
}

// checkProgram refuses one that somebody else could change, or that the executor's unit hides.
func checkProgram(path string) error {
	if err := config.CheckProtected(path); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Mode().Perm()&0o005 != 0o005 || config.Within("/home", path) || config.Within("/root", path)) {
		err = fmt.Errorf("%s must be a program that all can read and run, outside any home directory", path)
	}
	return err
}
