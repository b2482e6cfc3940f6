package prepare_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/client/projectcontext/handoff"
	"github.com/ace-authority/ace/protocol"
)

func TestExpandIgnoresProcessDirectoryAndEnvironment(t *testing.T) {
	inRepository(t, "mkdir -p "+filepath.Dir(handoff.ContractPath)+"; echo contract >"+handoff.ContractPath+
		"; git add -A; git -c user.name=A -c user.email=a@example.invalid commit -qm Start")
	home := os.Getenv("HOME")
	repo := git.In(filepath.Join(home, "repo"))
	base, err := repo.Commit(t.Context(), "HEAD")
	if err != nil {
		t.Fatal(err)
	}
	// This fake compiler records its inputs in $HOME, and prints no handoff.
	compiler := filepath.Join(filepath.Dir(os.Args[0]), "project-context")
	if err := os.WriteFile(compiler, []byte("#!/bin/sh\ncat \"$4/"+handoff.ContractPath+"\" - task.md >\"$HOME/inputs\""), 0o700); err != nil {
		t.Fatal(err)
	}
	defer os.Remove(compiler)
	t.Chdir(t.TempDir())
	for _, name := range []string{"HOME", "PATH", "GIT_DIR"} {
		t.Setenv(name, "/absent")
	}

	original := prepare.Compilation{Context: protocol.CompiledContext{BaseHead: base}, Handoff: []byte("handoff\n")}
	compilation, err := prepare.DecodeCompilation(original.Encode())
	if err != nil {
		t.Fatal(err)
	}
	_, _, err = compilation.Expand(t.Context(), repo, []string{"item"}, nil)
	if inputs, _ := os.ReadFile(filepath.Join(home, "inputs")); string(inputs) != "contract\nhandoff\nDo it.\n" {
		t.Errorf("the compiler read %q, expected the contract, the handoff and task.md; Expand returned %v", inputs, err)
	}
}
