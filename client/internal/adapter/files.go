package adapter

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"path"
	"slices"

	"github.com/ace-authority/ace/client/internal/git"
)

// The reviewer's file tools read the commit HEAD and not the working tree. So they show the files that were removed
// from the checkout, follow no symbolic link, obey no ignore list, and reach nothing outside the candidate.

type (
	readFileInput struct {
		Path      string `json:"path" jsonschema:"the file's path from the top of the repository"`
		StartLine int    `json:"start_line,omitempty" jsonschema:"the first line to return; the default is 1"`
	}
	listFilesInput struct {
		Path      string `json:"path,omitempty" jsonschema:"a directory's path from the top of the repository; the default is the whole repository"`
		StartLine int    `json:"start_line,omitempty" jsonschema:"the first line of the list to return; the default is 1"`
	}
	searchFilesInput struct {
		Pattern   string `json:"pattern" jsonschema:"a POSIX extended regular expression"`
		Path      string `json:"path,omitempty" jsonschema:"a file, a directory or a glob such as *.go; the default is the whole repository"`
		StartLine int    `json:"start_line,omitempty" jsonschema:"the first line of the results to return; the default is 1"`
	}
)

func (s *server) readFile(ctx context.Context, in readFileInput) (string, error) {
	return s.readGitPage(ctx, pageOptions{startLine: in.StartLine, numberLines: true}, "cat-file", "blob", "HEAD:"+path.Clean(in.Path))
}

func (s *server) listFiles(ctx context.Context, in listFilesInput) (string, error) {
	return s.readGitPage(ctx, pageOptions{startLine: in.StartLine}, "ls-tree", "-r", "--name-only", "HEAD", "--", cmp.Or(in.Path, "."))
}

func (s *server) searchFiles(ctx context.Context, in searchFilesInput) (string, error) {
	// Without --text, the candidate's .gitattributes could hide a file's lines by declaring it binary.
	text, err := s.readGitPage(ctx, pageOptions{startLine: in.StartLine, trimPrefix: "HEAD:"},
		"grep", "--text", "--line-number", "--no-color", "--no-recurse-submodules", "--extended-regexp", "-e", in.Pattern, "HEAD", "--", cmp.Or(in.Path, "."))
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() == 1 {
		return "No line matches.", nil
	}
	return text, err
}

// readGitPage runs git in the current directory, and returns a page of its output that the agent does not truncate.
func (s *server) readGitPage(ctx context.Context, options pageOptions, args ...string) (string, error) {
	status, err := s.attempt.GetStatus(ctx)
	if err != nil {
		return "", err
	}
	options.maxBytes = maxPageBytes
	if status.Host != nil {
		limit := status.Host.Limit()
		options.maxBytes = min(maxPageBytes, limit.Bytes, limit.Characters)
	}
	output := git.In(".").Stream(ctx, nil, slices.Concat([]string{"-c", "core.quotePath=false"}, args)...)
	defer output.Close()
	return readPage(output, options)
}
