package slot

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

// recordOnLowDisk sends output to an authority that refuses what lies past a log's start while isLow returns true.
func recordOnLowDisk(t *testing.T, output []byte, isLow func() bool) []byte {
	r := &recorder{complete: make(chan struct{}), sent: make(chan struct{}), more: make(chan struct{}, 1)}
	var log []byte
	refused := make(chan struct{}, 1)
	go r.send(func(request protocol.AppendOutputRequest, chunk []byte) error {
		if request.Offset != int64(len(log)) || request.Final && len(chunk) > protocol.MaxLowDiskOutputBytes {
			t.Errorf("%d bytes came with %+v, for a log of %d", len(chunk), request, len(log))
		}
		if len(log)+len(chunk) > protocol.MaxLowDiskOutputBytes && !request.Final && isLow() {
			select {
			case refused <- struct{}{}:
			default:
			}
			return protocol.Errorf(protocol.Busy, "the disk is low")
		}
		log = append(log, chunk...)
		return nil
	})
	_, _ = r.Write(output)
	<-refused
	close(r.complete)
	close(r.more)
	<-r.sent
	return log
}

func TestLogOnALowDiskKeepsItsStartAndItsEnd(t *testing.T) {
	log := string(recordOnLowDisk(t, []byte("start"+strings.Repeat("x", 1<<20)+"end"), func() bool { return true }))
	if !strings.HasPrefix(log, "start") || !strings.HasSuffix(log, "end") || !strings.Contains(log, "because the authority's disk is low") || len(log) > 2*protocol.MaxLowDiskOutputBytes {
		t.Errorf("the log has %d bytes, expected its start, a notice and its end", len(log))
	}
}

func TestLogIsWholeIfSpaceIsFreed(t *testing.T) {
	output, callCount := bytes.Repeat([]byte("0123456789"), 100_000), 0
	if log := recordOnLowDisk(t, output, func() bool { callCount++; return callCount == 1 }); !bytes.Equal(log, output) {
		t.Errorf("the log has %d bytes, expected all %d", len(log), len(output))
	}
}
