package launcher

import (
	"context"
	"io"
	"maps"
	"math"
	"os"
	"strconv"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// Slots is the Backend of protected mode, where commands and their environment are installed.
type Slots struct {
	Installed *config.Installation
	// Converse reaches a slot's host as the launcher.
	Converse func(ctx context.Context, socket string, host linuxsec.Identity, uid uint32, talk func(io.ReadWriter) error) error
}

var _ Backend = Slots{}

type slotBackend struct {
	Slots
	*performer
}

func (s Slots) open(_ context.Context, p *performer) (executionBackend, error) {
	return slotBackend{s, p}, nil
}

// cleanupCheckouts has nothing to do: systemd removes a slot's files when it stops.
func (Slots) cleanupCheckouts(context.Context, *performer) error { return nil }

func (s Slots) notify(ctx context.Context, p *performer) error {
	script := config.NotifyPath(s.Installed.ProjectID)
	if !linuxsec.Exists(script) {
		return nil // It has been uninstalled since the task was submitted.
	}
	return p.runNotification(ctx, "/", nil, script)
}

// findSecrets returns none, because only a slot's host reads the secrets of a protected task.
func (Slots) findSecrets(context.Context, *performer) []protocol.Secret { return nil }

// locateRepository fetches the base into a temporary repository, because a runner cannot read the submitter's.
func (Slots) locateRepository(ctx context.Context, p *performer) (repo git.Git, release func(), err error) {
	directory, err := os.MkdirTemp("", "ace-base-")
	if err != nil {
		return repo, nil, err
	}
	release = func() { _ = os.RemoveAll(directory) }
	if repo, err = git.Scratch(ctx, directory); err == nil {
		err = p.fetchOrigin(ctx, repo)
	}
	if err != nil {
		release()
	}
	return repo, release, err
}

func (p *performer) fetchOrigin(ctx context.Context, repo git.Git) error {
	pack, err := linuxsec.UnnamedFile("")
	if err != nil {
		return err
	}
	defer pack.Close()
	if _, err := p.attempt.FetchCheckout(ctx, protocol.CheckoutRequest{Origin: true}, pack); err != nil {
		return err
	}
	return repo.Run(ctx, io.NewSectionReader(pack, 0, math.MaxInt64), nil, "index-pack", "--stdin")
}

func (s slotBackend) findCell(name string) (*config.Cell, error) {
	for _, slot := range s.Installed.Slots {
		if slot.Mapping == s.attempt.Mapping && name != reviewName {
			return &slot.Worker, nil
		} else if slot.Mapping == s.attempt.Mapping && slot.Review != nil {
			return slot.Review, nil
		}
	}
	return nil, &config.Error{Cause: "the installation has changed since this process started", Next: "start it again"}
}

func (slotBackend) prepareCommand(string) (protocol.Plan, []byte, error) {
	return protocol.Plan{}, nil, nil
}

func (s slotBackend) getCheckoutTerms() protocol.Terms {
	return protocol.Terms{Checkout: s.Spec.Checkout}
}

func (s slotBackend) buildGate(name string) (*native.Node, error) {
	cell, err := s.findCell(name)
	if err != nil {
		return nil, err
	}
	env := workspace.UnattendedEnvironment()
	maps.Copy(env, cell.Env)
	env[protocol.EnvMapping], env[protocol.EnvAuthorityUID] = s.attempt.Mapping, strconv.Itoa(int(s.Installed.Authority.UID))
	return s.buildGatePane(gateCommand{program: cell.Bootstrap.Path, subcommand: "gate", socket: s.attempt.Client.Socket, directory: cell.Cwd}, env), nil
}

func (s slotBackend) converse(ctx context.Context, name string, scope protocol.ScopeObservation, talk func(io.ReadWriter) error) error {
	cell, err := s.findCell(name)
	if err != nil {
		return err
	}
	return s.Converse(ctx, cell.NativeSocket, linuxsec.Identity(scope.Native.Server), cell.Account.UID, talk)
}

// populateCheckout has nothing to do: the launcher cannot see into a slot.
func (slotBackend) populateCheckout(context.Context, string) error { return nil }

func (slotBackend) close(context.Context) {}
