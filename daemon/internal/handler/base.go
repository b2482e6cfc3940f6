package handler

import (
	"crypto/sha256"
	"io"

	"github.com/ace-authority/ace/protocol"
)

func importBase(c *call, request protocol.ImportBaseRequest) (response[protocol.BaseState], error) {
	state := protocol.BaseState{Imported: true}
	var err error
	switch {
	case c.wire.CountRemainingParts() > 0 && (request.Deepen || !c.Store.HasBase(c.newWorkContext(), request.Head)):
		err = c.receiveBase(request)
	case c.Store.GetSharedPath() != "":
		err = c.Store.ImportBase(c.newWorkContext(), request.Head)
	case !c.Store.HasBase(c.newWorkContext(), request.Head):
		state.Imported = false
		state.Known, err = c.Store.ListKnownBases(c.newWorkContext())
	}
	if err == nil {
		state.Shallow, err = c.Store.ListShallow()
		state.Shallow = state.Shallow[max(len(state.Shallow)-protocol.MaxShallow, 0):]
	}
	if err != nil {
		return refuse[protocol.BaseState](err)
	}
	return respond(c, state)
}

// receiveBase streams a pack to git. It is outside the journal: the store is its only copy.
func (c *call) receiveBase(request protocol.ImportBaseRequest) error {
	part, reader, err := c.wire.NextPart(c.ctx)
	if err != nil {
		return err
	}
	hash := sha256.New()
	return c.Store.ImportPack(c.newWorkContext(), request, io.TeeReader(reader, hash), func() error { return part.Check(protocol.Digest(hash.Sum(nil))) })
}

func (c *call) checkBase(base protocol.Commit) error {
	if !c.Store.HasBase(c.newWorkContext(), base) {
		return protocol.Errorf(protocol.Missing, "the authority does not have the base %s", base.Short()).WithNext("call %s first", protocol.ImportBase.Name)
	}
	return nil
}
