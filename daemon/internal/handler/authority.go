package handler

import "github.com/ace-authority/ace/protocol"

func (h *Handler) routeAuthority() {
	route(h, protocol.AuthorityStatus, getAuthorityStatus)
	route(h, protocol.AuthorityStop, func(c *call, body protocol.Empty) (response[protocol.AuthorityInfo], error) {
		defer h.Stop()
		return getAuthorityStatus(c, body)
	})
	route(h, protocol.RebuildIndex, func(c *call, body protocol.Empty) (response[protocol.AuthorityInfo], error) {
		if err := h.Engine.DropIndex(); err != nil {
			return refuse[protocol.AuthorityInfo](err)
		}
		defer h.Stop()
		return getAuthorityStatus(c, body)
	})
}

// getAuthorityStatus publishes the journal first, so that stock git can read every record that the reply counts.
func getAuthorityStatus(c *call, _ protocol.Empty) (response[protocol.AuthorityInfo], error) {
	info := c.Info
	if err := c.Journal.Publish(); err != nil {
		info.Halted = err.Error()
	}
	last, _ := c.Journal.Head()
	info.Records, info.Slots, info.Draining = uint64(last), c.ListSlotStates(), c.IsDraining()
	return respond(c, info)
}
