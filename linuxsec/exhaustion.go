package linuxsec

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

var exhaustionErrors = []error{unix.EMFILE, unix.ENFILE, unix.ENOMEM, unix.ENOBUFS, unix.EAGAIN}

// IsResourceExhausted reports whether err is a transient lack of descriptors or kernel memory.
// Such an error says nothing about the process or socket that was being examined.
func IsResourceExhausted(err error) bool {
	return slices.ContainsFunc(exhaustionErrors, func(errno error) bool { return errors.Is(err, errno) })
}
