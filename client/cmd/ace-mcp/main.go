// Command ace-mcp connects a coding agent's host to the authority, and measures such hosts.
package main

import (
	"os"

	"github.com/ace-authority/ace/client/internal/mcpcli"
)

func main() { os.Exit(mcpcli.Main(os.Args[1:])) }
