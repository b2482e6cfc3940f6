package main

import (
	"bytes"
	"context"
	"fmt"
	"os"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/launcher"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/client/submission"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// launchUntil OPERATION PREPARED BASE is the real launcher, held just before it
// sends that operation. A byte on standard input lets it go on.
func launchUntil(ctx context.Context, args []string) error {
	deployment, err := config.Load()
	if err != nil {
		return err
	}
	installed, err := deployment.Select(config.Selector{Project: "web"})
	if err != nil {
		return err
	}
	c, err := client.Protected(installed)
	if err != nil {
		return err
	}
	prepared, err := prepare.Load(args[1])
	if err != nil {
		return err
	}
	c.Dial = func(ctx context.Context) (linuxsec.Socket, error) {
		socket, err := c.OpenSocket(ctx)
		return held{socket, []byte(args[0])}, err
	}
	base := protocol.Commit(args[2])
	assignment, err := (&submission.Submitter{Client: c}).Register(ctx, prepared.Definition.SessionID, base, prepared)
	if err != nil {
		return err
	}
	_, err = launcher.Launch(ctx, launcher.ExplicitLaunch{
		Client: c, Assignment: assignment, Step: protocol.DefaultStep, Base: base,
		Slots: launcher.Slots{Installed: installed, Converse: linuxsec.Converse}, OnProgress: func(line string) { fmt.Println("ace:", line) },
	})
	return err
}

type held struct {
	linuxsec.Socket
	operation []byte
}

func (h held) Write(p []byte) (int, error) {
	if bytes.Contains(p, h.operation) {
		fmt.Println("held")
		if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
			os.Exit(1)
		}
	}
	return h.Socket.Write(p)
}

// release ATTEMPT GENERATION tries to open the gate of an attempt's worker.
func release(ctx context.Context, args []string) error {
	c, err := authority()
	if err != nil {
		return err
	}
	options := client.Options{Attempt: protocol.AttemptID(args[0])}
	if _, err := fmt.Sscan(args[1], &options.Generation); err != nil {
		return err
	}
	_, err = client.Call(ctx, c, protocol.ReleaseChild, protocol.ScopeRef{Scope: protocol.WorkerScope}, options)
	return err
}
