package mcpcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/probe"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// exitNoLoopback tells the first process that its child has a network namespace but no capabilities in it, as under Ubuntu's AppArmor policy.
const exitNoLoopback output.ExitCode = 125

type probeFlags struct {
	agent, model, into string
	live               bool
	// isolated is the preset as JSON, at the second start. In a user namespace root's files cannot be told from others'.
	isolated string
}

func probeCommand() *cobra.Command {
	var flags probeFlags
	cmd := &cobra.Command{
		Use: "probe --agent NAME", Short: "Measure how much of a tool result a host passes on, and register it", Args: cobra.NoArgs,
		Long: `Run the agent's real host against a scripted model, with a made-up key and an
empty HOME, and compare what reaches the model with what was sent. The host is
registered only if a result was seen whole and a larger one was seen cut.

The host runs in a network namespace with only loopback. Where none can be made,
it gets a proxy that refuses everything, Landlock limits its TCP connections if
the kernel supports that, and the probe prints which of these apply.

--live is for a host that cannot be pointed at a scripted model. It uses your
login and a real model, which costs some millions of input tokens.`,
		Example: "  ace-mcp probe --agent codex\n  sudo ace-mcp probe --agent codex --into " + filepath.Join(agent.SystemDir, agent.MeasuredDir),
		RunE:    func(cmd *cobra.Command, _ []string) error { return flags.run(cmd.Context()) },
	}
	f := cmd.Flags()
	f.StringVar(&flags.agent, "agent", "", "the preset's `NAME`")
	f.StringVar(&flags.model, "model", "", "the `MODEL` to ask the host for (default: its own choice)")
	f.BoolVar(&flags.live, "live", false, "ask a real model what it saw")
	f.StringVar(&flags.into, "into", "", "write the measurement to `DIR` (default: your own registry)")
	f.StringVar(&flags.isolated, "isolated", "", "")
	_ = f.MarkHidden("isolated")
	_ = cmd.MarkFlagRequired("agent")
	return cmd
}

func (f *probeFlags) run(ctx context.Context) error {
	p, err := f.plan()
	if err != nil {
		return err
	}
	switch {
	case f.live:
	case f.isolated != "":
		if isOffline, err := linuxsec.OnlyLoopback(); !isOffline {
			return cmp.Or[error](err, protocol.Invalid("--isolated is for the probe's own network namespace").WithNext("leave it out"))
		}
		if linuxsec.RaiseLoopback() != nil {
			return exitNoLoopback
		}
	default:
		cause, err := f.runInNamespace(ctx, p)
		if cause == nil {
			return err
		}
		// A container with no network may have left its loopback down. If it stays down, StartFallback or the agent fails.
		_ = linuxsec.RaiseLoopback()
		if p.Fallback, err = probe.StartFallback(); err != nil {
			return err
		}
		defer p.Fallback.Close()
		p.OnProgress(fmt.Sprintf("no network namespace (%v): %s", cause, p.Fallback))
	}
	row, err := p.Run(ctx)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	data, err := json.Marshal(row, jsontext.WithIndent("  "), json.Deterministic(true))
	path := filepath.Join(f.into, row.FileName())
	if err := cmp.Or(err, os.MkdirAll(f.into, 0o755), renameio.WriteFile(path, append(data, '\n'), 0o644)); err != nil {
		return fmt.Errorf("save the measurement: %w; choose another directory with --into", err)
	}
	_, err = fmt.Printf("%s %s passed both controls: %s.\nSaved as %s\n", f.agent, row.Host.Versions, row.Summary(), path)
	return err
}

// preset also fills in the default of --into.
func (f *probeFlags) preset() (*agent.Preset, error) {
	if f.isolated != "" {
		return agent.ParsePreset("preset", []byte(f.isolated))
	}
	catalog, err := agent.Load()
	if err != nil {
		return nil, err
	}
	if f.into == "" && catalog.UserDir == "" {
		return nil, protocol.Invalid("you have no configuration directory to keep the measurement in").WithNext("set HOME, or pass --into")
	}
	f.into = cmp.Or(f.into, filepath.Join(catalog.UserDir, agent.MeasuredDir))
	return catalog.Preset(f.agent)
}

func (f *probeFlags) plan() (*probe.Probe, error) {
	preset, err := f.preset()
	if err := cmp.Or(err, protocol.CheckHostWord("model", cmp.Or(f.model, "none"))); err != nil {
		return nil, err
	}
	if preset.Endpoint == nil && !f.live {
		return nil, protocol.Invalid("the preset %s has no endpoint, so its host cannot be given a scripted model", f.agent).WithNext("add one, or pass --live")
	}
	program, err := preset.Locate(os.Getenv("PATH"))
	self, selfErr := os.Executable()
	return &probe.Probe{Preset: preset, Program: program, Model: f.model, Live: f.live, Relay: []string{self, "relay"}, OnProgress: output.NewPrinter("ace-mcp").PrintMessage}, cmp.Or(err, selfErr)
}

// runInNamespace runs this command again in a new network namespace, and returns its result as err.
// If namespaceErr is not nil, the namespace is unavailable and no agent was started.
func (f *probeFlags) runInNamespace(ctx context.Context, p *probe.Probe) (namespaceErr, err error) {
	cmd := exec.CommandContext(ctx, p.Relay[0], "probe", "--agent="+f.agent, "--model="+f.model, "--into="+f.into, "--isolated="+string(p.Preset.Encode()))
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, linuxsec.NewNetwork()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		if errno, isErrno := errors.AsType[syscall.Errno](err); isErrno {
			return os.NewSyscallError("clone", errno), nil
		}
		return nil, err
	}
	if err := cmd.Wait(); !cmd.ProcessState.Exited() {
		return nil, err
	}
	if code := output.ExitCode(cmd.ProcessState.ExitCode()); code != exitNoLoopback {
		return nil, code
	}
	return errors.New("its loopback interface may not be brought up"), nil
}

// relayCommand is the MCP server that a probed host starts. The real one is in the probe.
func relayCommand() *cobra.Command {
	return &cobra.Command{
		Use: "relay SOCKET", Hidden: true, Args: cobra.ExactArgs(1), Example: "  ace-mcp relay /tmp/socket",
		RunE: func(cmd *cobra.Command, args []string) error {
			// The whole path may be too long for a socket address.
			if err := os.Chdir(filepath.Dir(args[0])); err != nil {
				return err
			}
			conn, err := net.Dial("unix", filepath.Base(args[0]))
			if err != nil {
				return err
			}
			context.AfterFunc(cmd.Context(), func() { _ = conn.Close() })
			go func() {
				_, _ = io.Copy(conn, os.Stdin)
				_ = conn.Close()
			}()
			_, _ = io.Copy(os.Stdout, conn) // Either side may hang up.
			return nil
		},
	}
}
