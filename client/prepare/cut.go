package prepare

import (
	"fmt"
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/handoff"
	"github.com/ace-authority/ace/protocol"
)

const (
	// compiledDir is where a worker finds compiled pieces among its files.
	compiledDir = "compiled-context/"
	// listedItems bounds the list of what was left out, which would otherwise undo the saving.
	listedItems = 100
)

// cut packs the new sections into as few pieces as fit, and never splits one.
// A section that is too large by itself becomes a piece that Manifest refuses.
func cut(name string, sections []handoff.Section, host *protocol.Conformance) []File {
	var texts [][]byte
	for _, section := range sections {
		if section.New {
			texts = append(texts, []byte(section.Text))
		}
	}
	return pack(texts, host, func(number int) string { return fmt.Sprintf("%s%s-%03d.md", compiledDir, name, number) })
}

// available tells the worker what its one expansion can bring.
func available(candidates []handoff.Candidate) []File {
	if len(candidates) == 0 {
		return nil
	}
	var text strings.Builder
	text.WriteString("# Items that were left out\n\nIf the task needs some of these, ask for them all at once, as there is one expansion:\n\n" +
		"    ace-assign piece expand ID...\n\nIf you have the ace tools, call expand.\n\n")
	for _, item := range candidates[:min(len(candidates), listedItems)] {
		fmt.Fprintf(&text, "- %s: %s about %s\n", item.ID, item.Kind, item.Subject)
	}
	if more := len(candidates) - listedItems; more > 0 {
		fmt.Fprintf(&text, "\n%d more are in %s.\n", more, handoff.ContractPath)
	}
	return []File{{compiledDir + "left-out.md", []byte(text.String())}}
}
