package handler

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

var storageErrors = []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EIO, syscall.EROFS}

// classifyError turns a handler's error into a refusal if its cause is a known
// condition of the machine. It returns any other unchanged, which the transport reports as internal.
func classifyError(err error) error {
	if _, isRefusal := errors.AsType[*protocol.Error](err); err == nil || isRefusal {
		return err
	}
	switch {
	case errors.Is(err, journal.ErrHalted):
		return engine.NewHaltedError(err)
	case errors.Is(err, journal.ErrDamaged):
		return protocol.Errorf(protocol.EvidenceUnavailable, "%v", err).WithNext("run ace-assign journal verify")
	case isStorageError(err):
		return protocol.Errorf(protocol.EvidenceUnavailable, "%v", err).WithNext("check the authority's disk and its free space, then try again")
	case linuxsec.IsResourceExhausted(err):
		return protocol.Errorf(protocol.Busy, "the authority is out of descriptors or memory: %v", err).WithNext("try again")
	case errors.Is(err, context.DeadlineExceeded):
		return protocol.Errorf(protocol.Busy, "the operation did not finish within its deadline: %v", err).WithNext("try again")
	}
	return err
}

// isStorageError compares text, because git reports an errno only on its standard error.
func isStorageError(err error) bool {
	text := strings.ToLower(err.Error())
	return slices.ContainsFunc(storageErrors, func(errno syscall.Errno) bool { return strings.Contains(text, errno.Error()) })
}
