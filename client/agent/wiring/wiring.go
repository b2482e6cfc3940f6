// Package wiring turns a preset into a host's command, connected to an MCP server. It edits none of the user's configuration.
package wiring

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// Plan is what a host is to be started with. The host starts in Checkout, the top of a git working tree.
type Plan struct {
	Preset                  *agent.Preset
	Checkout, Prompt, Model string
	// Workdir is the directory of Checkout in which the host starts and looks for its settings. It may be "".
	Workdir string
	// Protected is set in a slot. Confined is set there, and in the local sandbox.
	Protected, Confined bool
	// IsReview selects Preset.Review, which must not be nil. Wire then deletes the files that it names from Checkout.
	IsReview bool
	// Server starts the MCP server, and Hook runs after a compaction.
	Server, Hook []string
}

// values are what a preset's templates can use.
type values struct {
	Prompt, Model       string
	Protected, Confined bool
	Settings            map[string]string
	// Server is a script for /bin/sh, and Hook a shell command.
	Server, Hook string
	URL          string
}

// Wire writes the files that the host needs. It returns the host's arguments, and what to add to its environment.
func (p Plan) Wire(ctx context.Context) (args, env []string, err error) {
	// Below .git the script is in no commit, and goes when the checkout does.
	v := values{
		Prompt: p.Prompt, Model: p.Model, Protected: p.Protected, Confined: p.Confined, Settings: p.Preset.Settings,
		Server: filepath.Join(p.Checkout, ".git", "ace-mcp-server"), Hook: config.ShellWords(p.Hook...),
	}
	argTemplates, fileLayers := p.Preset.Args, []map[string]string{p.Preset.CheckoutFiles}
	if review := p.Preset.Review; p.IsReview {
		argTemplates, fileLayers = review.Args, append(fileLayers, review.CheckoutFiles)
		// The removal goes first, so that the settings are not merged into the candidate's.
		if err := removeMatchingFiles(p.Checkout, review); err != nil {
			return nil, nil, fmt.Errorf("remove the candidate's files from the reviewer's checkout: %w", err)
		}
	}
	for _, text := range argTemplates {
		arg, err := v.render(text)
		if err != nil {
			return nil, nil, err
		}
		if arg != "" {
			args = append(args, arg)
		}
	}
	if env, err = v.environment(p.Preset.Env); err != nil {
		return nil, nil, err
	}
	for _, files := range fileLayers {
		for name, text := range files {
			settings, err := v.render(text)
			if err == nil {
				err = p.mergeSettings(ctx, filepath.Join(p.Workdir, name), []byte(settings))
			}
			if err != nil {
				return nil, nil, err
			}
		}
	}
	return args, env, os.WriteFile(v.Server, []byte("exec "+config.ShellWords(p.Server...)+"\n"), 0o600)
}

// PointAt configures a host whose HOME is the empty directory home to use the model at url. It returns what to add to its environment.
func PointAt(endpoint *agent.Endpoint, url, home string) ([]string, error) {
	v := values{URL: url}
	root, err := os.OpenRoot(home)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for name, text := range endpoint.HomeFiles {
		content, err := v.render(text)
		if err == nil {
			err = write(root, name, []byte(content))
		}
		if err != nil {
			return nil, err
		}
	}
	return v.environment(endpoint.Env)
}

func write(root *os.Root, name string, content []byte) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return root.WriteFile(name, content, 0o666)
}

func (v values) environment(templates map[string]string) (env []string, err error) {
	for name, text := range templates {
		value, err := v.render(text)
		if err != nil {
			return nil, err
		}
		env = append(env, name+"="+value)
	}
	return env, nil
}

var functions = template.FuncMap{"json": func(v any) (string, error) {
	data, err := json.Marshal(v, json.Deterministic(true))
	return string(data), err
}}

func (v values) render(text string) (string, error) {
	var out strings.Builder
	parsed, err := template.New(fmt.Sprintf("%.60s", text)).Funcs(functions).Option("missingkey=error").Parse(text)
	if err == nil {
		err = parsed.Execute(&out, v)
	}
	if err != nil {
		return "", protocol.Invalid("the preset has a fault: %v", err).WithNext("correct it; docs/agents.md lists what a template can use")
	}
	return out.String(), nil
}
