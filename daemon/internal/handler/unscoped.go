package handler

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func startAttempt(c *call, request protocol.StartRequest) (response[protocol.Reservation], error) {
	event, err := c.buildStartEvent(request)
	if err == nil {
		err = c.Store.ImportBase(c.newWorkContext(), request.BaseHead)
	}
	if err != nil {
		return refuse[protocol.Reservation](err)
	}
	id := protocol.NewAttemptID()
	outcome, err := engine.Mutate(c.Engine, &engine.Mutation[protocol.Reservation]{
		Request: c.request, Assignment: request.AssignmentID, NewAttempt: id,
		Decide: func(state ledger.State, _ ledger.Principal) (record.Events, error) {
			return ledger.StartAttempt(state.Assignment, event)
		},
		Reply: func(ledger.State) protocol.Reservation { return protocol.Reservation{AttemptID: id} },
	})
	if errors.Is(err, protocol.Conflict) {
		for _, holder := range c.Engine.ListActiveAttempts() {
			if holder.AssignmentID == request.AssignmentID && holder.IsRepeatedBy(event) {
				return respond(c, protocol.Reservation{AttemptID: holder.ID})
			}
		}
	}
	return response[protocol.Reservation]{Outcome: outcome}, err
}

// buildStartEvent takes the agent's identity from the kernel. The pids in request must be ancestors of the caller.
func (c *call) buildStartEvent(request protocol.StartRequest) (event record.AttemptStarted, err error) {
	caller := c.request.Caller
	if c.Slots != nil {
		return event, protocol.Errorf(protocol.Unauthorized, "a protected attempt always has a scope").WithNext("use ace-assign run")
	}
	if uid, err := linuxsec.RealUID(caller.GetProcess().PID); err != nil || uid != caller.UID {
		return event, protocol.Errorf(protocol.Unauthorized, "this process's real and effective uids differ").WithNext("start it without a set-uid program")
	}
	ancestor := func(pid int) protocol.Process {
		i := slices.IndexFunc(caller.Lineage, func(p protocol.Process) bool { return p.PID == pid })
		if i < 0 {
			err = protocol.Errorf(protocol.Unauthorized, "pid %d is not an ancestor of this process", pid).WithNext("have the agent run this command itself")
			return protocol.Process{}
		}
		return caller.Lineage[i]
	}
	event = record.AttemptStarted{Step: request.Step, BaseHead: request.BaseHead, WorkerActor: c.WorkerActor}
	if request.AgentPID != 0 {
		event.Agent = &protocol.AgentBinding{Process: ancestor(request.AgentPID)}
		if request.PanePID != 0 {
			event.Agent.Pane, event.Agent.PaneProcess = fmt.Sprintf("%%%d", request.Pane), ancestor(request.PanePID)
		}
	}
	return event, err
}

func finishUnscoped(c *call, _ protocol.Empty) (response[protocol.Outcome], error) {
	upload, err := c.receiveResult(ledger.GetResultID(1))
	if err != nil {
		return refuse[protocol.Outcome](err)
	}
	decide := func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) {
		return a.FinishUnscoped(c.Info.ProjectID, upload)
	}
	if _, err = decide(c.view.Attempt, c.view.Principal); err == nil {
		err = c.Store.ImportDescendant(c.newWorkContext(), c.view.Attempt.BaseHead, upload.Receipt.Head, upload.Receipt.Verdict == protocol.VerdictSucceeded)
	}
	if err != nil {
		return refuse[protocol.Outcome](err)
	}
	return mutate(c, decide, func(a *ledger.Attempt) protocol.Outcome { return a.Outcome })
}
