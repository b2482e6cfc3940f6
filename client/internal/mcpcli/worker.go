package mcpcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/agent/wiring"
	"github.com/ace-authority/ace/client/internal/adapter"
	"github.com/ace-authority/ace/client/internal/repopath"
	"github.com/ace-authority/ace/protocol"
)

// openScope returns the attempt whose scope contains this process.
func openScope() (*client.Attempt, error) {
	attempt, err := client.OpenScope()
	if err != nil {
		return nil, protocol.Invalid("this command is for a worker, and %s", protocol.AsError(err, protocol.InvalidInput).Message).WithNext("use ace-assign run --agent NAME")
	}
	return attempt, nil
}

// checkReviewScope refuses any scope but a reviewing agent's, because start --review deletes files from the checkout.
func checkReviewScope() error {
	if os.Getenv(protocol.EnvReviewAgent) != "1" {
		return protocol.Invalid("--review is for the scope of a reviewing agent, and %s is not 1", protocol.EnvReviewAgent).WithNext("use ace-assign run --review-agent NAME")
	}
	return nil
}

func getRole(isReview bool) *adapter.Role {
	if isReview {
		return adapter.Reviewer
	}
	return adapter.Worker
}

func startCommand() *cobra.Command {
	var preset, model string
	var isReview bool
	cmd := &cobra.Command{
		Use: "start --preset JSON", Short: "Inside a worker: become the agent's host, wired to serve", Args: cobra.NoArgs,
		Example: `  ace-mcp start --preset "$(ace-mcp agents --preset claude)"`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			parsed, err := agent.ParsePreset("preset", []byte(preset))
			if err != nil {
				return err
			}
			return start(cmd.Context(), parsed, model, isReview)
		},
	}
	cmd.Flags().StringVar(&preset, "preset", "", "the whole preset, as `JSON`")
	cmd.Flags().StringVar(&model, "model", "", "the `MODEL` to ask the host for")
	cmd.Flags().BoolVar(&isReview, "review", false, "in a reviewing agent's scope: remove the candidate's files, and start the agent as a reviewer")
	_ = cmd.MarkFlagRequired("preset")
	return cmd
}

func start(ctx context.Context, preset *agent.Preset, model string, isReview bool) error {
	if _, err := openScope(); err != nil {
		return err
	}
	if isReview {
		if err := cmp.Or(checkReviewScope(), preset.CheckCanReview()); err != nil {
			return err
		}
	}
	program, locateErr := preset.Locate(os.Getenv("PATH"))
	self, selfErr := os.Executable()
	location := repopath.GetLocation(ctx)
	checkout, cwdErr := os.Getwd()
	checkout = cmp.Or(location.Top, checkout)
	secrets, secretsErr := credentials(preset)
	if err := cmp.Or(locateErr, selfErr, cwdErr, secretsErr); err != nil {
		return err
	}
	// Some hosts give their servers and hooks almost no environment.
	here := []string{"env"}
	for _, name := range []string{protocol.EnvSocket, protocol.EnvAttempt, protocol.EnvAuthorityUID} {
		if value := os.Getenv(name); value != "" {
			here = append(here, name+"="+value)
		}
	}
	command := func(args ...string) []string { return slices.Concat(here, []string{self}, args) }
	isProtected := os.Getenv(protocol.EnvMapping) != ""
	args, env, err := wiring.Plan{
		Preset: preset, Checkout: checkout, Workdir: location.Subdirectory, Prompt: getRole(isReview).OpeningPrompt, Model: model,
		IsReview: isReview, Protected: isProtected, Confined: isProtected || protocol.Confinement{Isolation: protocol.Isolation(os.Getenv(protocol.EnvIsolation))}.IsSandboxed(),
		Server: command("serve", "--checkout="+checkout, fmt.Sprint("--review=", isReview),
			"--model-meta="+strings.Join(preset.ModelMeta, ","), "--window-meta="+strings.Join(preset.WindowMeta, ",")),
		Hook: command("compacted"),
	}.Wire(ctx)
	if err != nil {
		return err
	}
	host := exec.Cmd{Env: slices.Concat(os.Environ(), secrets, env)}
	return fmt.Errorf("start %s: %w", program, syscall.Exec(program, append([]string{program}, args...), host.Environ()))
}

// credentials returns, as variables, those of a slot's secrets that the preset names.
func credentials(preset *agent.Preset) (env []string, err error) {
	dir := os.Getenv("CREDENTIALS_DIRECTORY")
	if dir == "" {
		return nil, nil
	}
	for _, name := range preset.Credentials {
		switch secret, err := os.ReadFile(filepath.Join(dir, name)); {
		case err == nil:
			env = append(env, name+"="+strings.Trim(string(secret), "\ufeff \t\r\n"))
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return env, nil
}

func serveCommand() *cobra.Command {
	var preset agent.Preset
	var checkout string
	var isReview bool
	cmd := &cobra.Command{
		Use: "serve", Short: "Inside a worker: serve the attempt's tools on standard input and output", Args: cobra.NoArgs,
		Example: "  ace-mcp serve --window-meta windowId",
		RunE: func(cmd *cobra.Command, _ []string) error {
			attempt, err := openScope()
			if err == nil {
				err = os.Chdir(checkout)
			}
			if err != nil {
				return err
			}
			if err := adapter.New(attempt, &preset, getRole(isReview)).Run(cmd.Context(), &mcp.StdioTransport{}); cmd.Context().Err() == nil {
				return err
			}
			return nil // A signal is how hosts end their servers.
		},
	}
	cmd.Flags().StringVar(&checkout, "checkout", ".", "the worker's checkout `DIR`")
	cmd.Flags().BoolVar(&isReview, "review", false, "serve the tools of a reviewing agent")
	cmd.Flags().StringSliceVar(&preset.ModelMeta, "model-meta", nil, "the `KEYS` that lead through a call's _meta to the model's name")
	cmd.Flags().StringSliceVar(&preset.WindowMeta, "window-meta", nil, "the `KEYS` that lead to a value that changes at each compaction")
	return cmd
}

func compactedCommand() *cobra.Command {
	return &cobra.Command{
		Use: "compacted", Short: "Inside a worker, as a host's hook: void the acks, and tell the model", Args: cobra.NoArgs,
		Example: "  ace-mcp compacted",
		RunE: func(cmd *cobra.Command, _ []string) error {
			attempt, err := openScope()
			if err == nil {
				_, err = attempt.OpenContext(cmd.Context(), protocol.OpenContextRequest{})
			}
			if err == nil {
				_, err = fmt.Println(adapter.VoidNotice)
			}
			return err
		},
	}
}
