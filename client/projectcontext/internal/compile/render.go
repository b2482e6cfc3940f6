package compile

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/handoff"
	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
)

// targetHeading starts each group of items.
const targetHeading = "## Applies to "

// sections yields the prompt for a set of items. It depends on nothing but the
// project, the task and that set, so equal sets give equal bytes in any mode.
func (s *selection) sections(items []*candidate) iter.Seq[handoff.Section] {
	var common, local []*candidate
	for _, c := range slices.SortedStableFunc(slices.Values(items), func(a, b *candidate) int { return cmp.Compare(a.Kind, b.Kind) }) {
		if c.views == len(s.views) {
			common = append(common, c)
		} else {
			local = append(local, c)
		}
	}
	return func(yield func(handoff.Section) bool) {
		more := true
		emit := func(id contract.ItemID, text string) {
			more = more && yield(handoff.Section{ItemID: string(id), Text: text})
		}
		group := func(title string, members []*candidate) {
			emit("", targetHeading+title+"\n\n")
			for _, c := range members {
				emit(c.ID, c.text)
			}
		}
		project := s.store.Project()
		emit("", plain("# Project context\n\nProject: **"+project.Name+"** (`"+project.ID+"`)\nContract digest: `"+string(s.store.Snapshots.Contract)+"`\n\n"))
		emit("", plain("## Task\n\n"+fenced("", s.query.Task.Text)))
		group("all targets", common)
		for i, path := range s.query.Task.Paths {
			group(quoted(path), canon.Filter(local, func(c *candidate) bool { return s.viewAt[i].holds(c.Item) }))
		}
		// Short lines, so that no section of ours outgrows a launcher's piece.
		const sourcesPerLine = 50
		cited := canon.Set(canon.Map(items, func(c *candidate) []contract.SourceID { return c.Sources })...)
		for line := range slices.Chunk(cited, sourcesPerLine) {
			emit("", "Source ids: "+idList(line)+"\n")
		}
	}
}

func (s *selection) measure(items []*candidate) (bytes int) {
	for section := range s.sections(items) {
		bytes += len(section.Text)
	}
	return bytes
}

// prompt returns the text for the chosen items, ready or not.
func (s *selection) prompt() []byte {
	prompt := make([]byte, 0, s.bytes)
	for section := range s.sections(s.chosen) {
		prompt = append(prompt, section.Text...)
	}
	return prompt
}

func renderItem(item *contract.Item) string {
	return plain("### " + string(item.ID) + " (" + string(item.Kind) + ")\n\n" + firstLanguage(item.Statement) +
		"\n\n- Subject: `" + string(item.Subject) + "`\n- Scope: " + quoted(item.Scope.String()) +
		"\n- Source ids: " + idList(canon.Set(item.Sources)) + "\n- Value:\n\n" + fenced("json", string(item.Value)))
}

// firstLanguage keeps the Chinese half of a statement that is given in two languages.
func firstLanguage(statement string) string {
	if rest, tagged := strings.CutPrefix(statement, "[zh-CN] "); tagged {
		if chinese, _, both := strings.Cut(rest, "\n[en] "); both {
			return strings.TrimSpace(chinese)
		}
	}
	return statement
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func plain(text string) string { return canon.Plain(lineEnds.Replace(text)) }

func idList(ids []contract.SourceID) string { return "`" + canon.Join(ids, "`, `") + "`" }

// backticks returns a run that is longer than any in text.
func backticks(text string, least int) string {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

func fenced(language, text string) string {
	fence := backticks(text, 3)
	return fence + language + "\n" + text + "\n" + fence + "\n\n"
}

// quoted returns a path as inline code, on one line.
func quoted(path string) string {
	ticks := backticks(path, 1)
	if len(ticks) > 1 {
		path = " " + path + " "
	}
	return ticks + canon.Plain(strings.ReplaceAll(path, "\n", `\n`)) + ticks
}
