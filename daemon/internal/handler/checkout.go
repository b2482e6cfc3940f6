package handler

import (
	"cmp"

	"github.com/ace-authority/ace/protocol"
)

func fetchCheckout(c *call, request protocol.CheckoutRequest) (response[protocol.Checkout], error) {
	checkout, err := c.selectCheckout(request)
	if err == nil {
		checkout.Shallow, err = c.Store.ListShallow()
	}
	if err != nil {
		return refuse[protocol.Checkout](err)
	}
	if checkout.Store != "" {
		return c.respondWithSharedBase(checkout)
	}
	var have protocol.Commit
	if request.HaveOrigin {
		have = c.view.Attempt.Task.Origin
	}
	if request.HaveBase {
		have = c.view.Attempt.BaseHead
	}
	// A slot's files count against its memory, so it gets only the recent part of a long history.
	var boundaries []protocol.Commit
	if c.view.Principal.Role == protocol.Host {
		if boundaries, err = c.Store.FindHistoryBoundaries(c.newWorkContext(), c.view.Attempt.BaseHead, protocol.MaxShallow-len(checkout.Shallow)); err != nil {
			return refuse[protocol.Checkout](err)
		}
	}
	if request.Origin && boundaries == nil {
		boundaries = []protocol.Commit{checkout.Head}
	}
	pack, err := c.Store.CreatePack(c.newWorkContext(), checkout.Head, have, boundaries)
	if err != nil {
		return refuse[protocol.Checkout](err)
	}
	checkout.Shallow = append(checkout.Shallow, boundaries...)
	return respond(c, checkout, pack)
}

// respondWithSharedBase answers a local scope. It borrows its imported base, and gets the rest of its head's history as a pack.
func (c *call) respondWithSharedBase(checkout protocol.Checkout) (response[protocol.Checkout], error) {
	base, err := c.Store.ShareBase(c.newWorkContext(), cmp.Or(c.view.Attempt.Task.Origin, c.view.Attempt.BaseHead))
	if err != nil {
		return refuse[protocol.Checkout](err)
	}
	if base == checkout.Head {
		return respond(c, checkout)
	}
	pack, err := c.Store.CreatePack(c.newWorkContext(), checkout.Head, base, nil)
	if err != nil {
		return refuse[protocol.Checkout](err)
	}
	return respond(c, checkout, pack)
}

func (c *call) selectCheckout(request protocol.CheckoutRequest) (checkout protocol.Checkout, err error) {
	attempt, principal := c.view.Attempt, c.view.Principal
	if principal.Role == protocol.Host {
		own := attempt.GetScope(principal.Scope)
		checkout.Head, checkout.Store = own.Head, c.Store.GetSharedPath()
		checkout.FromSnapshot = principal.Scope == protocol.WorkerScope && attempt.RetryOf != ""
		checkout.Check, checkout.HasReviewFiles = own.Check, attempt.FindReviewFiles(own) != nil
		if own.RunsReviewCommand() {
			checkout.Check.Target = cmp.Or(own.Check.Target, protocol.OnCandidate)
		}
		err = c.decodeBlob(own.Plan, &checkout.Plan)
		return checkout, err
	}
	if principal.Role == protocol.Executor {
		return protocol.Checkout{Head: attempt.FindEffectByExecutor(principal.GetProcess()).Head, Store: c.Store.GetSharedPath()}, nil
	}
	generation, err := attempt.SelectCandidate(request.CandidateGeneration)
	switch {
	case err != nil:
	case request.Origin:
		checkout.Head = cmp.Or(attempt.Task.Origin, attempt.BaseHead)
	case request.Snapshot && (attempt.Snapshot == "" || principal.Role == protocol.Reviewer):
		err = protocol.Errorf(protocol.Missing, "attempt %s has no snapshot for you to fetch", attempt.ID).WithNext("ace-assign show %s says what it did", attempt.ID)
	case request.Snapshot:
		checkout.Head = attempt.Snapshot
	case generation == 0:
		err = protocol.Errorf(protocol.Missing, "attempt %s has no candidate", attempt.ID).WithNext("ace-assign show %s says what it did", attempt.ID)
	case principal.Role == protocol.Reviewer && generation != attempt.GetCurrentCandidate().CandidateGeneration:
		err = protocol.Errorf(protocol.Unauthorized, "a reviewer may fetch only the candidate under review")
	default:
		checkout.Head = attempt.Candidates[generation].Head
	}
	// The tombstone of a candidate that was checked again may be that of another attempt.
	if err = cmp.Or(err, attempt.CheckNotRedacted(checkout.Head)); err == nil && attempt.Task.ID != "" && !attempt.Task.IsMergeCheck {
		err = c.Store.CheckStored(c.newWorkContext(), checkout.Head)
	}
	return checkout, err
}

// fetchCandidates leaves out a task that has not succeeded, and a candidate that was redacted.
func fetchCandidates(c *call, request protocol.CandidatesRequest) (emptyResponse, error) {
	var heads, origins []protocol.Commit
	for _, id := range request.Tasks {
		task, err := c.Engine.GetTask(id)
		if err != nil {
			return emptyResponse{}, err
		}
		if task.State == protocol.TaskSucceeded {
			heads, origins = append(heads, task.Head), append(origins, task.Policy.Base)
		}
	}
	pack, err := c.Store.CreateCandidatesPack(c.newWorkContext(), heads, origins)
	if err != nil {
		return emptyResponse{}, err
	}
	return respond(c, protocol.Empty{}, pack)
}
