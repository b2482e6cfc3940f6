package slot

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// MakeCheckout creates a repository with no remote from the authority's objects.
// It shares no refs, stash or hooks with the user's, and no configuration but settings.
func MakeCheckout(ctx context.Context, checkout protocol.Checkout, settings protocol.CheckoutSettings, pack io.Reader) error {
	if err := createCheckoutDirectory(checkout); err != nil {
		return err
	}
	return fillCheckout(ctx, checkout, settings, pack)
}

// createCheckoutDirectory creates all that a sandbox mounts: the directory, and the alias of the store if there is one.
func createCheckoutDirectory(checkout protocol.Checkout) error {
	if err := os.Mkdir(checkout.Plan.Checkout, 0o777); err != nil || checkout.Store == "" {
		return err
	}
	return workspace.BorrowBase(checkout.Plan.Checkout, filepath.Join(checkout.Store, "objects"))
}

func fillCheckout(ctx context.Context, checkout protocol.Checkout, settings protocol.CheckoutSettings, pack io.Reader) error {
	dir := checkout.Plan.Checkout
	repo := subprocess.Repository{GitDir: filepath.Join(dir, ".git"), Settings: []string{"checkout.workers=0"}, WorkTree: dir}
	if _, err := repo.Run(ctx, nil, "init", "--quiet", "--template=", "--initial-branch=work"); err != nil {
		return err
	}
	if len(checkout.Shallow) > 0 {
		if err := os.WriteFile(filepath.Join(repo.GitDir, "shallow"), []byte(protocol.FormatCommits(checkout.Shallow)), 0o666); err != nil {
			return err
		}
	}
	if err := addObjects(ctx, repo, checkout.Store, pack); err != nil {
		return err
	}
	if err := workspace.Configure(dir, workspace.Identity{Name: checkout.Plan.GitName, Email: checkout.Plan.GitEmail}, settings); err != nil {
		return err
	}
	if _, err := repo.Run(ctx, nil, "reset", "--quiet", "--hard", string(checkout.Head)); err != nil {
		return err
	}
	if checkout.FromSnapshot {
		if err := untrackRecoveredWork(ctx, repo); err != nil {
			return err
		}
	}
	return workspace.WriteTags(ctx, dir, nil, settings.Tags)
}

// addObjects adds pack to repo, which borrows from store if that is set. pack is empty if store has every object.
func addObjects(ctx context.Context, repo subprocess.Repository, store string, pack io.Reader) error {
	if store == "" {
		_, err := repo.Run(ctx, pack, "index-pack", "--stdin")
		return err
	}
	reader := bufio.NewReader(pack)
	if _, err := reader.Peek(1); errors.Is(err, io.EOF) {
		return nil
	}
	_, err := repo.Run(ctx, reader, "index-pack", "--stdin", "--fix-thin")
	return err
}
