package adapter

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	maxPageBytes = 24 << 10
	// pageReserveBytes is the part of a page that is kept for a line number, truncationNotice and the last line.
	pageReserveBytes = 128
	truncationNotice = " [the rest of this line is omitted]"
)

type pageOptions struct {
	// startLine counts from 1. A lower value means 1.
	startLine   int
	maxBytes    int
	numberLines bool
	trimPrefix  string
}

// readPage returns the lines of input from options.startLine that fit in options.maxBytes, as valid UTF-8.
// If more lines follow, the page ends with the start_line of the next page.
func readPage(input io.Reader, options pageOptions) (string, error) {
	capacity := options.maxBytes - pageReserveBytes
	reader := bufio.NewReaderSize(input, capacity)
	var page strings.Builder
	for lineNumber := 1; ; lineNumber++ {
		line, err := readBoundedLine(reader)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return "", err
		case line == "" && page.Len() == 0:
			return fmt.Sprintf("Nothing to show: the line count is %d.", lineNumber-1), nil
		case line == "":
			return page.String(), nil
		case lineNumber < options.startLine:
			continue
		}
		line = strings.ToValidUTF8(strings.TrimPrefix(line, options.trimPrefix), "?")
		if options.numberLines {
			line = fmt.Sprintf("%d\t%s", lineNumber, line)
		}
		if page.Len() > 0 && page.Len()+len(line) > capacity {
			return fmt.Sprintf("%s[More follows: call again with start_line %d.]", &page, lineNumber), nil
		}
		page.WriteString(line)
	}
}

// readBoundedLine returns the next line with its newline, or "" at the end. It truncates a line that exceeds reader's buffer.
func readBoundedLine(reader *bufio.Reader) (string, error) {
	data, err := reader.ReadSlice('\n')
	line := string(data)
	if errors.Is(err, bufio.ErrBufferFull) {
		line += truncationNotice + "\n"
	}
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = reader.ReadSlice('\n')
	}
	return line, err
}
