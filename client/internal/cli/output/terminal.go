package output

import (
	"fmt"
	"os"
	"unicode/utf8"

	"golang.org/x/term"
)

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// CanRedraw reports whether ClearScreen has an effect.
func (p *Printer) CanRedraw() bool { return !p.IsJSON && isTerminal(os.Stdout) }

// ClearScreen erases the terminal and moves the cursor to its top.
func (p *Printer) ClearScreen() { fmt.Fprint(p.Stdout, "\x1b[H\x1b[2J") }

// CountVisibleRows returns how many of rows, the heading included, fit on the terminal below usedLineCount lines.
func CountVisibleRows(rows [][]string, usedLineCount int) int {
	columnCount, lineCount, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || columnCount == 0 || lineCount == 0 {
		return len(rows)
	}
	rowWidth := 0
	for i := range rows[0] {
		columnWidth := 0
		for _, row := range rows {
			columnWidth = max(columnWidth, utf8.RuneCountInString(row[i]))
		}
		rowWidth += columnWidth + 2
	}
	// The last two lines are for a message and the cursor.
	lineCount -= usedLineCount + 2
	return min(max(lineCount/((rowWidth+columnCount-1)/columnCount), 2), len(rows))
}

// PrintTransferProgress is a client's OnTransfer. It updates one line on a terminal, and writes nothing to a pipe.
func (p *Printer) PrintTransferProgress(operation string, doneBytes, totalBytes int64) {
	if !isTerminal(os.Stderr) {
		return
	}
	if fmt.Fprint(p.Stderr, "\r\x1b[K"); doneBytes < totalBytes {
		fmt.Fprintf(p.Stderr, "ace: %s: %s of %s", operation, FormatSize(doneBytes), FormatSize(totalBytes))
	}
}
