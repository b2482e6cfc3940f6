package session

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
)

func TestFirstArgumentIsTheTargetUnlessItIsAnOperand(t *testing.T) {
	const usageError = "(usage error)"
	for _, test := range []struct {
		operands       Operands
		attemptFlag    string
		isInsideScope  bool
		args           string
		expectedTarget string
	}{
		{NoOperands, "", false, "fix", "fix"},
		{NoOperands, "", true, "fix", "fix"},
		{NoOperands, "fix", false, "fix", "fix"},
		{NoOperands, "other", false, "fix", usageError},
		{NoOperands, "", false, "fix more", usageError},
		{OneOperand, "", false, "fix text", "fix"},
		{OneOperand, "", false, "text", ""},
		{OneOperand, "fix", false, "text", "fix"},
		{OneOperand, "", false, "", usageError},
		{OptionalOperand, "", false, "fix", "fix"},
		{OptionalOperand, "fix", false, "worker.log", "fix"},
		{OptionalOperand, "", true, "worker.log", ""},
		{OptionalOperand, "", true, "fix worker.log", "fix"},
		{AnyOperands, "", false, "fix a.log b.log", "fix"},
		{AnyOperands, "fix", false, "a.log b.log", "fix"},
	} {
		s := &Session{TargetName: test.attemptFlag, GetScope: func() (client.Scope, bool) { return client.Scope{}, test.isInsideScope }}
		err := s.ParseTargetArgument(test.operands)(new(cobra.Command), strings.Fields(test.args))
		actualTarget := s.TargetName
		if err != nil {
			actualTarget = usageError
		}
		if actualTarget != test.expectedTarget {
			t.Errorf("%+v: the target is %q, with error %v", test, actualTarget, err)
		}
	}
}
