// Package inbed is what the tests that run as root inside a test bed share.
package inbed

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// WorkerPath is a worker that runs its task as a script. Main puts it there.
const WorkerPath = "/root/worker.sh"

//go:embed worker.sh
var worker []byte

// Main runs the tests after setUp, and refuses to do either outside a bed.
func Main(m *testing.M, setUp func() error) {
	if host, _ := os.Hostname(); host != "bed" || os.Getenv("BED_KIND") == "" {
		fmt.Println("these tests change the system that runs them; the package above this one runs them in test beds")
		return
	}
	err := os.WriteFile(WorkerPath, worker, 0o644)
	if err == nil {
		err = setUp()
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	m.Run()
}

// Shell runs a script outside any test. Its error has the output.
func Shell(script string) error {
	if output, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return nil
}

// OpenDir returns a directory that every account can read and write.
func OpenDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "test-")
	Check(t, err)
	Check(t, os.Chmod(dir, 0o777))
	return dir
}

// Decode requires JSON.
func Decode[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := json.Unmarshal([]byte(text), value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}
