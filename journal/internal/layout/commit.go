// Package layout decides how entries and payloads are arranged as git objects.
// It does no I/O of its own.
package layout

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/ace-authority/ace/journal/internal/object"
)

const (
	identity     = "ACE authority <ace@localhost> "
	rangeTrailer = "\nEntries: "
)

// Commit is a commit of the execution history. It adds the entries First to
// Last; the root commit adds none, and both are zero.
type Commit struct {
	Tree, Parent object.ID
	First, Last  uint64
}

// Encode returns the commit's content, with one summary for each entry.
func (c Commit) Encode(unixTime int64, summaries []string) []byte {
	out := fmt.Appendf(make([]byte, 0, 320+80*len(summaries)), "tree %s\n", c.Tree)
	if c.Last > 0 {
		out = fmt.Appendf(out, "parent %s\n", c.Parent)
	}
	out = fmt.Appendf(out, "author %s%d +0000\ncommitter %[1]s%[2]d +0000\n\n", identity, unixTime)
	if len(summaries) == 1 {
		out = appendLine(out, summaries[0])
	} else {
		out = fmt.Appendf(out, "Record entries %d to %d\n\n", c.First, c.Last)
		for i, summary := range summaries {
			out = appendLine(append(strconv.AppendUint(out, c.First+uint64(i), 10), ' '), summary)
		}
	}
	return fmt.Appendf(out, "%s%d-%d\n", rangeTrailer, c.First, c.Last)
}

// appendLine keeps a summary from adding lines, or a NUL that git would refuse.
func appendLine(out []byte, summary string) []byte {
	return append(append(out, strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, summary)...), '\n')
}

// ParseCommit decodes what Encode wrote.
func ParseCommit(content []byte) (c Commit, err error) {
	rest, ok := cutID(content, "tree ", &c.Tree)
	_, hasParent := cutID(rest, "parent ", &c.Parent)
	if at := bytes.LastIndex(content, []byte(rangeTrailer)); ok && at >= 0 {
		first, last, _ := strings.Cut(strings.TrimSpace(string(content[at+len(rangeTrailer):])), "-")
		if c.First, err = strconv.ParseUint(first, 10, 64); err == nil {
			c.Last, err = strconv.ParseUint(last, 10, 64)
		}
		if err == nil && c.First <= c.Last && hasParent == (c.First > 0) {
			return c, nil
		}
	}
	return c, fmt.Errorf("%w: the commit with tree %s was not written by a journal", object.ErrDamaged, c.Tree)
}

func cutID(content []byte, prefix string, id *object.ID) (rest []byte, ok bool) {
	line, rest, _ := bytes.Cut(content, []byte{'\n'})
	value, ok := bytes.CutPrefix(line, []byte(prefix))
	return rest, ok && id.UnmarshalText(value) == nil
}
