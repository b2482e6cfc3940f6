package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// A supervisor calls a repository's authority, which starts on demand, and tests the code of a refusal.
// The programs in docs/examples submit a task and act as a worker.
func Example() {
	dir, err := os.MkdirTemp("", "example-")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	gitDir, daemon := filepath.Join(dir, "project.git"), filepath.Join(dir, "ace-authorityd")
	if err := errors.Join(exec.Command("git", "init", "--bare", gitDir).Run(),
		exec.Command("go", "build", "-o", daemon, "github.com/ace-authority/ace/daemon/cmd/ace-authorityd").Run()); err != nil {
		log.Panic(err)
	}

	ctx := context.Background()
	c, err := client.Local(gitDir, func() (string, error) { return daemon, nil })
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	attempts, err := client.Collect(c.ListAttempts(ctx, protocol.ListRequest{}))
	fmt.Println(len(attempts), "attempts, error:", err)

	if _, err := c.Attempt("att-unknown").GetStatus(ctx); errors.Is(err, protocol.Missing) {
		fmt.Println(err)
	}

	info, err := c.StopAuthority(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("stopping the", info.Mode, "authority")
	if process, err := linuxsec.Pin(info.PID); err == nil {
		defer process.Close()
		_ = process.Wait(ctx)
	}

	// Output:
	// 0 attempts, error: <nil>
	// there is no attempt att-unknown; ace-assign status lists them
	// stopping the local authority
}
