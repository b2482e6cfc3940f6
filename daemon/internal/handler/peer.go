package handler

import (
	"context"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/transport"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// PeerPolicy is a socket's check of a new connection. It may add to what is known of the caller.
type PeerPolicy func(*linuxsec.Peer, *ledger.Caller) error

// Admit checks a peer once, and returns the handler of its calls. Its role is checked at each.
func (h *Handler) Admit(peer *linuxsec.Peer, policy PeerPolicy) (transport.Handler, error) {
	caller := newCaller(peer.UID, peer.Lineage)
	if err := policy(peer, caller); err != nil {
		return nil, err
	}
	return func(ctx context.Context, wire *transport.Call) (reply transport.Response, err error) {
		c := &call{Handler: h, wire: wire, ctx: ctx, request: engine.Request{Request: &wire.Request, Spec: wire.Spec, Caller: caller}}
		defer c.cleanUp()
		if c.view, err = h.Engine.GetView(c.request); err == nil {
			err = c.checkWorkerMutation()
		}
		if err == nil {
			reply, err = h.handlers[wire.Spec](c)
		}
		return reply, classifyError(err)
	}, nil
}

func newCaller(uid uint32, lineage linuxsec.Lineage) *ledger.Caller {
	caller := &ledger.Caller{UID: uid, Session: protocol.Process(lineage.Session)}
	for _, process := range lineage.Chain {
		caller.Lineage = append(caller.Lineage, protocol.Process(process))
	}
	return caller
}

// observeProcess returns the lineage of the live process pid.
// The error is protocol.Missing only if the process was examined and does not run.
func observeProcess(pid int) (*ledger.Caller, error) {
	lineage, err := linuxsec.ReadLineage(pid)
	if linuxsec.IsResourceExhausted(err) {
		return nil, err
	}
	if err != nil || !linuxsec.IsAlive(lineage.Chain[0]) {
		return nil, protocol.Errorf(protocol.Missing, "no process with pid %d is running", pid).WithNext("name a live process")
	}
	return newCaller(0, lineage), nil
}
