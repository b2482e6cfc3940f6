// Package handler implements the protocol's operations. A handler gathers the
// facts and payloads that the ledger needs, and leaves the decision to it.
package handler

import (
	"fmt"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/daemon/internal/store"
	"github.com/ace-authority/ace/daemon/internal/transport"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/linuxsec/crashpoint"
	"github.com/ace-authority/ace/protocol"
)

// catalogCacheSize is the number of parsed catalogs, and of plans, that are cached.
const catalogCacheSize = 64

// nameCacheSize is the number of task names that are cached.
const nameCacheSize = 4096

// Handler serves the operations of one project.
type Handler struct {
	Info protocol.AuthorityInfo
	// WorkerActor is the name that receipts must be attributed to, in local mode. Slots is nil there.
	WorkerActor string
	Slots       *Slots
	// CanReview reports whether a process has an account that may review.
	CanReview func(pid int) bool
	// Stop begins an orderly shutdown.
	Stop      func()
	Engine    *engine.Engine
	Journal   *journal.Journal
	Store     *store.Store
	Scopes    *scope.Manager
	Scheduler *scheduler.Scheduler
	// Executors has no receivers under the launch composition.
	Executors *dispatch.Executors

	handlers         map[*protocol.Spec]func(*call) (transport.Response, error)
	names            *lru.Cache[string, string]
	accounts         sync.Map // uid to name
	executorWatchers sync.WaitGroup
	catalogs         *lru.Cache[string, []catalogEntry]
	plans            *lru.Cache[string, protocol.Plan]
}

// Init must be called before Admit. It fails if an operation of the table has no handler.
func (h *Handler) Init() (err error) {
	h.handlers = map[*protocol.Spec]func(*call) (transport.Response, error){}
	h.routeTasks()
	h.routeRunner()
	h.routeMerges()
	h.routeLaunch()
	h.routeSlots()
	h.routeSandboxReports()
	h.routeDelivery()
	h.routeResults()
	h.routeReviews()
	h.routeChecks()
	h.routeClosing()
	h.routeScopeExit()
	h.routeRecovery()
	h.routeEffects()
	h.routeInbox()
	h.routeAuthority()
	h.routeStatus()
	h.routeEvidence()
	for _, spec := range protocol.Operations {
		if h.handlers[spec] == nil {
			return fmt.Errorf("the operation %s has no handler", spec.Name)
		}
	}
	if h.names, err = lru.New[string, string](nameCacheSize); err != nil {
		return err
	}
	if h.plans, err = lru.New[string, protocol.Plan](catalogCacheSize); err != nil {
		return err
	}
	h.catalogs, err = lru.New[string, []catalogEntry](catalogCacheSize)
	return err
}

type handlerFunc[Req, Rep any] func(*call, Req) (response[Rep], error)

// route sets an operation's handler. It is called only for authorized callers, with a valid body.
func route[Req, Rep any](h *Handler, op protocol.Op[Req, Rep], handle handlerFunc[Req, Rep]) {
	h.handlers[op.Spec] = func(c *call) (transport.Response, error) {
		var body Req
		if err := protocol.Decode(c.wire.Body, &body); err != nil {
			return transport.Response{}, err
		}
		if body, ok := any(body).(interface{ Validate() error }); ok {
			if err := body.Validate(); err != nil {
				return transport.Response{}, err
			}
		}
		crashpoint.Reach("receiving", op.Name)
		result, err := handle(c, body)
		crashpoint.Reach("answering", op.Name)
		return transport.Response{Body: result.Reply, Position: result.Position, Parts: result.parts}, err
	}
}
