package output

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

func TestReportedErrorKeepsTheContextThatWrapsIt(t *testing.T) {
	refusal := protocol.Errorf(protocol.Conflict, "the gate is closed").WithReason(protocol.GateClosed).WithDetails([]string{"piece-1"}).WithNext("take the pieces")
	refusal.FromAuthority = true
	policy := &config.Error{Cause: "the file is writable", Details: []string{"piece-1"}, Next: "take the pieces"}
	for _, test := range []struct {
		err              error
		expectedMessage  string
		expectedExitCode ExitCode
	}{
		{refusal, "the gate is closed", ExitRefused},
		{fmt.Errorf("retry att-1: %w", fmt.Errorf("read task.md: %w", refusal)), "retry att-1: read task.md: the gate is closed", ExitRefused},
		{fmt.Errorf("%w (the checkout is retained)", refusal), "the gate is closed (the checkout is retained)", ExitRefused},
		{errors.Join(refusal, errors.New("cleanup failed")), "the gate is closed; cleanup failed", ExitRefused},
		{fmt.Errorf("load the preset: %w", policy), "load the preset: the file is writable", ExitPolicy},
	} {
		reported, exitCode := Classify(test.err)
		if reported.Message != test.expectedMessage || exitCode != test.expectedExitCode || reported.Next != refusal.Next || len(reported.Details) != 1 {
			t.Errorf("%q is reported as %+v with exit code %d, expected the message %q and %d", test.err, *reported, exitCode, test.expectedMessage, test.expectedExitCode)
		}
	}
	if refusal.Message != "the gate is closed" {
		t.Errorf("Classify changed the original message to %q", refusal.Message)
	}
}

func TestFailureOfTheAuthorityExitsAsRefused(t *testing.T) {
	for _, code := range []protocol.Code{protocol.Internal, protocol.EvidenceUnavailable} {
		if _, exitCode := Classify(&protocol.Error{Code: code, FromAuthority: true}); exitCode != ExitRefused {
			t.Errorf("%s gives exit code %d, expected %d", code, exitCode, ExitRefused)
		}
	}
}
