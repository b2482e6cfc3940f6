package prepare

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ace-authority/ace/protocol"
)

// smallHost takes about 1,500 bytes of content in a piece.
var smallHost = &protocol.Conformance{Agent: "small", Whole: protocol.Size{Bytes: 2000, Characters: 2000, Lines: 2000, Serialized: 4000}}

func TestSectionsStartAtHeadingsOutsideCode(t *testing.T) {
	// Each | is where a section starts.
	for _, marked := range []string{
		"Intro\n|# One\ntext\n|### Two\n|   ## Indented",
		"\ufeff# One\r\ntext\r\n|## Two\r\n",
		"Intro\r\n\r\n|Title\r\n=====\r\ntext\r\n\r\n|Next\r\n---\r\n",
		"#hashtag\n    # code\n####### seven\n\n---\n",
		"\ufeff```sh\r\n# comment\r\n```\r\n|# One\r\n",
		"````\n```\n# quoted\n```\n````\n---\n|# One\n~~~\n# never closed\n",
		"```inline``` code\n|# 見出し\n",
	} {
		var got []string
		for _, section := range sections([]byte(strings.ReplaceAll(marked, "|", ""))) {
			got = append(got, string(section))
		}
		if want := strings.Split(marked, "|"); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPartsAreAdmittedAndJoinToTheFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		end := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line end")
		content := []byte(rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark"))
		for range rapid.IntRange(1, 40).Draw(t, "sections") {
			word := rapid.SampledFrom([]string{"text ", "設計", `<"`, end}).Draw(t, "word")
			content = append(content, "# Title"+end+strings.Repeat(word, rapid.IntRange(0, 200).Draw(t, "words"))+end...)
		}
		parts := splitFile(File{"a.md", content}, smallHost)
		if _, err := manifestFor(smallHost, "piece", parts, nil); err != nil {
			t.Fatal(err)
		}
		var joined []byte
		for i, part := range parts {
			if joined = append(joined, part.Content...); i > 0 && !bytes.HasPrefix(part.Content, []byte("# Title")) {
				t.Fatalf("%s does not start at a heading", part.Path)
			}
			if i > 0 && fits(File{part.Path, slices.Concat(parts[i-1].Content, part.Content)}, smallHost) {
				t.Fatalf("%s would have fitted in the part before it", part.Path)
			}
		}
		if !bytes.Equal(joined, content) {
			t.Fatalf("the parts join to %q", joined)
		}
	})
}

func TestPartsAreNamedAfterTheirFile(t *testing.T) {
	large := bytes.Repeat([]byte("# Title\n"+strings.Repeat("x", 1000)+"\n"), 2)
	var actual []string
	for _, part := range slices.Concat(splitFile(File{"v1.2/README", large}, smallHost), splitFile(File{"100% é %d.tar.md", large}, smallHost)) {
		actual = append(actual, part.Path)
	}
	if expected := []string{"v1.2/README.part-001", "v1.2/README.part-002", "100% é %d.tar.part-001.md", "100% é %d.tar.part-002.md"}; !slices.Equal(actual, expected) {
		t.Errorf("paths are %q, expected %q", actual, expected)
	}
}

func TestTextWithoutHeadingsIsCutAtTheLargestBoundary(t *testing.T) {
	for _, test := range []struct{ unit, expectedSuffix string }{
		{"first line\nsecond line\n\n", "\n\n"}, {"a\r\nb\r\n\r\n", "\r\n\r\n"}, {"some words\n", "\n"}, {"word ", " "}, {"設", "設"}, {"\x01", "\x01"},
	} {
		content := bytes.Repeat([]byte(test.unit), 3000)
		parts := splitFile(File{"a.txt", content}, smallHost)
		if _, err := manifestFor(smallHost, "piece", parts, nil); err != nil {
			t.Fatal(err)
		}
		var joined []byte
		for _, part := range parts {
			if joined = append(joined, part.Content...); !bytes.HasSuffix(part.Content, []byte(test.expectedSuffix)) {
				t.Fatalf("%s of repeated %q does not end with %q", part.Path, test.unit, test.expectedSuffix)
			}
		}
		if !bytes.Equal(joined, content) {
			t.Errorf("the parts of repeated %q do not concatenate to the file", test.unit)
		}
	}
}
