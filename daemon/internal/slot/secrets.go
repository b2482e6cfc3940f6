package slot

import (
	"os"
	"path/filepath"
	"time"

	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/protocol"
)

// loadCredentials takes a slot's secrets from the credentials that systemd gave this start, which may be newer than any daemon.
func (h *host) loadCredentials() error {
	var files [][]byte
	if dir := os.Getenv("CREDENTIALS_DIRECTORY"); dir != "" {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			file, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return err
			}
			files = append(files, file)
		}
	}
	h.secrets = secret.ParseCredentials(files...)
	return h.shareSecrets(files...)
}

// loadLauncherSecrets takes a local scope's secrets from its launcher. plan says whether the authority waits for them.
func (h *host) loadLauncherSecrets(plan protocol.Plan, secrets []protocol.Secret) error {
	if h.secrets = secret.NewSet(secrets); !plan.HasSecrets {
		return nil
	}
	return h.shareSecrets(protocol.EncodeSecrets(secrets))
}

// shareSecrets keeps the authority told, since that stores them nowhere and takes no upload without them.
func (h *host) shareSecrets(parts ...[]byte) error {
	var upload []protocol.Source
	for _, part := range parts {
		upload = append(upload, protocol.BytesSource(part))
	}
	go func() {
		for h.abandoned.Err() == nil {
			// A refusal can be transient, such as one for a lack of descriptors.
			if h.attempt.ShareSecrets(h.abandoned, upload) != nil {
				time.Sleep(time.Second)
			}
		}
	}()
	return protocol.ShareSecrets.CheckUpload(protocol.Declare(upload))
}
