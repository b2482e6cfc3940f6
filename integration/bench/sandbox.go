package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ace-authority/ace/protocol"
)

// maxSandboxMillis is the goal for the time that the sandbox adds to one scope.
const maxSandboxMillis = 15

// measureSandbox compares whole runs with the same under --sandbox off. The row has a worker and one check. The difference
// that further checks make is the cost of a scope, and the rest is that of the worker's, whose checkout is inspected in a second sandbox.
func measureSandbox(ctx context.Context, w workspace) (row result, err error) {
	const furtherCheckCount, roundCount = 6, 31
	r, err := newRepository(ctx, w, "repo", 10)
	defer r.stop()
	if err != nil {
		return row, err
	}
	if err := writeHomeFiles(w.scratch); err != nil {
		return row, err
	}
	runAt := func(level protocol.Isolation, checkCount int) side {
		args := []string{"run", "--json", "--task", "task.md", "--sandbox=" + string(level), "--allow-empty"}
		for i := range checkCount {
			args = append(args, fmt.Sprintf("--review=check%d: true", i))
		}
		args = append(args, "--", "sh", "-c", trivialWorker+"succeeded")
		return timed(func() error {
			return ended(r.assign(args...), func(status *protocol.Status) bool {
				return status.State == protocol.Succeeded && status.Checks.PassedCount == checkCount && status.ReviewScope.Isolation == level
			})
		})
	}
	for _, level := range []protocol.Isolation{protocol.IsolationNamespaces, protocol.IsolationLandlock} {
		one, oneErr := compare(roundCount, runAt(level, 1), runAt(protocol.IsolationNone, 1))
		many, manyErr := compare(roundCount, runAt(level, 1+furtherCheckCount), runAt(protocol.IsolationNone, 1+furtherCheckCount))
		if err := errors.Join(oneErr, manyErr); err != nil {
			return row, err
		}
		if level == protocol.IsolationNamespaces {
			row = one
		}
		scopeMillis := (many.Ours - many.Peer - (one.Ours - one.Peer)) / furtherCheckCount
		row.Also = append(row.Also, figure{"ms added to a scope with " + string(level), scopeMillis, goal{AtMost: maxSandboxMillis}},
			figure{"ms added to the worker's and its inspection", one.Ours - one.Peer - scopeMillis, goal{}})
	}
	return row, nil
}

// writeHomeFiles gives home what the sandbox hides, filters and shares in a developer's.
func writeHomeFiles(home string) error {
	for name, content := range map[string]string{
		".ssh/id_ed25519": "made-up\n", ".aws/credentials": "made-up\n", ".config/gh/hosts.yml": "made-up\n", ".claude/settings.json": "{}\n",
		".npmrc": "//registry.invalid/:_authToken=made-up-token\n", ".bashrc": "export EDITOR=vi\n", ".cache/tool/entry": "", "go/pkg/mod/entry": "",
	} {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}
