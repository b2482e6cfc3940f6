// Command ace-deploy installs protected mode, and checks an installation.
package main

import (
	"os"
	"syscall"

	"github.com/ace-authority/ace/deploy/internal/cli"
)

func main() {
	// Every account must be able to read what is installed, whatever the administrator's own mask is.
	syscall.Umask(0o022)
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
