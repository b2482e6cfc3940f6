// Package session has what all commands of one invocation share: the global flags, the connection and the target.
package session

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/legacyqueue"
	"github.com/ace-authority/ace/client/internal/roleproxy"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/client/submission"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// ErrNeverRun means that the repository has no authority yet. Only a submission or queue pause creates one.
var ErrNeverRun = protocol.Errorf(protocol.Missing, "no attempt has been made in this repository").WithNext("start one with ace-assign run")

// rolesByName has the values of --as.
var rolesByName = map[string]protocol.Role{"launcher": protocol.Launcher, "reviewer": protocol.Reviewer, "supervisor": protocol.Supervisor}

// Session is one invocation of ace-assign.
type Session struct {
	*output.Printer
	Project, Mapping string
	// IsProtected is set if a mapping or a project was named.
	IsProtected bool
	// Local is set once the session has opened the repository's own authority.
	Local *config.Local
	// TargetName and AssignmentName are the values of --attempt, or of the first argument, and of --assignment.
	TargetName, AssignmentName string
	// AcceptsVariants is set by a command that acts on all variants of a --best-of, if TargetName names that.
	AcceptsVariants bool
	// GetScope returns the scope that contains this process, if there is one.
	GetScope func() (scope client.Scope, isInside bool)

	roleName string
	// hasTargetArgument is set if the first argument gave TargetName.
	hasTargetArgument bool
	loadDeployment    func() (*config.Deployment, error)
}

// New returns a session that prints through printer.
func New(printer *output.Printer) *Session {
	return &Session{Printer: printer, GetScope: sync.OnceValues(client.GetEnclosingScope), loadDeployment: sync.OnceValues(config.Load)}
}

// BindGlobalFlags defines the flags that every command below root has.
func (s *Session) BindGlobalFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.BoolVar(&s.IsJSON, "json", false, "print one JSON object on standard output")
	flags.StringVar(&s.Project, "project", "", "use protected mode, with the installed project `ID`")
	flags.StringVar(&s.Mapping, "mapping", "", "use protected mode, with the slot of this mapping `ID`")
	flags.StringVar(&s.roleName, "as", "", "as root, act only in this `ROLE`: launcher, reviewer or supervisor")
}

// SelectMode sets IsProtected from the parsed flags of cmd. Once it is set, nothing falls back to local mode.
func (s *Session) SelectMode(cmd *cobra.Command) (err error) {
	scopeMapping := os.Getenv(protocol.EnvMapping)
	if s.Mapping, err = resolveID("mapping", s.Mapping, scopeMapping); err != nil {
		return err
	}
	s.IsProtected = cmd.Flags().Changed("mapping") || cmd.Flags().Changed("project") || scopeMapping != ""
	switch _, isKnown := rolesByName[s.roleName]; {
	case s.IsProtected && s.Mapping == "" && s.Project == "":
		return protocol.Invalid("--project or --mapping is empty").WithNext("name one, or leave it out for local mode")
	case s.roleName == "":
	case !isKnown:
		return protocol.Invalid("there is no role %q to act as", s.roleName).WithNext("use launcher, reviewer or supervisor")
	case !s.IsProtected || os.Geteuid() != 0:
		return protocol.Invalid("--as is for root, in protected mode").WithNext("run it with sudo and --project, or leave --as out")
	}
	return nil
}

// IsInsideScope reports whether this process is in an attempt's scope.
func (s *Session) IsInsideScope() bool {
	_, isInside := s.GetScope()
	return isInside
}

// getConnectedScope returns the scope whose authority the session calls. --project overrides a local scope.
func (s *Session) getConnectedScope() (scope client.Scope, isInside bool) {
	if s.IsProtected && os.Getenv(protocol.EnvMapping) == "" {
		return client.Scope{}, false
	}
	return s.GetScope()
}

// FindInstallation returns the selected project, without its slots. authority, unless empty, also selects it.
func (s *Session) FindInstallation(authority string) (*config.Installation, error) {
	deployment, err := s.loadDeployment()
	if err != nil {
		return nil, err
	}
	return deployment.Find(config.Selector{Project: s.Project, Mapping: s.Mapping, Authority: authority})
}

// FindInstallationWithSlots is FindInstallation with the slot of --mapping, or with all.
func (s *Session) FindInstallationWithSlots() (*config.Installation, error) {
	installed, err := s.FindInstallation("")
	if err != nil {
		return nil, err
	}
	return installed, installed.ReadSlots(s.Mapping)
}

// OpenRole returns a proxy of the selected project for role, or for the one that --as names.
func (s *Session) OpenRole(role protocol.Role) (*roleproxy.Proxy, error) {
	installed, err := s.FindInstallation("")
	if err != nil {
		return nil, err
	}
	if s.roleName != "" {
		role = rolesByName[s.roleName]
	}
	proxy, err := roleproxy.Open(installed, role, s.Mapping)
	if err != nil {
		return nil, err
	}
	proxy.Client.OnTransfer = s.PrintTransferProgress
	return proxy, nil
}

// IsMemberClient reports whether c calls the members' socket of the selected project.
func (s *Session) IsMemberClient(c *client.Client) bool {
	if !s.IsProtected {
		return false
	}
	installed, err := s.FindInstallation("")
	return err == nil && c.Socket == config.MemberSocketPath(installed.ProjectID)
}

// OpenClient returns a client of the enclosing scope's authority, or else the selected project's, or else the repository's. It makes no call.
func (s *Session) OpenClient(ctx context.Context) (*client.Client, error) {
	if scope, isInside := s.getConnectedScope(); isInside {
		return scope.NewClient(), nil
	}
	if s.IsProtected {
		proxy, err := s.OpenRole(protocol.Supervisor)
		if err != nil {
			return nil, err
		}
		return proxy.Client, nil
	}
	gitDir, err := git.Git{}.CommonDir(ctx)
	if err != nil {
		return nil, err
	}
	c, err := client.Local(gitDir, func() (string, error) { return config.Sibling("ace-authorityd") })
	if err != nil {
		return nil, err
	}
	s.Local, c.OnTransfer = &config.Local{GitDir: gitDir}, s.PrintTransferProgress
	return c, nil
}

// Connect is OpenClient for an authority that exists. It returns the client and ErrNeverRun for a repository that has none.
// It migrates the queue directory of an earlier release.
func (s *Session) Connect(ctx context.Context) (*client.Client, error) {
	c, err := s.OpenClient(ctx)
	if err != nil || s.Local == nil {
		return c, err
	}
	if _, err := os.Stat(s.Local.Root()); errors.Is(err, fs.ErrNotExist) {
		return c, ErrNeverRun
	}
	legacyqueue.Migrate(ctx, c, *s.Local, s.PrintMessage)
	return c, nil
}

// DropRoot must precede any git command in a user's repository, and follow every OpenRole.
func (s *Session) DropRoot() error {
	if !s.IsProtected {
		return nil
	}
	return roleproxy.BecomeRepositoryOwner()
}

// ProvideEnvironment gives this command's environment to the local tasks that lost theirs: task and its dependencies, or all if task is empty.
// It returns how many got it.
func (s *Session) ProvideEnvironment(ctx context.Context, c *client.Client, task protocol.TaskID) (taskCount int, err error) {
	if s.Local == nil {
		return 0, nil
	}
	environment, err := submission.ReadEnvironment()
	if err != nil {
		return 0, nil //nolint:nilerr // No task can use this environment, and the reason of one that needs it says so.
	}
	provided, err := c.ProvideEnvironment(ctx, protocol.ProvideEnvironmentRequest{Task: task}, environment)
	return provided.TaskCount, err
}

// RestoreEnvironment is ProvideEnvironment with a message if any task got it.
func (s *Session) RestoreEnvironment(ctx context.Context, c *client.Client, task protocol.TaskID) error {
	taskCount, err := s.ProvideEnvironment(ctx, c, task)
	if taskCount > 0 {
		s.PrintMessagef("the environment of %s was lost, as in a reboot; this command's is used instead", statustext.FormatCount(taskCount, "task"))
	}
	return err
}
