package handler

import (
	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/protocol"
)

// reserveBytes of the disk, or a quarter if that is less, are unavailable to workers, so that their stop can always be journaled.
const reserveBytes = 256 << 20

// checkWorkerMutation runs before any mutation from a worker's scope or a reviewing agent. It checks the quota
// and the free disk space, and loads the secrets that the upload must not contain.
func (c *call) checkWorkerMutation() error {
	principal, spec := c.view.Principal, c.wire.Spec
	if principal.Scope != protocol.WorkerScope && principal.Role != protocol.ReviewingAgent || spec.Guard == protocol.NotJournaled {
		return nil
	}
	var uploadBytes int64
	for _, part := range c.wire.Parts {
		uploadBytes += part.Bytes
	}
	if principal.Role.Has(protocol.Worker | protocol.ReviewingAgent) {
		if err := c.view.Attempt.CheckQuota(uploadBytes); err != nil {
			return err
		}
	}
	if uploadBytes == 0 && principal.Role == protocol.Host {
		return nil
	}
	// An upload is written twice: to the log and a pack, or to a pack and the store.
	neededBytes := 2 * uploadBytes
	if uploadBytes > protocol.MaxNoteBytes {
		neededBytes += c.sumSpooledBytes()
	}
	if err := c.checkDiskSpace(neededBytes, 1); err != nil || uploadBytes == 0 || c.isMaskedReport() {
		return err
	}
	return c.loadSecrets()
}

// checkDiskSpace refuses a write of neededBytes that would leave less than reserveFactor times the reserve free.
func (h *Handler) checkDiskSpace(neededBytes int64, reserveFactor float64) error {
	free, total, err := h.GetDiskSpace()
	if err != nil || total == 0 {
		return err
	}
	if free-neededBytes-h.Journal.Backlog() < int64(reserveFactor*float64(min(reserveBytes, total/4))) {
		return protocol.Errorf(protocol.Busy, "the authority's disk has only %d bytes free", free).WithNext("try again once space has been freed")
	}
	return nil
}

// GetDiskSpace returns the free and the total bytes of the journal's file system.
func (h *Handler) GetDiskSpace() (free, total int64, err error) {
	var disk unix.Statfs_t
	err = unix.Statfs(h.Info.JournalRepository, &disk)
	return int64(disk.Bavail) * disk.Bsize, int64(disk.Blocks) * disk.Bsize, err
}
