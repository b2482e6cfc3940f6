package journal

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/wal"
)

// checkpointSize is one sector, which a disk overwrites whole or not at all.
const checkpointSize = 512

// checkpoint records the last finished publication. Recovery starts from it,
// and it exposes references that were moved while the journal was closed.
type checkpoint struct {
	Seq Seq `json:"seq"`
	refValues
	Salt     []byte `json:"salt"`
	Checksum uint32 `json:"checksum"`
}

func newCheckpoint(seq Seq, at refValues) checkpoint {
	c := checkpoint{Seq: seq, refValues: at, Salt: make([]byte, len(wal.Salt{}))}
	_, _ = rand.Read(c.Salt) // never fails
	return c
}

func (c checkpoint) sum() uint32 {
	return crc32.ChecksumIEEE(fmt.Appendf(nil, "%d %s %s %x", c.Seq, c.Execution, c.Payloads, c.Salt))
}

func (c checkpoint) encode() []byte {
	c.Checksum = c.sum()
	text, _ := json.Marshal(c) // no field can fail
	return fmt.Appendf(nil, "%-*s\n", checkpointSize-1, text)
}

func (r repository) readCheckpoint() (c checkpoint, err error) {
	text, err := os.ReadFile(r.checkpoint())
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return c, err
	}
	if json.Unmarshal(text, &c) != nil || c.Checksum != c.sum() || len(c.Salt) != len(wal.Salt{}) {
		return c, fmt.Errorf("%w: %s is missing or altered; restore the repository from a backup", ErrDamaged, r.checkpoint())
	}
	return c, nil
}

func (r repository) writeCheckpoint(c checkpoint) error {
	f, err := os.OpenFile(r.checkpoint(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.WriteAt(c.encode(), 0); err != nil {
		return err
	}
	return disk.SyncData(f)
}
