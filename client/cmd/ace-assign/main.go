// Command ace-assign runs workers under the authority, and is how they and their supervisors talk to it.
package main

import (
	"os"

	"github.com/ace-authority/ace/client/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
