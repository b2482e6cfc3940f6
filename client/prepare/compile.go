package prepare

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/projectcontext/handoff"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// Compilation is a compiled context, with what its one expansion needs.
type Compilation struct {
	Context protocol.CompiledContext `json:"context"`
	// Handoff is the compiler's output, unchanged.
	Handoff []byte `json:"handoff"`
	// TruthReview is frozen too, so that the expansion is held to the same findings.
	TruthReview []byte `json:"truth_review,omitzero"`
}

// Encode returns c as JSON, for DecodeCompilation.
func (c *Compilation) Encode() []byte {
	data, _ := json.Marshal(c) // Digests and bytes always encode.
	return data
}

// DecodeCompilation parses the output of Compilation.Encode.
func DecodeCompilation(data []byte) (*Compilation, error) {
	compilation := new(Compilation)
	if err := protocol.DecodeJSON("compilation", data, compilation); err != nil {
		return nil, err
	}
	return compilation, nil
}

func compile(ctx context.Context, in Input, top string, task []byte) (*Compilation, []File, error) {
	c := &Compilation{Context: protocol.CompiledContext{BaseHead: in.Base}}
	args := append([]string{"--task-file", "-"}, in.Query...)
	for _, name := range in.Paths {
		path, err := repositoryPath(top, name)
		if err != nil {
			return nil, nil, err
		}
		args = append(args, "--path="+path)
	}
	if in.TruthReview != "" {
		var err error
		if c.TruthReview, err = input.Read("truth review", in.TruthReview, protocol.MaxManifestBytes); err != nil {
			return nil, nil, err
		}
	}
	c, output, err := c.query(ctx, git.Git{}, task, args)
	if err != nil {
		return nil, nil, err
	}
	return c, append(cut("context", output.Sections, in.Host), available(output.Available)...), nil
}

// Expand compiles items at the same commit of repo, and returns the pieces that are new.
func (c *Compilation) Expand(ctx context.Context, repo git.Git, items []string, host *protocol.Conformance) (*protocol.CompiledContext, []File, error) {
	args := []string{"--previous", "-"}
	for _, item := range items {
		args = append(args, "--want="+item)
	}
	expanded, output, err := c.query(ctx, repo, c.Handoff, args)
	if err != nil {
		return nil, nil, err
	}
	files := cut("expansion", output.Sections, host)
	if len(files) == 0 {
		return nil, nil, protocol.Invalid("those items have been delivered already").WithNext("ask for one that was left out")
	}
	return &expanded.Context, files, nil
}

// repositoryPath turns a path from the current directory into one from the top. It need not exist yet.
func repositoryPath(top, name string) (string, error) {
	if top == "" {
		return name, nil
	}
	absolute := name
	if !filepath.IsAbs(name) {
		here, err := os.Getwd()
		if err == nil {
			here, err = filepath.EvalSymlinks(here)
		}
		if err != nil {
			return "", err
		}
		absolute = filepath.Join(here, name)
	}
	path, inside := Within(top, absolute)
	if !inside {
		return "", protocol.Invalid("--path %s is outside the repository", name).WithNext("name a file or directory that the task will change")
	}
	return path, nil
}

// query runs the compiler on a scratch copy of the base commit, so that what is not committed has no say.
func (c *Compilation) query(ctx context.Context, repo git.Git, stdin []byte, args []string) (*Compilation, *handoff.Output, error) {
	compiler, err := config.Sibling("project-context")
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp(repo.Getenv("TMPDIR"), "ace-compile-")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)
	project := filepath.Join(dir, "project")
	if err := export(ctx, repo, c.Context.BaseHead, project); err != nil {
		return nil, nil, err
	}
	if c.TruthReview != nil {
		review := filepath.Join(dir, "truth-review.json")
		if err := os.WriteFile(review, c.TruthReview, 0o600); err != nil {
			return nil, nil, err
		}
		args = append(args, "--truth-review", review)
	}
	cmd := exec.CommandContext(ctx, compiler, append([]string{"context-query", "--handoff", "--project", project}, args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = repo.Dir, repo.Env, bytes.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || ctx.Err() != nil {
		return nil, nil, cmp.Or(ctx.Err(), err)
	}
	return c.read(stdout, stderr.Bytes())
}

func (c *Compilation) read(stdout, stderr []byte) (*Compilation, *handoff.Output, error) {
	output, err := handoff.Parse(stdout, stderr)
	if err != nil {
		return nil, nil, protocol.Invalid("the context could not be compiled at %s: %v", c.Context.BaseHead.Short(), err)
	}
	if !output.Ready {
		var reasons []string
		for _, reason := range output.Reasons {
			reasons = append(reasons, reason.Code+": "+reason.Message)
		}
		return nil, nil, protocol.Errorf(protocol.PolicyUnmet, "the contract at %s withholds this context", c.Context.BaseHead.Short()).
			WithDetails(reasons).WithNext("resolve each reason, and commit any change to the contract")
	}
	next := &Compilation{Context: c.Context, Handoff: stdout, TruthReview: c.TruthReview}
	parse := func(digest *protocol.Digest, text string) error {
		return digest.UnmarshalText([]byte(strings.TrimPrefix(text, "sha256:")))
	}
	return next, output, errors.Join(parse(&next.Context.Task, output.TaskDigest),
		parse(&next.Context.Contract, output.ContractDigest), parse(&next.Context.Content, output.ContentDigest))
}

// export writes the files of a commit as a worker's checkout has them.
func export(ctx context.Context, repo git.Git, commit protocol.Commit, dir string) error {
	if _, err := repo.Text(ctx, "cat-file", "-e", string(commit)+":"+handoff.ContractPath); err != nil {
		return cmp.Or(ctx.Err(), error(protocol.Invalid("--path needs a contract, and %s has no %s", commit.Short(), handoff.ContractPath).
			WithNext("create one with project-context init and commit it, or give files with --context")))
	}
	common, err := repo.CommonDir(ctx)
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	scratch, err := repo.CreateScratch(ctx, dir)
	if err != nil {
		return err
	}
	scratch.Env = append(scratch.Env, "GIT_OBJECT_DIRECTORY="+filepath.Join(common, "objects"))
	_, err = scratch.Text(ctx, "-c", "checkout.workers=0", "read-tree", "--reset", "-u", string(commit))
	return err
}
