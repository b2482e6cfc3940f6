// Command ace-proxy lets one scope reach the hosts that are allowed for it. systemd or a local slot host starts it; people do not.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/coreos/go-systemd/v22/activation"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/daemon/internal/proxy"
	"github.com/ace-authority/ace/deploy/egress"
	"github.com/ace-authority/ace/protocol"
)

const usage = `Usage:
  ace-proxy --socket AUTHORITY --authority-uid UID [--review] --allow HOST:PORT...
  ace-proxy --local

It is started for you, on sockets inside a scope's network namespace. Examples:
  ace-assign run --agent codex --task task.md --allow-host localhost:5432
  sudo ace-deploy init --project web --allow-host api.example.com:443 --apply
`

func main() {
	var allowed egress.List
	authority, flagName := &client.Client{}, "--allow-host"
	flags := flag.NewFlagSet("ace-proxy", flag.ExitOnError)
	flags.Usage = func() { fmt.Fprint(os.Stderr, usage) }
	flags.StringVar(&authority.Socket, "socket", "", "")
	flags.Func("allow", "", func(destination string) error {
		canonical, err := protocol.CanonicalizeDestination(destination)
		allowed = append(allowed, canonical)
		return err
	})
	uid, review := flags.Uint("authority-uid", 0, ""), flags.Bool("review", false, "")
	isLocal := flags.Bool("local", false, "")
	help, version := flags.Bool("help", false, ""), flags.Bool("version", false, "")
	_ = flags.Parse(os.Args[1:])
	if authority.AuthorityUID = uint32(*uid); *review {
		flagName = "--review-allow-host"
	}
	switch {
	case *help:
		fmt.Print(usage)
	case *version:
		fmt.Println("ace-proxy", protocol.Release)
	case *isLocal && len(os.Args) == 2:
		if err := proxy.ServeLocal(os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, "ace-proxy:", err)
			os.Exit(1)
		}
	case *isLocal || authority.Socket == "" || *uid == 0 || flags.NArg() > 0:
		flags.Usage()
		os.Exit(2)
	default:
		fmt.Fprintln(os.Stderr, "ace-proxy:", serveProtected(allowed, flagName, authority))
		os.Exit(1)
	}
}

func serveProtected(allowed egress.List, flagName string, authority *client.Client) error {
	listeners, err := activation.Listeners()
	if err != nil || len(listeners) != 1 || listeners[0] == nil {
		return errors.Join(errors.New("systemd passed no socket; this command is for the unit that ace-deploy installs"), err)
	}
	return proxy.ServeProtected(listeners[0], allowed, flagName, authority)
}
