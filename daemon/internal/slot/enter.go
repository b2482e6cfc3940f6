package slot

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Options are the arguments of a host or a hook.
type Options struct {
	// Socket is the authority's, and Listen the host's.
	Socket, Listen string
	// Attempt is set in local mode. A protected unit is the same for every attempt, so its host asks.
	Attempt protocol.AttemptID
	// AuthorityUID and LauncherUID are set in protected mode.
	AuthorityUID, LauncherUID uint32
	// ExitWithCommand makes the command's exit status the host's, where systemd records it.
	ExitWithCommand bool
}

func (o Options) protected() bool { return o.Attempt == "" }

func (o Options) client() *client.Client {
	return &client.Client{Socket: o.Socket, AuthorityUID: o.AuthorityUID, RetryTimeout: client.UnlimitedRetryTimeout}
}

// listen opens the host's socket.
func (h *host) listen() (*linuxsec.Listener, error) {
	if !h.protected() {
		return linuxsec.Listen(h.Listen)
	}
	// This directory is all that outlives the service, so nothing of the last attempt may stay in it.
	dir := filepath.Dir(h.Listen)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, linuxsec.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	if err != nil {
		return nil, err
	}
	return linuxsec.ListenShared(h.Listen)
}

// enter waits until the authority has bound this host, and fetches what it is to check out.
func (h *host) enter() (checkout protocol.Checkout, pack *os.File, err error) {
	if h.protected() {
		location, err := h.attempt.Client.LocateScope(h.stopping)
		if err != nil {
			return checkout, nil, err
		}
		// Only now: the hook had to see this process. The command has its account, and must not see into it.
		if err := linuxsec.BecomeNonDumpable(); err != nil {
			return checkout, nil, err
		}
		if pack, err = linuxsec.UnnamedFile(""); err != nil {
			return checkout, nil, err
		}
		h.attempt.ID = location.AttemptID
		if err := h.loadCredentials(); err != nil {
			return checkout, pack, err
		}
	} else {
		// The daemon closes this once it has bound the host, or has died without doing so.
		_, _ = io.Copy(io.Discard, os.Stdin)
		if pack, err = linuxsec.UnnamedFile(filepath.Dir(h.Listen)); err != nil {
			return checkout, nil, err
		}
	}
	checkout, err = h.attempt.FetchCheckout(h.stopping, protocol.CheckoutRequest{}, pack)
	if err == nil && checkout.Plan.Checkout == "" {
		err = protocol.Errorf(protocol.Unauthorized, "the authority does not know this host")
	}
	return checkout, pack, err
}
