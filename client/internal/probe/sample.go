package probe

import (
	"crypto/rand"
	mathrand "math/rand/v2"
	"strings"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/protocol"
)

// markerGap is about how many bytes lie between two markers.
const markerGap = 512

// kind is a text that reaches the limit in one unit before it reaches any other.
type kind struct {
	unit protocol.Unit
	// filler returns one of the strings that the text is made of. All are of one size, whichever
	// JSON encoder a host has, so a longer sample is a larger one and a measurement can be repeated.
	filler func() string
	// control is how many of those make the positive control. A host that cuts even this is of no use.
	control int
}

func oneOf(choices ...string) func() string {
	return func() string { return choices[mathrand.IntN(len(choices))] }
}

var (
	letters = kind{protocol.InCharacters, oneOf(strings.Split("abcdefghijklmnopqrstuvwxyz    ", "")...), 8192}
	cjk     = kind{protocol.InBytes, func() string { return string(rune(0x4e00 + mathrand.IntN(0x5000))) }, 2731}
	kinds   = []kind{letters, cjk, {protocol.InLines, oneOf("a\n", "b\n"), 128}, {protocol.InSerialized, oneOf(`"`, `\`, "\t"), 4096}}
)

// sample is one tool result. Its markers are random and spread all through it, since a cut from the middle keeps both ends.
type sample struct {
	text    string
	markers []string
}

func (k kind) sample(fillers int) sample {
	var s sample
	var text strings.Builder
	next := 0
	mark := func() {
		marker := "MK" + rand.Text()[:6]
		s.markers = append(s.markers, marker)
		text.WriteString(" " + marker + "\n")
		next = text.Len() + markerGap
	}
	text.WriteString("Sample")
	for range fillers {
		if text.Len() >= next {
			mark()
		}
		text.WriteString(k.filler())
	}
	mark()
	s.text = text.String() + "End"
	return s
}

// outcome is what became of a sample.
type outcome struct {
	whole bool
	size  protocol.Size
	agent.Trial
}

// judge counts the markers in what the model saw. For a live model that is all there is to go by.
func (s sample) judge(seen string) outcome {
	o := outcome{size: protocol.Measure(s.text), Trial: agent.Trial{Bytes: len(s.text), SHA256: protocol.Sum([]byte(s.text)), Markers: len(s.markers)}}
	for _, marker := range s.markers {
		if strings.Contains(seen, marker) {
			o.MarkersSeen++
		}
	}
	o.whole = o.MarkersSeen == o.Markers
	return o
}
