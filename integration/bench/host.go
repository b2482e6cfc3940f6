package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ace-authority/ace/protocol"
)

// hostCommand has this program play an agent's host inside a worker.
const hostCommand = "host"

// hostVersion is one that the shipped registry has.
const hostVersion = "2.1.358"

// measureMCP compares taking a piece through ace-mcp with taking it through ace-assign, a process for each step.
func measureMCP(ctx context.Context, w workspace) (result, error) {
	const count = 500
	r, err := newRepository(ctx, w, "repo", 1)
	defer r.stop()
	self, selfErr := os.Executable()
	standIn := fmt.Sprintf("#!/bin/sh\ntest \"$1\" = --version && exec echo %s\nPATH=$BENCH_BIN:$PATH exec \"$BENCH\" %s\n", hostVersion, hostCommand)
	if err := errors.Join(err, selfErr, writePieces(r.dir, "context", count-1), os.WriteFile(filepath.Join(w.scratch, "claude"), []byte(standIn), 0o755)); err != nil {
		return result{}, err
	}
	taking := func(worker ...string) side {
		return timed(func() error {
			cmd := r.assign(append([]string{"run", "--json", "--task=task.md", "--context=context"}, worker...)...)
			cmd.Env = append(cmd.Env, "PATH="+w.scratch+":"+os.Getenv("PATH"), "BENCH="+self, "BENCH_BIN="+w.bin)
			return ended(cmd, func(s *protocol.Status) bool {
				return s.PiecesAcknowledged == count && s.Delivery == protocol.DeliveryRunning
			})
		}).per(count)
	}
	const oneByOne = `while piece=$(ace-assign piece next); case $piece in *'piece ack '*) ;; *) false; esac; do ace-assign piece ack ${piece##* }; done; ace-assign begin`
	return compare(3, taking("--agent=claude"), taking("--", "sh", "-c", oneByOne))
}

var noncePart = regexp.MustCompile(`\] nonce part \d+ of \d+: (\w+)`)

// playHost takes every piece through ace-mcp, and opens the gate.
func playHost(ctx context.Context) error {
	host := mcp.NewClient(&mcp.Implementation{Name: "claude-code", Version: hostVersion}, nil)
	session, err := host.Connect(ctx, &mcp.CommandTransport{Command: exec.Command("ace-mcp", "serve")}, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	call := func(tool string, arguments any) (string, error) {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
		if err != nil {
			return "", err
		}
		text := result.Content[0].(*mcp.TextContent).Text
		if result.IsError {
			return "", fmt.Errorf("%s: %s", tool, text)
		}
		return text, nil
	}
	for {
		piece, err := call("next_piece", nil)
		if err != nil {
			return err
		}
		var nonce strings.Builder
		for _, part := range noncePart.FindAllStringSubmatch(piece, -1) {
			nonce.WriteString(part[1])
		}
		if nonce.Len() == 0 {
			_, err := call("begin", nil)
			return err
		}
		if _, err := call("ack_piece", map[string]string{"nonce": nonce.String()}); err != nil {
			return err
		}
	}
}
