package protocol_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

// The authorization test derives from the table, so it would follow a slip there. This one does not.
func TestProcessInAScopeCanNeverJudgeOrEndAnAttempt(t *testing.T) {
	for _, spec := range []*protocol.Spec{
		protocol.AuthorityStop.Spec, protocol.RegisterAssignment.Spec, protocol.ReserveAttempt.Spec, protocol.ReleaseChild.Spec,
		protocol.AppendPieces.Spec, protocol.AssignReview.Spec, protocol.RecordReview.Spec, protocol.TerminateAttempt.Spec,
		protocol.FinishAttempt.Spec, protocol.AttemptList.Spec, protocol.DecideReview.Spec, protocol.PickAttempt.Spec,
		protocol.OpenCheckScope.Spec, protocol.CheckReportFetch.Spec,
	} {
		if spec.Roles.Has(protocol.Worker | protocol.ReviewCommand | protocol.ReviewingAgent | protocol.Host) {
			t.Errorf("%s is open to %s", spec.Name, spec.Roles)
		}
	}
	for spec, expected := range map[*protocol.Spec]protocol.Role{
		protocol.AckPiece.Spec:        protocol.Worker | protocol.ReviewingAgent,
		protocol.BeginWork.Spec:       protocol.Worker | protocol.ReviewingAgent,
		protocol.SubmitCandidate.Spec: protocol.Worker,
		protocol.SubmitResult.Spec:    protocol.Worker,
		protocol.SubmitFindings.Spec:  protocol.ReviewingAgent,
		protocol.CheckFilesFetch.Spec: protocol.Host,
	} {
		if spec.Roles != expected {
			t.Errorf("%s is open to %s, expected %s", spec.Name, spec.Roles, expected)
		}
	}
}

func TestEveryRowOfTheTableIsComplete(t *testing.T) {
	seen := map[string]bool{}
	for _, spec := range protocol.Operations {
		if seen[spec.Name] || spec.Roles == 0 || spec.Summary == "" || spec.Guard == protocol.ByGeneration && !spec.OnAttempt {
			t.Errorf("%+v repeats a name or lacks something", *spec)
		}
		if i := slices.IndexFunc(spec.Upload, func(rule protocol.PartRule) bool { return rule.Min != rule.Max }); i >= 0 && i < len(spec.Upload)-1 {
			t.Errorf("%s: the parts after its %s could not be told apart", spec.Name, spec.Upload[i].Name)
		}
		seen[spec.Name] = true
	}
}

func TestHeaderMustFitItsOperation(t *testing.T) {
	valid := protocol.Request{AttemptID: "att-1", MutationID: "m-1", ExpectedGeneration: 1, Parts: []protocol.Part{{Bytes: 1}, {Bytes: protocol.MaxArtifactBytes}}}
	if err := protocol.SubmitResult.Check(&valid); err != nil {
		t.Fatal(err)
	}
	for name, spoil := range map[string]func(*protocol.Request){
		"no attempt":                   func(r *protocol.Request) { r.AttemptID = "" },
		"a path as the attempt":        func(r *protocol.Request) { r.AttemptID = "../att-1" },
		"an option as the attempt":     func(r *protocol.Request) { r.AttemptID = "-x" },
		"no mutation id":               func(r *protocol.Request) { r.MutationID = "" },
		"no generation":                func(r *protocol.Request) { r.ExpectedGeneration = 0 },
		"no receipt":                   func(r *protocol.Request) { r.Parts = nil },
		"a negative size":              func(r *protocol.Request) { r.Parts = []protocol.Part{{Bytes: -1}} },
		"artifacts too large together": func(r *protocol.Request) { r.Parts = append(slices.Clone(r.Parts), protocol.Part{Bytes: 1}) },
		"sizes that overflow": func(r *protocol.Request) {
			r.Parts = append(slices.Clone(r.Parts), protocol.Part{Bytes: math.MaxInt64})
		},
		"too many artifacts": func(r *protocol.Request) { r.Parts = make([]protocol.Part, protocol.MaxArtifacts+2) },
	} {
		request := valid
		spoil(&request)
		if err := protocol.SubmitResult.Check(&request); !errors.Is(err, protocol.InvalidInput) {
			t.Errorf("with %s: %v", name, err)
		}
	}
}

func TestLargestUploadOfEveryOperationCanBeDeclaredInOneFrame(t *testing.T) {
	longest := string(slices.Repeat([]byte("x"), 128))
	for _, spec := range protocol.Operations {
		request := protocol.Request{
			Op: spec.Name, Nonce: protocol.NewNonce(), AssignmentID: protocol.AssignmentID(longest), AttemptID: protocol.AttemptID(longest),
			MutationID: protocol.MutationID(longest), ExpectedGeneration: math.MaxUint64,
		}
		for _, rule := range spec.Upload {
			request.Parts = append(request.Parts, slices.Repeat([]protocol.Part{{Bytes: rule.MaxBytes / int64(rule.Max)}}, rule.Max)...)
		}
		const roomForTheBody = 512
		if encoded, err := protocol.Encode(request); err != nil || len(encoded)+roomForTheBody > protocol.MaxFrameBytes {
			t.Errorf("%s: its header takes %d bytes: %v", spec.Name, len(encoded), err)
		}
	}
}
