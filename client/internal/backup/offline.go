// Package backup copies, restores and verifies an authority's journal and store, by running ace-authorityd on its files.
package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/client/internal/daemonctl"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Storage locates an authority's files.
type Storage struct {
	Mode           protocol.Mode
	journal, store string
	// project and account are set in protected mode, where ace-authorityd runs as account.
	project protocol.ProjectID
	account *config.Account
}

// GetLocalStorage returns the storage of a repository's authority.
func GetLocalStorage(layout config.Local) Storage {
	return Storage{Mode: protocol.Local, journal: layout.Journal(), store: layout.Store()}
}

// GetInstalledStorage returns the storage of an installed authority. It returns Unauthorized unless the process is root.
func GetInstalledStorage(installed *config.Installation) (Storage, error) {
	if os.Geteuid() != 0 {
		return Storage{}, protocol.Errorf(protocol.Unauthorized, "only root can work on an installed authority's files").WithNext("run this with sudo")
	}
	return Storage{
		Mode: protocol.Protected, journal: installed.Project.JournalRepository, store: installed.Project.Store(),
		project: protocol.ProjectID(installed.ProjectID), account: &installed.Authority.Account,
	}, nil
}

// offlineCommand is a subcommand of ace-authorityd that works on a Storage.
type offlineCommand struct {
	args  []string
	stdin io.Reader
	packs packFiles
	// errorPrefix starts the message of a commandError.
	errorPrefix string
}

// commandError is the failure of an offlineCommand that did start.
type commandError struct{ message string }

func (e *commandError) Error() string { return e.message }

// runOffline runs command and decodes its JSON output into result.
func (s Storage) runOffline(ctx context.Context, command offlineCommand, result any) error {
	daemon, err := config.Sibling("ace-authorityd")
	if err != nil {
		return err
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, daemon, append(command.args, "--journal", s.journal, "--store", s.store)...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", []string{"PATH=" + os.Getenv("PATH")}, command.packs
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command.stdin, &stdout, &stderr
	if s.account == nil {
		err = cmd.Start()
	} else {
		cmd.Env = []string{"PATH=" + daemonctl.DefaultPath}
		err = linuxsec.StartAs(linuxsec.Account(*s.account), cmd)
	}
	if err != nil {
		return err
	}
	if err := cmd.Wait(); err != nil {
		return cmp.Or(ctx.Err(), error(&commandError{fmt.Sprintf("%s: %s", command.errorPrefix, cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))}))
	}
	return protocol.DecodeJSON("output of ace-authorityd", stdout.Bytes(), result)
}

// packFiles are the journal's pack and the store's pack of one backup.
type packFiles []*os.File

func openPacks(directory string, flags int) (packs packFiles, err error) {
	for _, name := range []string{"journal.pack", "candidates.pack"} {
		file, openErr := os.OpenFile(filepath.Join(directory, name), flags, 0o600)
		packs, err = append(packs, file), errors.Join(err, openErr)
	}
	if err != nil {
		packs.close()
	}
	return packs, err
}

func (p packFiles) close() {
	for _, file := range p {
		_ = file.Close()
	}
}
