package prepare

import (
	"bytes"
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

// These stand in for the id that a piece will get, whose length counts toward its size.
const (
	longestID      = "expansion-0000"
	contextPieceID = "piece-0000"
)

func fits(file File, host *protocol.Conformance) bool { return fitsWithID(longestID, file, host) }

func fitsWithID(id protocol.PieceID, file File, host *protocol.Conformance) bool {
	if len(file.Content) > protocol.MaxPieceEnvelopeBytes {
		return false
	}
	admission := protocol.Admission{Host: host}
	admission.Add(protocol.ManifestPiece{ID: id, FileRef: protocol.NewFileRef(file.Path, file.Content)}, file.Content)
	return len(admission.Faults) == 0
}

// pack joins sections into as few files as fit. One that is too large by itself gets a file of its own.
func pack(sections [][]byte, host *protocol.Conformance, name func(number int) string) (files []File) {
	for len(sections) > 0 {
		first := func(count int) File { return File{name(len(files) + 1), slices.Concat(sections[:count]...)} }
		most := 0
		for size := 0; most < len(sections) && size <= protocol.MaxPieceEnvelopeBytes; most++ {
			size += len(sections[most])
		}
		count := max(1, sort.Search(most, func(i int) bool { return !fits(first(i+1), host) }))
		files, sections = append(files, first(count)), sections[count:]
	}
	return files
}

// splitFile cuts a UTF-8 file into parts that each fit in a piece, and that concatenate to the file. It cuts at
// headings, and within a section only if that is too large.
func splitFile(file File, host *protocol.Conformance) []File {
	formatPartPath := func(number int) string { return protocol.FormatPartPath(file.Path, number) }
	fitsInPart := func(content []byte) bool { return fits(File{formatPartPath(protocol.MaxPieces), content}, host) }
	var chunks [][]byte
	for _, section := range sections(file.Content) {
		for len(section) > 0 {
			end := findCutOffset(section, fitsInPart)
			chunks, section = append(chunks, section[:end]), section[end:]
		}
	}
	return pack(chunks, host, formatPartPath)
}

// findCutOffset returns the length of the prefix of text that goes into one part: all of text if it fits, or else up to
// the last paragraph, line, word or character that does. The result is positive even if nothing fits.
func findCutOffset(text []byte, fitsInPart func([]byte) bool) int {
	if fitsInPart(text) {
		return len(text)
	}
	alignToRune := func(offset int) int {
		for offset < len(text) && !utf8.RuneStart(text[offset]) {
			offset++
		}
		return offset
	}
	length := sort.Search(min(len(text), protocol.MaxPieceEnvelopeBytes), func(i int) bool { return !fitsInPart(text[:alignToRune(i+1)]) })
	end := alignToRune(max(length, 1))
	for _, separator := range []string{"\n\n", "\n\r\n"} {
		// An earlier paragraph boundary would leave the part more than half empty.
		if index := bytes.LastIndex(text[:end], []byte(separator)); index > end/2 {
			return index + len(separator)
		}
	}
	for _, separator := range []byte{'\n', ' '} {
		if index := bytes.LastIndexByte(text[:end], separator); index >= 0 {
			return index + 1
		}
	}
	return end
}

var (
	heading   = lazy.Regexp(`^ {0,3}#{1,6}[ \t]`)
	underline = lazy.Regexp(`^ {0,3}(={3,}|-{3,})\s*$`)
	fence     = lazy.Regexp("^\\s*(`{3,}|~{3,})([^`]*)$")
)

// sections cuts text before each Markdown or underlined heading that is not in a code block.
func sections(text []byte) (list [][]byte) {
	var openFence []byte
	start, previous, at := 0, -1, 0 // previous is the line before, unless that was blank
	cutAt := func(end int) {
		if end > start {
			list, start = append(list, text[start:end]), end
		}
	}
	for whole := range bytes.Lines(text) {
		line := bytes.TrimPrefix(whole, []byte("\ufeff"))
		switch marks := fence().FindSubmatch(line); {
		case openFence != nil:
			if marks != nil && bytes.HasPrefix(marks[1], openFence) && len(bytes.TrimSpace(marks[2])) == 0 {
				openFence = nil
			}
		case marks != nil:
			openFence = marks[1]
		case heading().Match(line):
			cutAt(at)
		case underline().Match(line):
			cutAt(previous)
		}
		if previous = at; len(bytes.TrimSpace(line)) == 0 || fence().Match(line) {
			previous = -1
		}
		at += len(whole)
	}
	cutAt(len(text))
	return list
}
