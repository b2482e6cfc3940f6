package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	emptyProgram = "empty"
	cliRounds    = 301
	// cliAttempts is how many status has to list.
	cliAttempts = 10
)

// buildEmptyProgram builds one in dir as the commands are built.
func buildEmptyProgram(ctx context.Context, dir string) error {
	source := filepath.Join(dir, emptyProgram+".go")
	if err := os.WriteFile(source, []byte("package main\n\nfunc main() {}\n"), 0o644); err != nil {
		return err
	}
	defer os.Remove(source)
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", source)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	return run(cmd)
}

func measureCLI(context.Context, workspace) (result, error) {
	p, err := install("web", 4)
	if err != nil {
		return result{}, err
	}
	if _, err := p.leaveWaiting(cliAttempts); err != nil {
		return result{}, err
	}
	supervisor, err := p.startDriver()
	if err != nil {
		return result{}, err
	}
	return compare(cliRounds, supervisor.command(bedBin+"/ace-assign", "status", "--project", p.ProjectID), supervisor.command(bedBin+"/"+emptyProgram))
}
