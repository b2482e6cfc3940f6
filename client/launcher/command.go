package launcher

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/deploy/config"
)

// SetupFailedCommand is the subcommand of ace-assign by which a wrapper reports that its set-up failed.
const SetupFailedCommand = "setup-failed"

// SetupDoneCommand is the subcommand by which a worker's wrapper marks what the set-up made as not being work.
const SetupDoneCommand = "setup-done"

// changeDirectory returns the lines of a wrapper that enter workdir. They exit with 1 unless it is a directory of the
// checkout with no symbolic link in its path, so that a candidate cannot move a check elsewhere. With create, a missing
// workdir is made first, so that a retry's worker can restore one that its predecessor removed.
func changeDirectory(workdir string, create bool) string {
	if filepath.Clean(workdir) == "." {
		return ""
	}
	var text strings.Builder
	relative := quote("./" + workdir)
	if create {
		fmt.Fprintf(&text, "[ -d %[1]s ] || mkdir -p %[1]s\n", relative)
	}
	fmt.Fprintf(&text, `[ "$(cd -P %[1]s 2>/dev/null && pwd -P)" = "$(pwd -P)"/%[2]s ] && cd -P %[1]s || { printf '%%s\n' %[3]s >&2; exit 1; }`+"\n",
		relative, quote(workdir), quote("ace: --workdir "+workdir+" is missing from this commit, or is not a plain directory"))
	return text.String()
}

// quote makes text one word for the shell.
func quote(text string) string { return config.ShellWords(text) }

// buildWrapper returns the script that enters workdir, runs any set-up, and then argv.
func buildWrapper(workdir, setup string, isWorker bool, argv []string) string {
	var text strings.Builder
	text.WriteString(changeDirectory(workdir, isWorker))
	if setup != "" {
		fmt.Fprintf(&text, "/bin/sh -c %s || exec ace-assign %s --status $?\n", quote(setup), SetupFailedCommand)
	}
	if setup != "" && isWorker {
		text.WriteString("ace-assign " + SetupDoneCommand + "\n")
	}
	text.WriteString("exec")
	for _, arg := range argv {
		text.WriteString(" " + quote(arg))
	}
	return text.String() + "\n"
}
