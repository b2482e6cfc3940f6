package handler

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestLogExcerptKeepsBothEndsInConstantMemory(t *testing.T) {
	for _, size := range []int{logHeadBytes + logTailBytes, logWindowBytes + 1, 2*logWindowBytes + 1, 20 * logWindowBytes} {
		log := "start" + strings.Repeat("x", size-len("startend\n")) + "end\n"
		excerpt := new(logExcerpt)
		for chunk := range slices.Chunk([]byte(log), 30000) {
			_, _ = excerpt.Write(chunk)
		}
		expected := log
		if omittedBytes := size - logHeadBytes - logTailBytes; omittedBytes > 0 {
			expected = fmt.Sprintf("%s\n[%d bytes are left out here]\n%s", log[:logHeadBytes], omittedBytes, log[size-logTailBytes:])
		}
		if actual := excerpt.String(); actual != expected {
			t.Errorf("excerpt of %d bytes is %q, expected %q", size, actual, expected)
		}
		if retainedBytes := cap(excerpt.head) + cap(excerpt.tail); retainedBytes > 4*logWindowBytes {
			t.Errorf("excerpt of %d bytes retains %d", size, retainedBytes)
		}
	}
}
