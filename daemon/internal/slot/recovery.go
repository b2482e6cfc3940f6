package slot

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/secretfile"
)

// maxRecoveredBytes leaves half of a snapshot's bundle for the checkout's own tree.
const maxRecoveredBytes = protocol.MaxCandidateBundleBytes / 2

// exportTimeout leaves the rest of hiddenWorkTimeout for the upload.
const exportTimeout = 8 * time.Second

const recoveryPreamble = `# Recovered work

The worker left this outside its commits. files/ has files of working trees, and staged/ has staged
content. commits/ has the files that each commit changed, and beside them its message and parents.

`

// commitRecoveredWork returns a commit on parent, whose tree is in the index, that adds the content of items below
// protocol.RecoveryDirectory.
func (d *draft) commitRecoveredWork(ctx context.Context, parent protocol.Commit, items []workspace.Item) protocol.Commit {
	var files []workspace.File
	var origins []string
	stream, streamWriter := io.Pipe()
	exported := make(chan error, 1)
	go func() {
		output := bufio.NewWriter(streamWriter)
		addFile := func(file workspace.File) {
			switch cause := d.checkRecoveredFile(file); {
			case cause != "":
				d.omitted = append(d.omitted, fmt.Sprintf("%q: %s", file.Path, cause))
			default:
				fmt.Fprintf(output, "blob\nmark :1\ndata %d\n%s\nget-mark :1\n", len(file.Content), file.Content)
				file.Content = nil
				if files = append(files, file); filepath.IsLocal(file.Origin) {
					origins = append(origins, file.Origin)
				}
			}
		}
		addFile(workspace.File{Path: "README.md", Content: d.describeItems(items)})
		exportCtx, cancel := context.WithTimeout(ctx, exportTimeout)
		defer cancel()
		if err := workspace.Export(exportCtx, d.repo.WorkTree, items, maxRecoveredBytes, addFile); err != nil {
			d.omitted = append([]string{fmt.Sprintf("the work that could not be copied within %s", exportTimeout)}, d.omitted...)
		}
		exported <- cmp.Or(output.Flush(), streamWriter.Close())
	}()
	output, err := d.index.With("GIT_CONFIG_PARAMETERS='core.compression=1'").Run(ctx, stream, "fast-import", "--quiet", "--depth=0")
	_ = stream.Close()
	ids := strings.Fields(string(output))
	if d.err = cmp.Or(err, <-exported); d.err == nil && len(ids) != len(files) {
		d.err = fmt.Errorf("git fast-import stored %d files, expected %d", len(ids), len(files))
	}
	// A linked worktree has the checkout's attributes. For another repository they err on the safe side.
	filters := d.findFilters(ctx, origins, parent)
	var entries []string
	for i := 0; d.err == nil && i < len(files); i++ {
		if cause := d.checkPath(files[i].Origin, filters); cause != "" {
			d.omitted = append(d.omitted, fmt.Sprintf("%q: %s", files[i].Path, cause))
		} else {
			entries = append(entries, "100644 "+ids[i]+"\t"+protocol.RecoveryDirectory+"/"+files[i].Path)
		}
	}
	d.run(ctx, entries, "update-index", "--add", "--replace", "-z", "--index-info")
	return d.commitIndex(ctx, parent, protocol.RecoverySubject)
}

// checkRecoveredFile returns the reason why file must not be stored, or "".
func (d *draft) checkRecoveredFile(file workspace.File) string {
	switch {
	case file.Content == nil:
		return "it is too large or unreadable"
	case secretfile.IsSecretName(file.Origin):
		return "it has the name of a credential file"
	}
	return d.checkContent(io.MultiReader(strings.NewReader(file.Path+"\x00"), bytes.NewReader(file.Content)))
}

// describeItems returns the README of the recovery directory, and notes the items that have no content to recover.
func (d *draft) describeItems(items []workspace.Item) []byte {
	text := bytes.NewBufferString(recoveryPreamble)
	masker := secret.Masker{Set: d.secrets.Set, To: text}
	for _, item := range items {
		fmt.Fprintf(&masker, "- %s\n", item)
		if item.Kind == workspace.Unreadable {
			d.omitted = append(d.omitted, "the "+item.String())
		}
	}
	_ = masker.Close() // A buffer does not fail.
	return text.Bytes()
}

// untrackRecoveredWork moves a retry's branch below the commit that adds protocol.RecoveryDirectory, if HEAD is that.
// The files stay for the worker to read, and git ignores them, so they do not end up in its candidate.
func untrackRecoveredWork(ctx context.Context, repo subprocess.Repository) error {
	if _, err := os.Lstat(filepath.Join(repo.WorkTree, protocol.RecoveryDirectory)); err != nil {
		return nil //nolint:nilerr // Most snapshots have none.
	}
	subject, err := repo.Run(ctx, nil, "log", "-1", "--format=%s")
	if err != nil || strings.TrimSpace(string(subject)) != protocol.RecoverySubject {
		return err
	}
	if _, err := repo.Run(ctx, nil, "reset", "--quiet", "HEAD^"); err != nil {
		return err
	}
	return workspace.AddIgnoreRules(repo.WorkTree, []byte("/"+protocol.RecoveryDirectory+"/\n"))
}
