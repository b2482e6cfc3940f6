// Package tmux finds the agent among this process's ancestors in a tmux pane.
package tmux

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/linuxsec"
)

// Pane is one that holds an agent.
type Pane struct {
	Number uint32
	// PID is its first process.
	PID, AgentPID int
}

// Enclosing returns the pane that this process is in, unless there are only shells between the two.
func Enclosing() (Pane, bool) {
	// TMUX is SOCKET,SERVER_PID,SESSION. Inherited values count only if that server is an ancestor.
	fields := strings.Split(os.Getenv("TMUX"), ",")
	number, err := strconv.ParseUint(strings.TrimPrefix(os.Getenv("TMUX_PANE"), "%"), 10, 32)
	if len(fields) < 3 || err != nil {
		return Pane{}, false
	}
	lineage, _ := linuxsec.ReadLineage(os.Getpid())
	server := slices.IndexFunc(lineage.Chain, func(p linuxsec.Identity) bool { return strconv.Itoa(p.PID) == fields[len(fields)-2] })
	for i := server - 1; i > 0; i-- {
		if args, err := linuxsec.CommandLine(lineage.Chain[i].PID); err == nil && !isBareShell(args) {
			return Pane{uint32(number), lineage.Chain[server-1].PID, lineage.Chain[i].PID}, true
		}
	}
	return Pane{}, false
}

var shells = []string{"sh", "ash", "bash", "dash", "fish", "ksh", "mksh", "nu", "tcsh", "zsh"}

// isBareShell is true of a shell that runs no script file. That may outlive the agent, and says nothing about it.
func isBareShell(args []string) bool {
	if !slices.Contains(shells, strings.TrimPrefix(filepath.Base(args[0]), "-")) {
		return false
	}
	for _, arg := range args[1:] {
		if !strings.HasPrefix(arg, "-") {
			return false
		}
		if !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c") {
			break
		}
	}
	return true
}
