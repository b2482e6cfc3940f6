package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
)

// ErrAlreadyServing means that another daemon answers on the socket.
var ErrAlreadyServing = errors.New("another daemon already serves this repository")

const (
	lockTimeout      = 2 * time.Minute
	lockPollInterval = 5 * time.Millisecond
)

// acquireLock takes the repository's daemon lock. Its holder may be starting or stopping, so it
// waits until the lock is released, or returns ErrAlreadyServing once the socket accepts a connection.
func acquireLock(ctx context.Context, layout config.Local) (*os.File, error) {
	lock, err := os.OpenFile(layout.Lock(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	for {
		err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return lock, nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			break
		}
		if conn, dialErr := linuxsec.Dial(ctx, layout.Socket(), uint32(os.Geteuid())); dialErr == nil {
			err = errors.Join(ErrAlreadyServing, conn.Close())
			break
		}
		if ctx.Err() != nil {
			err = fmt.Errorf("another process holds %s and does not answer; %s names its pid", layout.Lock(), layout.Log())
			break
		}
		time.Sleep(lockPollInterval)
	}
	return nil, errors.Join(err, lock.Close())
}
