// Package baseimport gives the authority a commit of the user's repository.
package baseimport

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Import gives the authority the base with as much of its history as the repository has.
// A local authority reads a new base itself; anything else is sent as a pack.
func Import(ctx context.Context, c *client.Client, repo git.Git, base protocol.Commit) error {
	request := protocol.ImportBaseRequest{Head: base}
	gitDir, err := repo.CommonDir(ctx)
	if err == nil {
		_, err = repo.Commit(ctx, string(base))
	}
	if err != nil {
		// No repository is needed for a base that the authority has, such as that of an old attempt.
		if state, callErr := c.ImportBase(ctx, request, nil); callErr != nil || state.Imported {
			return callErr
		}
		return err
	}
	promisorPacks, _ := fs.Glob(os.DirFS(gitDir), "objects/pack/*.promisor")
	isPartial := len(promisorPacks) > 0
	if isPartial {
		if err := fetchMissingObjects(ctx, repo, base); err != nil {
			return err
		}
	}
	state, err := c.ImportBase(ctx, request, nil)
	if err != nil {
		return err
	}
	shallow, err := os.ReadFile(filepath.Join(gitDir, "shallow"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	request.Shallow = protocol.ParseCommits(string(shallow))
	if isPartial {
		// The files of older commits would have to be downloaded.
		request.Shallow = []protocol.Commit{base}
	} else if request.Deepen, err = canDeepen(ctx, repo, base, request.Shallow, state.Shallow); err != nil {
		return err
	}
	if state.Imported && !request.Deepen {
		return nil
	}
	if request.Deepen || isPartial {
		state.Known = nil
	}
	return sendBase(ctx, c, repo, request, state.Known)
}

// canDeepen reports whether base's history, which is cut at ownCuts, goes past any of storeCuts.
func canDeepen(ctx context.Context, repo git.Git, base protocol.Commit, ownCuts, storeCuts []protocol.Commit) (bool, error) {
	storeCuts = slices.DeleteFunc(slices.Clone(storeCuts), func(cut protocol.Commit) bool { return slices.Contains(ownCuts, cut) })
	if len(storeCuts) == 0 {
		return false, nil
	}
	history, err := repo.Lines(ctx, nil, "rev-list", string(base), "--")
	return slices.ContainsFunc(history, func(id string) bool { return slices.Contains(storeCuts, protocol.Commit(id)) }), err
}

// sendBase uploads the history of request.Head, less what the bases in known have.
func sendBase(ctx context.Context, c *client.Client, repo git.Git, request protocol.ImportBaseRequest, known []protocol.Commit) error {
	var revisions strings.Builder
	if slices.Contains(request.Shallow, request.Head) {
		revisions.WriteString("--shallow " + string(request.Head) + "\n")
	}
	revisions.WriteString(string(request.Head) + "\n--not\n")
	if err := repo.Run(ctx, strings.NewReader(protocol.FormatCommits(known)), &revisions, "rev-list", "--no-walk", "--ignore-missing", "--stdin"); err != nil {
		return err
	}
	pack, err := linuxsec.UnnamedFile("")
	if err != nil {
		return err
	}
	defer pack.Close()
	if err := repo.Run(ctx, strings.NewReader(revisions.String()), pack, "pack-objects", "--revs", "--thin", "--delta-base-offset", "--stdout", "-q"); err != nil {
		return err
	}
	source, err := protocol.FileSource(pack)
	if err == nil {
		_, err = c.ImportBase(ctx, request, &source)
	}
	return err
}

// fetchMissingObjects downloads the files of base that a partial clone lacks, as a full checkout would.
// The authority has neither the network nor the user's credentials for that.
func fetchMissingObjects(ctx context.Context, repo git.Git, base protocol.Commit) error {
	// In a clone without trees, each round brings what the next one lists.
	for previous := []string(nil); ; {
		objects, err := repo.Lines(ctx, nil, "rev-list", "--objects", "--no-object-names", "--missing=print", "--no-walk", string(base), "--")
		if err != nil {
			return err
		}
		var missing []string
		for _, line := range objects {
			if id, isMissing := strings.CutPrefix(line, "?"); isMissing {
				missing = append(missing, id)
			}
		}
		if slices.Sort(missing); len(missing) == 0 {
			return nil
		}
		_, err = repo.Lines(ctx, missing, "-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance",
			"--recurse-submodules=no", "--filter=blob:none", "--stdin", "--", findPromisorRemote(ctx, repo))
		if err == nil && slices.Equal(missing, previous) {
			err = errors.New("the remote did not send them")
		}
		if previous = missing; err != nil {
			return cmp.Or(ctx.Err(), error(protocol.Invalid("this partial clone lacks %s of the base %s, and cannot fetch them: %v", statustext.FormatCount(len(missing), "object"), base.Short(), err).
				WithNext("make its remote reachable, or use a full clone")))
		}
	}
}

// findPromisorRemote returns the remote that a partial clone was made from.
func findPromisorRemote(ctx context.Context, repo git.Git) string {
	settings, _ := repo.Names(ctx, "config", "-z", "--type=bool", "--get-regexp", `^remote\..*\.promisor$`)
	for _, setting := range settings {
		if key, isTrue := strings.CutSuffix(setting, ".promisor\ntrue"); isTrue {
			return strings.TrimPrefix(key, "remote.")
		}
	}
	return "origin"
}
