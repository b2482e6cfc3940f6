// Package terminal keeps other people's text from acting on the user's terminal.
package terminal

import (
	"io"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/ace-authority/ace/protocol/lazy"
)

// visible replaces a control character with its picture.
func visible(r rune) rune {
	switch {
	case r < ' ':
		return '\u2400' + r
	case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
		return unicode.ReplacementChar
	}
	return r
}

// Line returns text as one harmless line.
func Line(text string) string { return strings.Map(visible, text) }

// noise is colours, and the carriage returns of CRLF. Their pictures would only clutter a log.
var noise = lazy.Regexp("\x1b\\[[0-9;]*[mK]|\r+(\n)")

// partialNoise is the start of noise that the next write may complete.
var partialNoise = lazy.Regexp("(?:\x1b(?:\\[[0-9;]*)?|\r+)$")

// maxPendingBytes bounds the partialNoise that a Writer holds back.
const maxPendingBytes = 64

// Writer passes lines and tabs, and makes every other control character visible.
type Writer struct {
	out *transform.Writer
	// open is set while the last line has no newline.
	open bool
	// pending is the partialNoise at the end of the last write.
	pending []byte
}

// NewWriter writes to w. Close it at the end.
func NewWriter(w io.Writer) *Writer {
	return &Writer{out: transform.NewWriter(w, runes.Map(func(r rune) rune {
		switch r {
		case '\n', '\r':
			return '\n'
		case '\t':
			return r
		}
		return visible(r)
	}))}
}

func (w *Writer) Write(p []byte) (int, error) {
	text := slices.Concat(w.pending, p)
	w.pending = partialNoise().Find(text[max(0, len(text)-maxPendingBytes):])
	if err := w.emit(text[:len(text)-len(w.pending)]); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *Writer) emit(text []byte) error {
	if text = noise().ReplaceAll(text, []byte("$1")); len(text) > 0 {
		w.open = text[len(text)-1] != '\n'
	}
	_, err := w.out.Write(text)
	return err
}

// Close ends the last line.
func (w *Writer) Close() error {
	if w.open || len(w.pending) > 0 {
		if err := w.emit(append(w.pending, '\n')); err != nil {
			return err
		}
		w.pending = nil
	}
	return w.out.Close()
}
