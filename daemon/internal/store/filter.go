package store

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// gitCryptHeader starts each file that git-crypt has encrypted, as it does after a set-up that unlocks the checkout.
const gitCryptHeader = "\x00GITCRYPT\x00"

// checkFilters refuses the commits between base and head if any adds content at a path whose required filter the
// checkout could not run. isNew has the ids of their new objects.
func (q *quarantine) checkFilters(ctx context.Context, base, head protocol.Commit, isNew map[string]bool, settings protocol.CheckoutSettings) error {
	if len(settings.UnavailableFilters) == 0 {
		return nil
	}
	// Only head's tree is known to be of a bounded size. For the other commits, git names one path of each blob.
	changes, err := q.Run(ctx, nil, "diff-tree", "-r", "-z", "--raw", "--no-renames", string(base), string(head))
	if err != nil {
		return err
	}
	objects, err := q.Run(ctx, nil, "rev-list", "--objects", "--filter=object:type=blob", string(head), "--not", string(base))
	if err != nil {
		return err
	}
	blobsByPath := map[string][]string{}
	for change := range slices.Chunk(splitNames(changes), 2) {
		if id := strings.Fields(change[0])[3]; isNew[id] { // :MODE MODE ID ID STATUS
			blobsByPath[change[1]] = append(blobsByPath[change[1]], id)
		}
	}
	for line := range strings.Lines(string(objects)) {
		if id, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); path != "" && !slices.Contains(blobsByPath[path], id) {
			blobsByPath[path] = append(blobsByPath[path], id)
		}
	}
	filters, err := q.FindFilters(ctx, q.objectDirectory, slices.Collect(maps.Keys(blobsByPath)), settings.UnavailableFilters, settings.Attributes, string(base), string(head))
	if err != nil {
		return err
	}
	var violations []string
	for path, filter := range filters {
		if len(violations) < maxDetails && slices.ContainsFunc(blobsByPath[path], func(id string) bool { return !q.hasPrefix(ctx, id, gitCryptHeader) }) {
			violations = append(violations, path+": filter="+filter)
		}
	}
	return refuseViolations(violations, "the commits change files whose required git filter does not run in the checkout, so they would be stored unfiltered",
		"rewrite the commits without those changes")
}

func (q *quarantine) hasPrefix(ctx context.Context, blobID, prefix string) bool {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(q.Pipe(ctx, nil, writer, "cat-file", "blob", blobID)) }()
	start := make([]byte, len(prefix))
	_, err := io.ReadFull(reader, start)
	return err == nil && bytes.Equal(start, []byte(prefix))
}
