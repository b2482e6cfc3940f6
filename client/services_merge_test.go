package client

import (
	"testing"
	"time"

	"github.com/ace-authority/ace/protocol"
)

func TestRefusalsOfSixHoursLeaveRequestsForOtherSteps(t *testing.T) {
	const reservedRequestCount = 24
	var elapsed time.Duration
	for refusalCount := 1; refusalCount <= protocol.MaxServiceRequests-reservedRequestCount; refusalCount++ {
		elapsed += getRefusalDelay(refusalCount)
	}
	if elapsed < 6*time.Hour {
		t.Errorf("refusals leave fewer than %d requests after %s, expected at least 6h", reservedRequestCount, elapsed)
	}
}
