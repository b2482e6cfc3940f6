package render

import (
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

// NotifyScript returns the script that runs a project's notification command. The command may hold a token, so only
// root and the launcher's account can read the script, and the command is in no process's arguments.
func NotifyScript(l spec.Layout, command string) File {
	return File{
		Path: config.NotifyPath(l.Name), Mode: 0o750, GID: l.Account(spec.Launcher).GID,
		Content: []byte("#!/bin/sh\n# " + Notice + "\n" + command + "\n"),
	}
}
