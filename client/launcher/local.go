package launcher

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/isolation"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// These name the files of a command: its wrapper, after its checkout, and the directory for a copy of its program.
const (
	wrapperSuffix    = ".command"
	programDirectory = "program"
)

// Local is the Backend of local mode. It runs each attempt in a directory of its own, outside the user's repository.
type Local struct {
	Layout config.Local
	// sources caches the *checkoutSource of each attempt until its checkouts are cleaned up.
	sources sync.Map
}

// localBackend is the directory of one attempt, which has the worker's checkout, its wrapper, and a bin with ace-assign.
// Each check gets the same in a sibling directory.
type localBackend struct {
	*performer
	local     *Local
	source    *checkoutSource
	directory *lockedDirectory
	// slotProgram and assignProgram are the paths of ace-slot and ace-assign.
	slotProgram, assignProgram string
	confinement                protocol.Confinement
	// awaitSandbox is set by prepareCommand, unless the command has no sandbox. That is built while the slot host starts.
	awaitSandbox func() (*isolation.Result, error)
	// background builds the sandbox, and cleans up the worker's checkout while a check is launched.
	background sync.WaitGroup
}

func (l *Local) open(ctx context.Context, p *performer) (_ executionBackend, err error) {
	b := &localBackend{performer: p, local: l}
	b.assignProgram, err = config.Sibling("ace-assign")
	if err == nil {
		b.slotProgram, err = config.Sibling("ace-slot")
	}
	if err == nil {
		b.source, err = l.getSource(ctx, p)
	}
	if err == nil {
		b.directory, err = l.createDirectory(ctx, p, b.source.Top)
	}
	if err == nil {
		if b.confinement, err = b.selectConfinement(ctx); err != nil {
			b.close(ctx)
		}
	}
	if err != nil {
		l.sources.Delete(p.AttemptID)
		return nil, err
	}
	if p.Kind == protocol.LaunchCheck {
		b.background.Go(func() {
			if status, err := p.attempt.GetStatus(ctx); err == nil {
				p.cleanupWorker(ctx, b.directory.path, status)
			}
		})
	}
	return b, nil
}

// close removes the directory if no attempt came of it.
func (b *localBackend) close(ctx context.Context) {
	defer b.directory.unlock()
	b.background.Wait()
	if _, err := b.attempt.GetStatus(ctx); errors.Is(err, protocol.Missing) {
		b.local.sources.Delete(b.AttemptID)
		_ = removeAttemptDirectory(b.directory.path)
	}
}

func (l *Local) locateRepository(ctx context.Context, p *performer) (git.Git, func(), error) {
	_, repo, err := l.openWorktree(ctx, p)
	return repo, func() {}, err
}

func (l *Local) notify(ctx context.Context, p *performer) error {
	if p.Spec.Notify == "" {
		return nil // The task has been retried without one.
	}
	_, repo, err := l.openWorktree(ctx, p)
	if err != nil {
		return err
	}
	return p.runNotification(ctx, repo.Dir, repo.Environ(), "-c", p.Spec.Notify)
}

// getReviewDirectory returns the directory of the running check of the attempt that has the directory dir. It is not below
// dir, where a test runner that looks upward, or on its PATH, would find what the worker has put beside its checkout.
func getReviewDirectory(dir string) string { return dir + ".review" }

// getCommandPath returns the path of file in the directory of the named command.
func (b *localBackend) getCommandPath(name, file string) string {
	if name == workerName {
		return b.directory.join(file)
	}
	return filepath.Join(getReviewDirectory(b.directory.path), file)
}

// getCheckoutPath returns the checkout of the named command.
func (b *localBackend) getCheckoutPath(name string) string {
	if name == workerName {
		return b.getCommandPath(name, workerName)
	}
	return b.getCommandPath(name, reviewName)
}

// buildScript returns the wrapper of the named command.
func (b *localBackend) buildScript(name string) (string, error) {
	setup := config.JoinCommands("--setup", b.Spec.Setups)
	switch {
	case name == workerName:
		argv, err := b.resolveWorker()
		if err == nil {
			argv, err = b.linkAgentProgram(name, argv)
		}
		return buildWrapper(b.Spec.Workdir, setup, true, argv), err
	case name == reviewAgentName && b.Spec.ReviewAgent != nil:
		// A set-up would run the candidate's code where it could give the agent's verdict.
		argv, err := b.linkAgentProgram(name, b.Spec.ReviewAgent.Command)
		return buildWrapper("", "", false, argv), err
	case b.Check.Number < 1 || b.Check.Number > len(b.Spec.Reviews):
		return "", protocol.Invalid("task %s has no check number %d", b.Task, b.Check.Number)
	}
	_, command := protocol.SplitCheckName(b.Spec.Reviews[b.Check.Number-1])
	return buildWrapper(b.Spec.Workdir, setup, false, []string{"/bin/sh", "-c", "--", command}), nil
}

// prepareCommand writes a wrapper script, and pins it with the shell that is to run it.
func (b *localBackend) prepareCommand(name string) (plan protocol.Plan, script []byte, err error) {
	if name != workerName {
		// An earlier check, or the worker, may have left anything there.
		if err := removeReviewDirectory(b.directory.path); err != nil {
			return plan, nil, err
		}
	}
	if err := os.MkdirAll(b.getCommandPath(name, "bin"), 0o700); err != nil {
		return plan, nil, err
	}
	text, err := b.buildScript(name)
	if err == nil && name != reviewAgentName {
		err = b.source.CreateAliases(b.getCheckoutPath(name))
	}
	if err != nil {
		return plan, nil, err
	}
	script = []byte(text)
	wrapper := protocol.NewFileRef(b.getCheckoutPath(name)+wrapperSuffix, script)
	if err := errors.Join(os.Symlink(b.assignProgram, b.getCommandPath(name, "bin/ace-assign")), os.WriteFile(wrapper.Path, script, 0o600)); err != nil {
		return plan, nil, err
	}
	if b.confinement.IsSandboxed() {
		b.awaitSandbox = sync.OnceValues(func() (*isolation.Result, error) { return b.buildSandbox(name) })
		b.background.Go(func() { _, _ = b.awaitSandbox() })
	}
	shell, err := os.ReadFile("/bin/sh")
	return protocol.Plan{
		Entry:    protocol.Entry{Interpreter: protocol.NewFileRef("/bin/sh", shell), Wrapper: wrapper},
		Checkout: b.getCheckoutPath(name), Terminal: name != reviewName, GitName: b.source.Identity.Name, GitEmail: b.source.Identity.Email,
		HasSecrets: name != reviewName && len(b.source.secrets) > 0, Confinement: b.confinement,
	}, script, err
}

// linkAgentProgram makes a sandboxed agent's argv start with a link in the command's bin, since ace-mcp may be installed in a hidden directory.
func (b *localBackend) linkAgentProgram(name string, argv []string) ([]string, error) {
	if !b.confinement.IsSandboxed() || !filepath.IsAbs(argv[0]) || agent.ParseCommand(argv) == nil {
		return argv, nil
	}
	link := b.getCommandPath(name, "bin/ace-mcp")
	return append([]string{link}, argv[1:]...), os.Symlink(argv[0], link)
}

// resolveWorker returns the worker's argv, after putting any copy that it runs from into the attempt's directory.
func (b *localBackend) resolveWorker() ([]string, error) {
	argv, pin := slices.Clone(b.Spec.Worker), b.Spec.Program
	if pin == nil {
		if relative, isInside := prepare.Within(b.Spec.Worktree, argv[0]); isInside && filepath.IsAbs(argv[0]) {
			argv[0] = filepath.Join(cmp.Or(b.source.Top, b.local.Layout.GitDir), relative)
		}
		return argv, nil
	}
	program, err := os.ReadFile(b.local.Layout.Program(b.Task))
	if err != nil || !pin.Matches(program) {
		return nil, protocol.Errorf(protocol.Missing, "the copy of the worker %s is missing or changed, as after a restore from a backup", argv[0]).
			WithNext("run ace-assign retry %s, which copies it again", b.Task)
	}
	argv[0] = filepath.Join(b.directory.join(programDirectory), filepath.Base(argv[0]))
	return argv, errors.Join(os.MkdirAll(filepath.Dir(argv[0]), 0o700), writeExecutable(argv[0], program))
}

// writeExecutable holds off forks, whose children would keep the file open for writing, so that it could not be executed.
func writeExecutable(path string, content []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, content, 0o700)
}

func (b *localBackend) getCheckoutTerms() protocol.Terms {
	return protocol.Terms{Private: b.source.privatePaths, Checkout: b.source.GetSettings(protocol.Local)}
}

func (b *localBackend) populateCheckout(ctx context.Context, name string) error {
	if name == reviewAgentName {
		return nil // An included file or a submodule could configure it.
	}
	tags, err := b.source.listTags()
	if err == nil {
		err = workspace.WriteTags(ctx, b.getCheckoutPath(name), b.environment, tags)
	}
	if err != nil {
		return err
	}
	return b.source.Populate(ctx, b.getCheckoutPath(name), b.Base, func(text string) { b.recordNote(ctx, text) })
}

// buildGate gives the user's environment and its secrets to the host. They never go into the journal.
func (b *localBackend) buildGate(name string) (*native.Node, error) {
	gate := gateCommand{program: b.slotProgram, subcommand: "gate", socket: b.attempt.Client.Socket, directory: b.getCheckoutPath(name)}
	env := maps.Clone(b.source.env)
	var sandbox *native.Sandbox
	if b.awaitSandbox != nil {
		built, err := b.awaitSandbox()
		if err != nil {
			return nil, err
		}
		gate.subcommand, gate.socket, gate.directory, env, sandbox = "init", built.Socket, built.Directory, built.Env, &built.Sandbox
	}
	env["PATH"], env[protocol.EnvIsolation] = b.getCommandPath(name, "bin")+":"+env["PATH"], string(b.confinement.Isolation)
	pane := b.buildGatePane(gate, env)
	pane.Secrets, pane.Sandbox = b.source.secrets, sandbox
	return pane, nil
}

func (*localBackend) converse(ctx context.Context, _ string, scope protocol.ScopeObservation, talk func(io.ReadWriter) error) error {
	return linuxsec.Converse(ctx, scope.NativeSocket, linuxsec.Identity(scope.Native.Server), uint32(os.Geteuid()), talk)
}
