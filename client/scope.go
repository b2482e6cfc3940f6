package client

import (
	"os"
	"path/filepath"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Scope identifies the scope that contains a process. Its values are hints: the authority derives the caller's role from the kernel.
type Scope struct {
	Socket     string
	Assignment protocol.AssignmentID
	Attempt    protocol.AttemptID
}

// OpenScope returns the attempt whose scope contains this process. Its calls retry through a daemon outage of any length.
//
// Errors: InvalidInput if this process is not inside a scope.
func OpenScope() (*Attempt, error) {
	scope, isInside := GetEnclosingScope()
	if !isInside {
		return nil, protocol.Invalid("this process is not inside an attempt").WithNext("start it as a worker, with ace-assign run")
	}
	return scope.NewClient().Attempt(scope.Attempt), nil
}

// NewClient returns a client of the scope's authority, with UnlimitedRetryTimeout.
func (s Scope) NewClient() *Client {
	return &Client{Socket: s.Socket, RetryTimeout: UnlimitedRetryTimeout}
}

// GetEnclosingScope returns the scope that contains this process. It reads the environment or,
// if a program has cleared that, the arguments of the slot host or the sandbox's first process among its ancestors.
func GetEnclosingScope() (scope Scope, isInside bool) {
	if socket := os.Getenv(protocol.EnvSocket); socket != "" {
		return Scope{socket, protocol.AssignmentID(os.Getenv(protocol.EnvAssignment)), protocol.AttemptID(os.Getenv(protocol.EnvAttempt))}, true
	}
	lineage, _ := linuxsec.ReadLineage(os.Getpid())
	for _, ancestor := range lineage.Chain {
		args, _ := linuxsec.CommandLine(ancestor.PID)
		if len(args) >= 6 && filepath.Base(args[0]) == "ace-slot" && (args[1] == "host" || args[1] == "init") && args[2] == "--socket" && args[4] == "--attempt" {
			return Scope{Socket: args[3], Attempt: protocol.AttemptID(args[5])}, true
		}
	}
	return Scope{}, false
}
