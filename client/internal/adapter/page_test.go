package adapter

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"pgregory.net/rapid"
)

const testPageBytes = 256

var continuation = regexp.MustCompile(`\[More follows: call again with start_line (\d+)\.\]$`)

// readAllPages follows each page's start_line, and requires every page to be valid UTF-8 of at most testPageBytes.
func readAllPages(t rapid.TB, input string) (text string) {
	for startLine := 0; ; {
		page, err := readPage(strings.NewReader(input), pageOptions{startLine: startLine, maxBytes: testPageBytes, numberLines: true})
		if err != nil || len(page) > testPageBytes || !utf8.ValidString(page) {
			t.Fatalf("start_line %d: error %v, and a page of %d bytes: %q", startLine, err, len(page), page)
		}
		text += continuation.ReplaceAllString(page, "")
		match := continuation.FindStringSubmatch(page)
		if match == nil {
			return text
		}
		startLine, _ = strconv.Atoi(match[1])
	}
}

func TestPagesHaveEveryLineOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var input, expected string
		for i, line := range rapid.SliceOfN(rapid.StringMatching(`[a設\r]{0,40}`), 1, 30).Draw(t, "lines") {
			input, expected = input+line+"\n", fmt.Sprintf("%s%d\t%s\n", expected, i+1, line)
		}
		if actual := readAllPages(t, input); actual != expected {
			t.Fatalf("got %q, expected %q", actual, expected)
		}
	})
}

func TestLineLongerThanAPageIsTruncatedWithANotice(t *testing.T) {
	actual := readAllPages(t, strings.Repeat("設", 1000)+"\n\xff\nlast")
	if expected := "1\t" + strings.Repeat("設", 42) + "?" + truncationNotice + "\n2\t?\n3\tlast"; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestStartLinePastTheEndGivesTheLineCount(t *testing.T) {
	page, err := readPage(strings.NewReader("one\ntwo"), pageOptions{startLine: 3, maxBytes: testPageBytes})
	if err != nil || !strings.Contains(page, "the line count is 2") {
		t.Errorf("got %q, %v", page, err)
	}
}

func TestReadErrorIsNotReportedAsTheEndOfTheInput(t *testing.T) {
	input := io.MultiReader(strings.NewReader("one\n"), iotest.ErrReader(io.ErrClosedPipe))
	if page, err := readPage(input, pageOptions{maxBytes: testPageBytes}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %q, %v", page, err)
	}
}
