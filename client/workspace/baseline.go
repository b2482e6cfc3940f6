package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// These files are in the checkout's git directory. If the worker deletes one, more of its checkout counts as work.
const (
	// baselineFile has one key on each line, for each item that was there before the worker started.
	baselineFile = "ace-baseline"
	// initialExcludeFile is info/exclude as it was before the worker started.
	initialExcludeFile = "ace-exclude"
)

func joinGitPath(checkout string, elements ...string) string {
	return filepath.Join(checkout, ".git", filepath.Join(elements...))
}

// computeKey identifies an item together with its content.
func (i Item) computeKey() string {
	return protocol.Sum(fmt.Appendf(nil, "%q %q %q %s %s", i.Kind, i.Repository, i.Path, i.Mode, i.ID)).String()
}

func readBaseline(checkout string) map[string]bool {
	text, _ := os.ReadFile(joinGitPath(checkout, baselineFile))
	keys := map[string]bool{}
	for key := range strings.FieldsSeq(string(text)) {
		keys[key] = true
	}
	return keys
}

func appendBaseline(checkout string, items []Item) error {
	var keys strings.Builder
	for _, item := range items {
		if item.Kind != Unreadable {
			keys.WriteString(item.computeKey() + "\n")
		}
	}
	return appendFile(joinGitPath(checkout, baselineFile), []byte(keys.String()))
}

// MarkGenerated records that the file at relativePath in checkout, such as an agent's settings, is never work.
func MarkGenerated(checkout, relativePath string) error {
	return appendBaseline(checkout, []Item{{Kind: generatedPath, Repository: ".", Path: relativePath}})
}

// RecordBaseline marks everything that checkout holds now as not being work. It runs between the set-up and the worker.
func RecordBaseline(ctx context.Context, checkout string, options Options) error {
	rules, err := os.ReadFile(joinGitPath(checkout, "info", "exclude"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.WriteFile(joinGitPath(checkout, initialExcludeFile), rules, 0o666); err != nil {
		return err
	}
	inspector := newInspector(checkout, options)
	inspector.recordsBaseline = true
	inventory, err := inspector.inspect(ctx)
	if err != nil {
		return err
	}
	return appendBaseline(checkout, inventory.Items)
}

func appendFile(filePath string, content []byte) error {
	if len(content) == 0 {
		return nil
	}
	file, err := os.OpenFile(filePath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

func exists(filePath string) bool {
	_, err := os.Lstat(filePath)
	return err == nil
}
