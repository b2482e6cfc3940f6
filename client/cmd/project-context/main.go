// Command project-context keeps a contract of approved project knowledge and
// compiles each task's context from it.
package main

import (
	"os"
	"runtime/debug"

	"github.com/ace-authority/ace/client/projectcontext"
)

func main() {
	// A run is short and keeps most of what it allocates, so collect less often.
	debug.SetGCPercent(400)
	os.Exit(projectcontext.Run(os.Args[1:], os.Stdout, os.Stderr))
}
