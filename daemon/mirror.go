package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/linuxsec/subprocess"
)

// Mirror pushes a journal's record to a branch, which a remote can protect from rewrites as it cannot refs/ace/*.
type Mirror struct {
	Journal, Remote, Project string
	// Payloads also pushes those, to a ref that has no history.
	Payloads bool
	// Credential is the file of an ssh key, or one in the format of git credential-store.
	Credential string
	// PositionPath is the file in which Push stores the last mirrored sequence number, for the daemon's metrics.
	PositionPath string
}

// Push never forces the record, so a remote that has another history refuses it.
func (m Mirror) Push(ctx context.Context) error {
	inspection, err := journal.Inspect(m.Journal)
	if err != nil {
		return err
	}
	seq, commit := inspection.Published()
	inspection.Close()
	if _, remote := readMirrorPosition(m.PositionPath); remote != m.Remote {
		_ = os.Remove(m.PositionPath) // The stored position is that of another remote.
	}
	repo := subprocess.Repository{GitDir: m.Journal, Settings: []string{"credential.helper="}}
	ssh := "ssh -o BatchMode=yes"
	if m.Credential != "" {
		repo.Settings[0], ssh = `credential.helper=!f() { test "$1" != get || git credential-store --file "$ACE_CREDENTIAL" get; }; f`, ssh+` -o IdentitiesOnly=yes -i "$ACE_CREDENTIAL"`
	}
	branch := m.Project + "/ace/execution"
	args := []string{"push", "--quiet", "--", m.Remote, commit.String() + ":refs/heads/" + branch}
	if m.Payloads {
		args = append(args, "+refs/ace/payloads:refs/ace/"+m.Project+"/payloads")
	}
	_, err = repo.With("ACE_CREDENTIAL="+m.Credential, "GIT_SSH_COMMAND="+ssh).Run(ctx, nil, args...)
	if failure, failed := errors.AsType[*subprocess.GitError](err); failed && strings.Contains(failure.Stderr, "[rejected]") {
		// The stored position may be ahead of a restored journal, and would hide that nothing is mirrored.
		_ = os.Remove(m.PositionPath)
		return fmt.Errorf("the branch %s of %s has records that this journal lacks: a backup was restored, or one of the two was rewritten; "+
			"keep that branch as evidence, and rename it or give --mirror another repository", branch, m.Remote)
	}
	if err != nil {
		return err
	}
	return renameio.WriteFile(m.PositionPath, fmt.Appendf(nil, "%d %s\n", seq, m.Remote), 0o600)
}

// readMirrorPosition returns the last pushed sequence number, or zero, and its remote.
func readMirrorPosition(path string) (seq uint64, remote string) {
	text, _ := os.ReadFile(path)
	_, _ = fmt.Sscan(string(text), &seq, &remote)
	return seq, remote
}
