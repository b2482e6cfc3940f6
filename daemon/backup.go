package daemon

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// Repositories has the paths of the two repositories that store all of an authority's state.
type Repositories struct{ Journal, Store string }

func newBareRepository(dir string) subprocess.Repository {
	return subprocess.Repository{GitDir: dir, Settings: []string{"core.fsync=all"}}
}

// Backup writes a pack of each repository, with all that was published when it began. The daemon may be running.
func (r Repositories) Backup(ctx context.Context, journalPack, storePack *os.File) (backup protocol.Backup, err error) {
	inspection, err := journal.Inspect(r.Journal)
	if err != nil {
		return backup, err
	}
	backup = protocol.Backup{Schema: protocol.BackupSchema, Mode: protocol.Mode(inspection.Mode()), Root: protocol.Commit(inspection.ID().String()), CreatedAt: time.Now().UTC()}
	inspection.Close()
	// A busy writer deletes a payload root as soon as it has the next, which can be before git has read it.
	for range 5 {
		if backup.Journal, err = writePack(ctx, r.Journal, journalPack); err == nil {
			break
		}
	}
	if err != nil {
		return backup, err
	}
	// A commit is in the store before a record names it, so the store comes second.
	backup.Store, err = writePack(ctx, r.Store, storePack)
	return backup, err
}

func writePack(ctx context.Context, dir string, file *os.File) (part protocol.BackupPart, err error) {
	// The refs are read in the order of their names: the record, and then the payloads, which move first.
	listing, err := newBareRepository(dir).Run(ctx, nil, "for-each-ref", "--format=%(refname) %(objectname)", "refs/ace/")
	if err != nil {
		return part, err
	}
	part.Refs = map[string]protocol.Commit{}
	for pair := range slices.Chunk(strings.Fields(string(listing)), 2) {
		part.Refs[pair[0]] = protocol.Commit(pair[1])
	}
	shallow, _ := os.ReadFile(filepath.Join(dir, "shallow"))
	part.Shallow = protocol.ParseCommits(string(shallow))
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return part, err
	}
	hash, tips := sha256.New(), strings.NewReader(protocol.FormatCommits(slices.Collect(maps.Values(part.Refs))))
	if err := newBareRepository(dir).Pipe(ctx, tips, io.MultiWriter(file, hash), "pack-objects", "--revs", "--delta-base-offset", "--window=0", "--quiet", "--stdout"); err != nil {
		return part, err
	}
	part.SHA256 = protocol.Digest(hash.Sum(nil))
	part.Bytes, err = file.Seek(0, io.SeekCurrent)
	return part, errors.Join(err, file.Truncate(part.Bytes), file.Sync())
}
