package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

func TestOnlyRejectedInputIsInvalidInput(t *testing.T) {
	directory := t.TempDir()
	store, err := Open(t.Context(), filepath.Join(directory, "store"), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", directory)
	for script, expected := range map[string]error{
		"echo 'fatal: early EOF' >&2; exit 128":                             protocol.InvalidInput,
		"echo 'fatal: write error: No space left on device' >&2; exit 128":  syscall.ENOSPC,
		"echo 'fatal: cannot open pack: Too many open files' >&2; exit 128": syscall.EMFILE,
	} {
		if err := os.WriteFile(filepath.Join(directory, "git"), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
		err := store.ImportPack(t.Context(), protocol.ImportBaseRequest{}, strings.NewReader(""), nil)
		if !errors.Is(err, expected) || errors.Is(err, protocol.InvalidInput) != errors.Is(expected, protocol.InvalidInput) {
			t.Errorf("%s: the error is %v, expected only %v", script, err, expected)
		}
	}
}
