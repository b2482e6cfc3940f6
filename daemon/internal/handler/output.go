package handler

import (
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/protocol"
)

// appendOutput answers Busy while the disk is low. The host then keeps the output in memory, and tries again.
func appendOutput(c *call, request protocol.AppendOutputRequest) (emptyResponse, error) {
	chunk, err := c.readPart()
	if err != nil {
		return emptyResponse{}, err
	}
	spool := c.Scopes.GetSpool(c.getScopeRef(c.view.Principal.Scope))
	if spool == nil {
		return emptyResponse{}, newClosedScopeError(c.view.Principal.Scope)
	}
	// A log stops well before the reserve, so that the worker's commits still fit. Its start and its end say why a worker
	// failed, so the start is always taken, and the end may use half of the reserve.
	size, reserveFactor := int64(len(chunk)), 1.5
	if request.Final && size <= protocol.MaxLowDiskOutputBytes {
		reserveFactor = 0.5
	}
	if request.Offset+size > protocol.MaxLowDiskOutputBytes {
		if err := c.checkDiskSpace(2*size+c.sumSpooledBytes(), reserveFactor); err != nil {
			return emptyResponse{}, err
		}
	}
	return emptyResponse{}, spool.Append(request.Offset, chunk)
}

// sumSpooledBytes returns the size of the open scopes' logs. Each is copied into the journal when its scope closes.
func (h *Handler) sumSpooledBytes() (total int64) {
	for _, attempt := range h.Engine.ListActiveAttempts() {
		for i := range attempt.Scopes {
			if spool := h.Scopes.GetSpool(scope.NewRef(attempt.ID, &attempt.Scopes[i])); spool != nil {
				total += spool.GetSize()
			}
		}
	}
	return total
}

func readOutput(c *call, request protocol.ReadOutputRequest) (response[protocol.Output], error) {
	found, err := c.view.Attempt.FindScope(request.Scope)
	if err != nil {
		return refuse[protocol.Output](err)
	}
	if found.Log != nil {
		source, err := c.streamBlob(*found.Log, request.Offset)
		if err != nil {
			return refuse[protocol.Output](err)
		}
		return respond(c, protocol.Output{Done: true}, source)
	}
	// After an empty reply the reader calls again, and then gets the journaled log.
	var chunk []byte
	timeout := protocol.PollTimeout
	if request.NoWait {
		timeout = 0
	}
	if spool := c.Scopes.GetSpool(c.getScopeRef(request.Scope)); spool != nil {
		chunk, err = spool.Read(c.newWaitContext(timeout), request.Offset)
	}
	if err != nil {
		return refuse[protocol.Output](err)
	}
	return respond(c, protocol.Output{Done: request.NoWait && len(chunk) == 0 || c.view.Attempt.Unscoped}, protocol.BytesSource(chunk))
}
