package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/client/gitmerge"
	"github.com/ace-authority/ace/daemon/internal/checkinput"
	"github.com/ace-authority/ace/protocol"
)

// BaselineRequest names a candidate, its base and its checks.
type BaselineRequest struct {
	Base, Head protocol.Commit
	// Commands are the shell commands of the checks and of the setup.
	Commands []string
	// Workdir is where Commands run, relative to the top of the tree. It may be "" or ".".
	Workdir string
	// AllowedGlobs match the paths that remain the candidate's, with the semantics of FormatPathspecs.
	AllowedGlobs []string
	// AllowedPaths remain the candidate's too. Draft is set if Head is that of a merge batch, and descends from its candidates.
	AllowedPaths []string
	Draft        protocol.Commit
}

// Baseline is a candidate with every check input as in its base. If no input differs, only CandidateTree is set.
type Baseline struct {
	CandidateTree string
	// Head has the candidate's parents, author, committer and message, and the tree Tree.
	Head protocol.Commit
	Tree string
	// ChangedInputs has the sorted paths at which Tree differs from CandidateTree. They need not be valid UTF-8.
	ChangedInputs []string
}

// BuildBaseline returns the baseline of a stored candidate. A repeated call returns the same ids. The store keeps
// Baseline.Head until Purge erases the candidate. The content of a candidate causes no error.
func (s *Store) BuildBaseline(ctx context.Context, request BaselineRequest) (Baseline, error) {
	s.purgeMu.RLock()
	defer s.purgeMu.RUnlock()
	objects := startObjectReader(ctx, s.repo)
	defer objects.close()
	commit, isRead := objects.readObject(string(request.Head)+"^{commit}", protocol.MaxObjectBytes)
	if !isRead {
		return Baseline{}, fmt.Errorf("read the candidate %s: %w", request.Head.Short(), objects.err)
	}
	treeHeader, commitRest, _ := strings.Cut(string(commit), "\n")
	baseline := Baseline{CandidateTree: strings.TrimPrefix(treeHeader, "tree ")}

	inputs := checkinput.Request{Commands: request.Commands, Workdir: request.Workdir, AllowedGlobs: request.AllowedGlobs, AllowedPaths: request.AllowedPaths}
	var err error
	if inputs.Base, inputs.Changes, err = s.listEntries(ctx, request.Base, request.Head); err != nil {
		return Baseline{}, err
	}
	replacements := checkinput.FindReplacements(inputs, objects)
	if objects.err != nil {
		return Baseline{}, fmt.Errorf("read the check inputs of %s: %w", request.Head.Short(), objects.err)
	}
	if len(replacements) == 0 {
		return baseline, nil
	}
	baseline.ChangedInputs = slices.Sorted(maps.Keys(replacements))

	q, err := s.createQuarantine(true)
	if err != nil {
		return Baseline{}, err
	}
	defer q.remove()
	if baseline.Tree, err = q.writeBaselineTree(ctx, inputs, replacements); err != nil {
		return Baseline{}, err
	}
	if baseline.Head, err = gitmerge.WriteRawCommit(ctx, q.Repository, "tree "+baseline.Tree+"\n"+removeSignatures(commitRest)); err != nil {
		return Baseline{}, err
	}
	return baseline, s.retainBaseline(ctx, q, request, baseline)
}

// retainBaseline moves baseline from q to the store. Its ref is on a commit that also descends from the candidate, so that Purge finds it.
func (s *Store) retainBaseline(ctx context.Context, q *quarantine, request BaselineRequest, baseline Baseline) error {
	parents := []protocol.Commit{cmp.Or(request.Draft, request.Head), baseline.Head}
	retentionCommit, err := gitmerge.Commit{Tree: baseline.Tree, Parents: parents, Message: "Retain a baseline"}.Write(ctx, q.Repository)
	if err != nil {
		return err
	}
	return s.storeDerivedCommit(ctx, q, retentionCommit, []protocol.Commit{request.Head, request.Base}, "--local")
}

// writeBaselineTree writes the candidate's tree with replacements into q, and returns its id.
func (q *quarantine) writeBaselineTree(ctx context.Context, inputs checkinput.Request, replacements map[string]checkinput.Replacement) (string, error) {
	entries := maps.Clone(inputs.Base)
	maps.Copy(entries, inputs.Changes)
	var mergedPaths []string
	var contentFiles strings.Builder
	for path, replacement := range replacements {
		if entries[path] = replacement.Entry; replacement.Mode == "" || replacement.ID != "" {
			continue
		}
		file := filepath.Join(q.objectDirectory, "content-"+strconv.Itoa(len(mergedPaths)))
		if err := os.WriteFile(file, replacement.Content, 0o600); err != nil {
			return "", err
		}
		mergedPaths = append(mergedPaths, path)
		contentFiles.WriteString(protocol.QuoteGitValue(file) + "\n")
	}
	// These objects are synced when they are packed. The index must accept every name that a tree has.
	scratch := q.With("GIT_INDEX_FILE=" + filepath.Join(q.objectDirectory, "index"))
	scratch.Settings = []string{"core.fsync=none", "core.protectNTFS=false"}
	if len(mergedPaths) > 0 {
		ids, err := scratch.Run(ctx, strings.NewReader(contentFiles.String()), "hash-object", "-w", "--no-filters", "--stdin-paths")
		if err != nil {
			return "", err
		}
		for i, id := range strings.Fields(string(ids)) {
			entries[mergedPaths[i]] = checkinput.Entry{Mode: entries[mergedPaths[i]].Mode, ID: id}
		}
	}
	// git appends sorted entries to an empty index in linear time, whereas editing a full one is quadratic.
	var index bytes.Buffer
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		if entry := entries[path]; entry.Mode != "" && entry.Mode != checkinput.DirectoryMode {
			fmt.Fprintf(&index, "%s %s\t%s\x00", entry.Mode, entry.ID, path)
		}
	}
	if _, err := scratch.Run(ctx, &index, "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	tree, err := scratch.Run(ctx, nil, "write-tree")
	return strings.TrimSpace(string(tree)), err
}

// removeSignatures removes the gpgsig headers of commit, which do not hold for another tree.
func removeSignatures(commit string) string {
	headers, message, _ := strings.Cut(commit, "\n\n")
	var kept strings.Builder
	isSignature := false
	for line := range strings.SplitSeq(strings.TrimSuffix(headers, "\n"), "\n") {
		if isSignature = strings.HasPrefix(line, "gpgsig") || isSignature && strings.HasPrefix(line, " "); !isSignature {
			kept.WriteString(line + "\n")
		}
	}
	return kept.String() + "\n" + message
}
