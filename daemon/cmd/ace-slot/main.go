// Command ace-slot is what runs inside a scope. The authority, systemd and the launcher start it; people do not.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"

	"github.com/ace-authority/ace/daemon/internal/slot"
	"github.com/ace-authority/ace/linuxsec/sandbox/confine"
	"github.com/ace-authority/ace/protocol"
)

const usage = `Usage:
  ace-slot host  --socket AUTHORITY --listen SOCKET ...   the root of a scope
  ace-slot ready --socket AUTHORITY --listen SOCKET ...   report on a protected slot from inside
  ace-slot gate  --socket AUTHORITY --attempt ID          wait for release, then become the command
  ace-slot init  --socket AUTHORITY --attempt ID          the gate in a sandbox, where it stays as the first process
  ace-slot probe, ace-slot inspect                        try a sandbox, or list a checkout's work in one

These are started for you. Example:
  ace-assign run --task task.md -- ./worker.sh
`

// The signal that ends a command with its host is set on the gate's first thread alone, and an exec from any other
// thread would drop it. A sandbox is entered by one thread too.
func init() { runtime.LockOSThread() }

func main() {
	var options slot.Options
	flags := flag.NewFlagSet("ace-slot", flag.ExitOnError)
	flags.Usage = func() { fmt.Fprint(os.Stderr, usage) }
	flags.StringVar(&options.Socket, "socket", "", "")
	flags.StringVar(&options.Listen, "listen", "", "")
	flags.StringVar((*string)(&options.Attempt), "attempt", "", "")
	flags.BoolVar(&options.ExitWithCommand, "exit-with-command", false, "")
	authority, launcher := flags.Uint("authority-uid", 0, ""), flags.Uint("launcher-uid", 0, "")
	command := ""
	if len(os.Args) > 1 {
		command = os.Args[1]
		_ = flags.Parse(os.Args[2:])
	}
	options.AuthorityUID, options.LauncherUID = uint32(*authority), uint32(*launcher)

	var code int
	var err error
	switch connected := options.Socket != "" && options.Listen != ""; {
	case command == "host" && connected && (options.Attempt != "" || *authority != 0 && *launcher != 0):
		code, err = slot.Host(options)
	case command == "ready" && connected && *authority != 0:
		err = slot.Ready(context.Background(), options)
	case command == "gate" && options.Socket != "" && options.Attempt != "":
		code, err = slot.GateRefusedCode, slot.Gate(context.Background(), options)
	case command == "init" && options.Socket != "" && options.Attempt != "":
		err = slot.Init(options)
	case command == slot.EnterCommand:
		err = confine.Enter(flags.Args())
	case command == "probe":
		err = slot.Probe(os.Stdin, os.Stdout)
	case command == "inspect":
		err = slot.Inspect(os.Stdin, os.Stdout)
	case command == slot.ListWorkCommand:
		err = slot.ListWork(os.Stdin, os.Stdout)
	case command == "--help" || command == "-h":
		fmt.Print(usage)
	case command == "--version":
		fmt.Println("ace-slot", protocol.Release)
	default:
		flags.Usage()
		code = 2
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "ace-slot %s: %v\n", command, err)
		code = max(code, 1)
	}
	os.Exit(code)
}
