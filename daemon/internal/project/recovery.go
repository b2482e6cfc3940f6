package project

import (
	"context"
	"errors"
	"time"
)

// errRecoverable ends a daemon whose journal had halted, once the next one could open it.
var errRecoverable = errors.New("the journal had halted, and the cause is gone; the next daemon recovers it")

// recoveryPollInterval separates the checks of a halted journal.
const recoveryPollInterval = time.Second

// awaitRecovery returns errRecoverable if the journal halts and its cause then goes away, and nil when ctx ends.
// Until then the daemon stays, to report the cause.
func (p *Project) awaitRecovery(ctx context.Context) error {
	select {
	case <-p.Handler.Journal.Halts():
	case <-ctx.Done():
		return nil
	}
	for tick, loggedCause := time.Tick(recoveryPollInterval), ""; ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return nil
		}
		obstacle := p.Handler.Journal.Obstacle()
		if obstacle == nil {
			return errRecoverable
		}
		if loggedCause != obstacle.Error() {
			loggedCause = obstacle.Error()
			p.Log.Error().Err(obstacle).Msg("the journal cannot recover yet")
		}
	}
}
