package isolation

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// ListAgentWarnings returns a line for each variable of env that points the agent of preset at an endpoint or a provider
// which the sandbox would keep from it. Each names the flags to add. An agent would retry for minutes before it failed.
func ListAgentWarnings(preset *agent.Preset, confinement protocol.Confinement, options protocol.SandboxOptions, env map[string]string) (warnings []string) {
	b := newBuilder(Request{Confinement: confinement, Options: options, Env: env, Agent: preset})
	withheld := ListWithheld(env, options, preset)
	addWarning := func(variable string, flags []string) {
		if len(flags) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s is set, so agent %s may not reach its model from the sandbox; add %s", variable, preset.Name, strings.Join(flags, " ")))
		}
	}
	for _, variable := range preset.Sandbox.BaseURLs {
		var flags []string
		if endpoint, err := url.Parse(env[variable]); err == nil && endpoint.Host != "" {
			flags = b.listHostFlags(net.JoinHostPort(endpoint.Hostname(), cmp.Or(endpoint.Port(), map[string]string{"http": "80"}[endpoint.Scheme], "443")))
		}
		if slices.Contains(withheld, variable) {
			flags = append(flags, "--env "+variable)
		}
		addWarning(variable, flags)
	}
	for _, variable := range slices.Sorted(maps.Keys(preset.Sandbox.Providers)) {
		if !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(env[variable])) {
			addWarning(variable, b.listProviderFlags(preset.Sandbox.Providers[variable]))
		}
	}
	return warnings
}

// listProviderFlags returns the flags that provider needs and b.Options lacks. Its paths are needed only if none of its variables is set.
func (b *builder) listProviderFlags(provider agent.Provider) (flags []string) {
	hasVariable := false
	for _, name := range provider.Variables {
		if hasVariable = hasVariable || b.Env[name] != ""; b.Env[name] != "" && !b.isPassedExplicitly(name) {
			flags = append(flags, "--env "+name)
		}
	}
	for _, name := range provider.Paths {
		path := filepath.Join(b.home, name)
		isRevealed := slices.ContainsFunc(b.Options.Writable, func(writable string) bool { return b.resolvePath(writable) == b.resolvePath(path) })
		if !hasVariable && !isRevealed && linuxsec.Exists(path) {
			flags = append(flags, "--writable ~/"+name)
		}
	}
	for _, host := range provider.Hosts {
		// Google's endpoint for the region "global" has no prefix.
		host = strings.TrimPrefix(os.Expand(host, func(name string) string { return cmp.Or(b.Env[name], "$"+name) }), "global-")
		flags = append(flags, b.listHostFlags(host)...)
	}
	return flags
}

// listHostFlags returns the flags without which the agent cannot connect to destination, a HOST:PORT.
func (b *builder) listHostFlags(destination string) []string {
	if canonical, err := protocol.CanonicalizeDestination(destination); err == nil {
		destination = canonical
	}
	host, port, _ := net.SplitHostPort(destination)
	isLoopback := slices.Contains([]string{"localhost", "127.0.0.1", "::1", "0.0.0.0"}, host)
	if isLoopback {
		destination = "localhost:" + port
	}
	switch {
	case b.SharesNetwork() || slices.Contains(b.Options.AllowHosts, destination):
		return nil
	case isLoopback:
	case b.Network == protocol.NetworkNone:
		return []string{"--network proxy"}
	case AllowsAnyHost(b.Network, b.Options) || slices.Contains(b.Agent.Sandbox.Hosts, destination):
		return nil
	}
	return []string{"--allow-host " + destination}
}
