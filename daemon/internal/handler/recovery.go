package handler

import (
	"errors"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (h *Handler) routeRecovery() {
	route(h, protocol.StartAttempt, startAttempt)
	route(h, protocol.FinishUnscoped, replayFirst(finishUnscoped))
	route(h, protocol.ObserveAttempt, func(c *call, _ protocol.Empty) (response[protocol.Recovery], error) {
		liveness, err := observeLiveness(c.view.Attempt)
		if err != nil {
			return refuse[protocol.Recovery](err)
		}
		recovery := c.view.Attempt.DecideRecovery(liveness)
		recovery.Summary = c.addDisplayNames(recovery.Summary, c.view.Attempt)
		return respond(c, recovery)
	})
	route(h, protocol.ReconcileAttempt, func(c *call, request protocol.ReconcileRequest) (response[protocol.Observation], error) {
		liveness, err := observeLiveness(c.view.Attempt)
		if err != nil {
			return refuse[protocol.Observation](err)
		}
		return mutate(c, func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) {
			return a.Reconcile(request, liveness)
		},
			func(a *ledger.Attempt) protocol.Observation { return a.DecideRecovery(liveness).Observation })
	})
}

func observeLiveness(a *ledger.Attempt) (ledger.ProcessLiveness, error) {
	liveness := ledger.ProcessLiveness{IsLauncherAlive: a.Task.ID != "" || linuxsec.IsAlive(linuxsec.Identity(a.Launcher)), Worker: protocol.LivenessUnknown}
	worker, pane := a.Scopes[0].Child, protocol.Process{}
	if a.Agent != nil {
		worker, pane = a.Agent.Process, a.Agent.PaneProcess
	}
	if worker == (protocol.Process{}) {
		return liveness, nil
	}
	switch now, err := observeProcess(worker.PID); {
	case errors.Is(err, protocol.Missing):
		liveness.Worker = protocol.Exited
	case err != nil:
		return liveness, err
	case now.GetProcess() == worker && (pane == protocol.Process{} || slices.Contains(now.Lineage, pane)):
		liveness.Worker = protocol.Live
	}
	return liveness, nil
}
