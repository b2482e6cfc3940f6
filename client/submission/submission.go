// Package submission queues tasks. It prepares each task's pieces, imports its base, registers its assignment, resolves
// its dependencies and its worker, and calls submit_tasks. The authority does everything after that.
//
// A program calls [SubmitFile]. A command line that package runspec has parsed goes to a [Submitter].
package submission

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/internal/repopath"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// Submitter submits from the repository that holds the current directory.
type Submitter struct {
	// Client imports, registers and submits. Prepare does not need it.
	Client *client.Client
	// Reader reads earlier tasks and attempts. It defaults to Client; root passes the supervisor's.
	Reader *client.Client
	// Installation is set in protected mode. Its slots, if they were read, give the limits of the installed agent.
	Installation *config.Installation
	// Mapping selects a protected slot. Without it, any slot is used.
	Mapping string
	// OnProgress, if set, receives each warning and note for the user. It is called from one goroutine at a time.
	OnProgress func(line string)

	// repo is zero, except for SubmitFile.
	repo git.Git
}

// Submitted is a task that the authority has queued.
type Submitted struct {
	ID protocol.TaskID
	// Assignment is the registered definition. For a retry it is the assignment's current one.
	Assignment protocol.Assignment
	Spec       protocol.RunSpec
	// Variants lists the tasks of its --best-of, including this one.
	Variants []protocol.TaskID
	// EarlierAttemptCount is the number of attempts that a reopened task had before this submission.
	EarlierAttemptCount int
}

// Run queues the tasks of a run command, in order: all of them or none.
// It returns protocol.InvalidInput for a fault in the flags or the files, a dependency cycle or an unknown dependency,
// before it registers anything, and otherwise the errors of import_base, register_assignment and submit_tasks.
func (s *Submitter) Run(ctx context.Context, flags *runspec.Flags) ([]Submitted, error) {
	resolver := s.newResolver()
	tasks, err := resolver.ResolveRun(ctx, flags)
	if err != nil {
		return nil, err
	}
	b := s.newBatch()
	for _, task := range tasks {
		b.entries = append(b.entries, newEntry(task))
	}
	if flags.PreparedDirectory != "" {
		if b.entries[0].prepared, err = prepare.Load(flags.PreparedDirectory); err != nil {
			return nil, err
		}
	}
	if err := b.checkAssignments(); err != nil {
		return nil, err
	}
	if err := b.resolveDependencies(ctx); err != nil {
		return nil, err
	}
	if err := b.prepareTasks(ctx); err != nil {
		return nil, err
	}
	if err := b.keepProtect(ctx, resolver); err != nil {
		return nil, err
	}
	b.reportUncommitted(ctx)
	return b.submit(ctx)
}

// Prepare freezes the task of a prepare command as Run would. It calls no authority.
func (s *Submitter) Prepare(ctx context.Context, flags *runspec.Flags) (*prepare.Prepared, error) {
	in, err := s.newResolver().ResolvePrepare(ctx, flags)
	if err != nil {
		return nil, err
	}
	return s.prepareInput(ctx, in)
}

// SubmitFile queues the task in taskFile, which starts at repository unless it is absolute, and returns its id.
// It reads neither .ace-run nor the file's front matter: spec is all that applies. spec.Base may be any revision, and
// defaults to HEAD. In local mode the commands get this process's environment, and a relative path in spec.Worker[0]
// starts at spec.Workdir of the working tree. It returns the errors of [Submitter.Run].
func SubmitFile(ctx context.Context, c *client.Client, repository, taskFile string, spec protocol.RunSpec) (protocol.TaskID, error) {
	repository, err := filepath.Abs(repository)
	if err == nil {
		_, err = os.Stat(repository)
	}
	if err != nil {
		return "", input.Unreadable("repository", repository, err)
	}
	s := &Submitter{Client: c, Mapping: spec.Mapping, repo: git.In(repository)}
	if spec.Base, err = s.repo.Commit(ctx, cmp.Or(string(spec.Base), "HEAD")); err != nil {
		return "", err
	}
	info, err := c.GetAuthorityInfo(ctx)
	if err != nil {
		return "", err
	}
	top := s.repo.Top(ctx)
	if info.Mode == protocol.Protected {
		s.Installation = &config.Installation{ProjectID: string(info.ProjectID)}
	} else {
		spec.Worktree = top
	}
	if len(spec.Worker) > 0 && strings.Contains(spec.Worker[0], "/") && !filepath.IsAbs(spec.Worker[0]) {
		spec.Worker = append([]string{filepath.Join(cmp.Or(top, repository), spec.Workdir, spec.Worker[0])}, spec.Worker[1:]...)
	}
	if !filepath.IsAbs(taskFile) {
		taskFile = filepath.Join(repository, taskFile)
	}
	in := &prepare.Input{
		Assignment: protocol.NewID[protocol.AssignmentID]("asg"), Project: info.ProjectID, Task: taskFile, Location: &repopath.Location{Top: top},
		Base: spec.Base, Host: spec.Host,
	}
	if spec.ReviewArchive != nil {
		spec.ReviewFiles = protocol.Sum(spec.ReviewArchive)
	}
	b := s.newBatch()
	b.entries = []*entry{newEntry(runspec.Task{Spec: spec, Input: in})}
	if err := b.prepareTasks(ctx); err != nil {
		return "", err
	}
	submitted, err := b.submit(ctx)
	if err != nil {
		return "", err
	}
	return submitted[0].ID, nil
}

// ReadEnvironment returns this process's environment as a local task gets it: without the variables that name the
// current directory or lead git to a repository. It returns protocol.InvalidInput for a variable that is not UTF-8.
func ReadEnvironment() (protocol.Environment, error) {
	environment := protocol.Environment{}
	for _, variable := range git.Environ() {
		switch name, _, _ := strings.Cut(variable, "="); {
		case name == "PWD" || name == "OLDPWD":
		case !utf8.ValidString(variable):
			return nil, protocol.Invalid("the environment variable %q is not UTF-8", name).WithNext("unset it for this command")
		default:
			environment = append(environment, variable)
		}
	}
	return environment, nil
}

func (s *Submitter) newResolver() *runspec.Resolver {
	return &runspec.Resolver{Installation: s.Installation, OnProgress: s.OnProgress}
}

func (s *Submitter) getMode() protocol.Mode {
	if s.Installation != nil {
		return protocol.Protected
	}
	return protocol.Local
}

func (s *Submitter) getReader() *client.Client { return cmp.Or(s.Reader, s.Client) }

func (s *Submitter) report(format string, args ...any) {
	if s.OnProgress != nil {
		s.OnProgress(fmt.Sprintf(format, args...))
	}
}
