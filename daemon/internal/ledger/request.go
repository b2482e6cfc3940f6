package ledger

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyServiceRequested(e record.ServiceRequested) {
	service := protocol.Service{ServiceBinding: e.ServiceBinding, State: protocol.ServiceDispatched, RequestedAt: d.record.Time}
	d.Attempt.Effects = appendCopy(d.Attempt.Effects, Effect{Service: service, Input: e.Input})
	assignment := d.editAssignment()
	assignment.Services = appendCopy(assignment.Services, service)
}

func (s State) checkServiceRequested(e record.ServiceRequested) error {
	evidence, err := s.AuthorizeEffect(e.ServiceBinding, e.ReviewID != "")
	if err != nil {
		return err
	}
	earlier, err := s.Assignment.FindRepeatedRequest(e.ServiceBinding)
	if err == nil && (earlier != nil || evidence != e.EffectEvidence || e.AttemptID != s.Attempt.ID || e.InputSHA256 != e.Input.SHA256) {
		err = errors.New("it repeats a request, or names other evidence than the attempt has")
	}
	return err
}

func (d *draft) applyServiceClaimed(e record.ServiceClaimed) {
	d.editEffect(e.RequestID, func(effect *Effect) {
		effect.Dispatched, effect.Executor, effect.ExecutorUID, effect.Busy = e.Executor, e.Executor, e.UID, true
	})
}

func (s State) checkServiceClaimed(e record.ServiceClaimed) error {
	if s.Attempt.GetEffect(e.RequestID).Dispatched != (protocol.Process{}) {
		return errors.New("the request was dispatched before")
	}
	return nil
}

// RequestService decides on a request that an executor has offered to perform. One that repeats an earlier one has no events.
func (s State) RequestService(request record.ServiceRequested, claim record.ServiceClaimed, needsReview bool) (record.Events, error) {
	earlier, err := s.Assignment.FindRepeatedRequest(request.ServiceBinding)
	if earlier != nil || err != nil {
		return nil, err
	}
	if request.EffectEvidence, err = s.AuthorizeEffect(request.ServiceBinding, needsReview); err != nil {
		return nil, err
	}
	return record.Events{request, claim}, nil
}

// FindRepeatedRequest returns the request that b asks for again, or nil. Without a target, b matches only by its id.
// A delivery is repeated only by its id, because its executor can see on the forge what is still to be done.
func (a *Assignment) FindRepeatedRequest(b protocol.ServiceBinding) (*protocol.Service, error) {
	if same, err := a.FindService(b.RequestID); err == nil {
		b.Target, b.RouteSHA256 = cmp.Or(b.Target, same.Target), same.RouteSHA256
		if b != same.ServiceBinding {
			return nil, protocol.Errorf(protocol.Conflict, "request %s was made for another attempt, candidate, operation, target or input", b.RequestID).WithNext("use another request id")
		}
		return &same, nil
	}
	for _, last := range slices.Backward(a.Services) {
		if !protocol.IsDelivery(b.Operation) && last.State != protocol.ServiceSettled && last.Operation == b.Operation && last.Target == b.Target {
			if last.Head != b.Head || last.InputSHA256 != b.InputSHA256 {
				break
			}
			if last.Receiver != b.Receiver {
				return nil, protocol.Errorf(protocol.Conflict, "request %s sent the same operation, target and input to receiver %s", last.RequestID, last.Receiver).
					WithNext("if the two receivers act on different things, give their targets different names")
			}
			return &last, nil
		}
	}
	return nil, nil
}

// AuthorizeEffect returns the evidence that authorizes b, or a refusal. It accepts a b whose route is not set yet.
func (s State) AuthorizeEffect(b protocol.ServiceBinding, needsReview bool) (record.EffectEvidence, error) {
	a := s.Attempt
	if a.Unscoped || a.Registration.TaskID == "" || a.Task.IsMergeCheck {
		return record.EffectEvidence{}, protocol.Errorf(protocol.Unauthorized, "an attempt with no scope, no task or no worker of its own authorizes no effect").WithNext(hint.UseRun)
	}
	if a.Outcome.State.Ended() {
		return record.EffectEvidence{}, a.newFinishedError()
	}
	candidate := b.Candidate
	if protocol.IsDelivery(b.Operation) && s.isPassedMerge(candidate) {
		candidate = a.GetCurrentCandidate()
	}
	if err := cmp.Or(a.Gate.checkOpen(), a.checkReviewable(), a.checkCurrentCandidate(candidate), s.Assignment.checkRequestAllowed(b)); err != nil {
		return record.EffectEvidence{}, err
	}
	if len(a.Effects) >= protocol.MaxServiceRequests {
		return record.EffectEvidence{}, protocol.Invalid("an attempt has at most %d requests", protocol.MaxServiceRequests).WithNext("start another attempt")
	}
	if !needsReview && !protocol.NeedsReview(b.Operation) {
		return record.EffectEvidence{}, nil
	}
	return a.getEffectEvidence(b.Operation)
}

// getEffectEvidence requires an accepted review of the current candidate and, to make a pull request ready or merge it, its passed checks.
func (a *Attempt) getEffectEvidence(operation string) (evidence record.EffectEvidence, err error) {
	review, result, head := a.GetCurrentReview(), a.Candidates[len(a.Candidates)-1].Result, a.GetCurrentCandidate().Head.Short()
	switch {
	case review == nil || review.Verdict != protocol.Approved:
		return evidence, protocol.Errorf(protocol.Conflict, "%s needs an accepted review of candidate %s", operation, head).
			WithReason(protocol.AwaitingReview).WithNext("ask again once it is approved")
	case result == nil && !protocol.IsDelivery(operation):
		return record.EffectEvidence{ReviewID: review.ReviewID}, nil
	case result == nil || result.Verdict != protocol.VerdictSucceeded || result.Revisions != len(a.Gate.Revisions):
		return evidence, protocol.Errorf(protocol.Conflict, "%s needs a succeeded and current result of candidate %s", operation, head).WithNext("submit one, with its checks passed")
	}
	return record.EffectEvidence{ReviewID: review.ReviewID, Tests: result.Digests.Normalized}, nil
}

// CheckEvidence refuses references to anything but the current candidate's result.
func (a *Attempt) CheckEvidence(refs []protocol.EvidenceRef) error {
	result := a.Candidates[len(a.Candidates)-1].Result
	for _, ref := range refs {
		if result == nil || ref != (protocol.EvidenceRef{AttemptID: a.ID, ReceiptDigest: result.Digests.Normalized}) {
			return protocol.Errorf(protocol.Conflict, "receipt %.12s is not the result of the current candidate of attempt %s", ref.ReceiptDigest, a.ID).
				WithNext("take receipt_digest from the attempt's status, or leave the reference out")
		}
	}
	return nil
}

// checkRequestAllowed refuses b while another request is unresolved, or if b changes the route of the pull request.
func (a *Assignment) checkRequestAllowed(b protocol.ServiceBinding) error {
	for _, earlier := range a.Services {
		if !earlier.State.Resolved() {
			return newUnsettledError(earlier)
		}
	}
	if known := a.GetDelivery().Route; known != (protocol.Digest{}) && b.RouteSHA256 != (protocol.Digest{}) && b.RouteSHA256 != known {
		return protocol.Errorf(protocol.Conflict, "assignment %s was delivered to another forge, repository or branch", a.ID).WithNext("restore its parameters and the policy, or use another assignment id")
	}
	return nil
}
