package ledger

import (
	"cmp"

	"github.com/ace-authority/ace/protocol"
)

// Delivery is the state of an assignment's pull request, derived from its requests.
type Delivery struct {
	Forge string          `json:"forge"`
	Route protocol.Digest `json:"route_sha256"`
	Pull  int64           `json:"pull_request_number"`
	// Heads are the commits that may have been pushed, and that a later push may therefore replace.
	Heads []protocol.Commit `json:"heads"`
}

// GetDelivery derives the Delivery. A request that was settled as having no effect does not set its route.
func (a *Assignment) GetDelivery() (d Delivery) {
	for _, s := range a.Services {
		if !protocol.IsDelivery(s.Operation) {
			continue
		}
		if d.Heads, d.Pull = append(d.Heads, s.Head), cmp.Or(d.Pull, s.PullNumber); s.State != protocol.ServiceSettled {
			d.Forge, d.Route = s.Target, s.RouteSHA256
		}
	}
	return d
}

// CheckDeliveryUnchanged refuses a pull request operation if another was requested after seen was read.
// The state that its executor read from the forge, such as a draft that needs no review, may then be stale.
func (a *Assignment) CheckDeliveryUnchanged(operation string, seen Delivery) error {
	if !protocol.IsDelivery(operation) || len(a.GetDelivery().Heads) == len(seen.Heads) {
		return nil
	}
	return protocol.Errorf(protocol.Conflict, "another step of assignment %s was taken while this %s was being checked, so nothing was sent", a.ID, operation).WithNext("ask again")
}
