package config

import (
	"fmt"
	"slices"
	"strings"
)

// ShellWords returns the shell's text for a command with exactly these words.
func ShellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// IsBlankCommand reports whether a shell command has only white space and comments, and so always exits with 0.
func IsBlankCommand(command string) bool {
	for line := range strings.Lines(command) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return false
		}
	}
	return true
}

// JoinCommands returns one shell command for the values of a repeated flag, without the empty ones. It runs each in a
// shell of its own, so that an exit, a cd or a comment in one cannot affect the next. It ends at the first that fails,
// with that exit status and a line on standard error that names it. A single value is returned unchanged.
func JoinCommands(flag string, commands []string) string {
	commands = slices.DeleteFunc(slices.Clone(commands), func(command string) bool { return command == "" })
	if len(commands) == 1 {
		return commands[0]
	}
	var script strings.Builder
	for i, command := range commands {
		fmt.Fprintf(&script, "set -- %s\n", ShellWords(command))
		fmt.Fprintf(&script, `/bin/sh -c -- "$1" || { set -- "$?" "$1"; printf 'ace: %s %d of %d failed with exit status %%s: %%s\n' "$@" >&2; exit "$1"; }`+"\n",
			flag, i+1, len(commands))
	}
	return script.String()
}
