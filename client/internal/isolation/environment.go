package isolation

import (
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/internal/secrets"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// ProxyPort is where the proxy listens in a scope. It is above the ephemeral ports, and no server's default.
const ProxyPort = 61080

var (
	proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"}
	// socketVariables name sockets that a scope must not use.
	socketVariables = []string{"SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "TMUX", "TMUX_PANE", "STY", "WAYLAND_DISPLAY", "DISPLAY"}
)

// ListWithheld returns the sorted names of the secret-like variables of env that a scope does not get. preset may be nil.
func ListWithheld(env map[string]string, options protocol.SandboxOptions, preset *agent.Preset) (names []string) {
	for name, value := range env {
		// A scope with a proxy of its own gets other values, and one without needs these.
		isPassed := slices.Contains(options.Env, name) || preset != nil && slices.Contains(preset.Credentials, name) || slices.Contains(proxyVariables, name)
		if !isPassed && secrets.IsSecretVariable(name, value) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// filterEnvironment removes from b.env what the scope must not get.
func (b *builder) filterEnvironment() {
	b.Withheld = ListWithheld(b.Env, b.Options, b.Agent)
	for _, name := range slices.Concat(b.Withheld, socketVariables) {
		switch {
		case slices.Contains(b.Options.Env, name), name == "SSH_AUTH_SOCK" && protocol.IsWithin(b.env[name], b.Options.Writable):
		case strings.HasPrefix(name, "GIT_CONFIG_VALUE_"):
			b.env[name] = "" // git refuses to run if GIT_CONFIG_COUNT counts one that is unset.
		default:
			delete(b.env, name)
		}
	}
}

// addProxy gives a scope with its own network the listeners of the proxy, and the variables that lead tools to it.
func (b *builder) addProxy() {
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(ProxyPort))
	config := &native.Proxy{AllowHosts: slices.Clone(b.Options.AllowHosts), AllowsAnyHost: AllowsAnyHost(b.Network, b.Options), Environment: map[string]string{}}
	if b.Agent != nil && b.Network == protocol.NetworkProxy {
		config.AllowHosts = append(config.AllowHosts, b.Agent.Sandbox.Hosts...)
	}
	b.Proxy, b.policy.Listen = config, []string{address}
	for _, destination := range b.Options.AllowHosts {
		if port := protocol.GetForwardedPort(destination); port != 0 {
			config.ForwardedPorts = append(config.ForwardedPorts, port, port)
			b.policy.Listen = append(b.policy.Listen, fmt.Sprintf("127.0.0.1:%d", port), fmt.Sprintf("[::1]:%d", port))
		}
	}
	for _, name := range proxyVariables {
		if value, isSet := b.Env[name]; isSet {
			config.Environment[name] = value
		}
	}
	maps.DeleteFunc(b.env, func(name, _ string) bool {
		return slices.Contains([]string{"all_proxy", "npm_config_proxy", "npm_config_https_proxy", "npm_config_noproxy", "pip_proxy", "cargo_http_proxy"}, strings.ToLower(name))
	})
	const ownHosts = "localhost,127.0.0.1,::1,0.0.0.0"
	url := "http://" + address
	maps.Copy(b.env, map[string]string{
		"HTTP_PROXY": url, "HTTPS_PROXY": url, "http_proxy": url, "https_proxy": url, "NO_PROXY": ownHosts, "no_proxy": ownHosts, "NODE_USE_ENV_PROXY": "1",
	})
	// Java reads none of those.
	properties := fmt.Sprintf("-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=%d -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=%[1]d -Daether.connector.http.useSystemProperties=true", ProxyPort)
	for _, name := range []string{"MAVEN_OPTS", "GRADLE_OPTS"} {
		b.env[name] = strings.TrimSpace(b.env[name] + " " + properties)
	}
}

// AllowsAnyHost reports whether the proxy admits destinations that options does not list. A forwarded port narrows nothing.
func AllowsAnyHost(network protocol.Network, options protocol.SandboxOptions) bool {
	return network != protocol.NetworkNone && !slices.ContainsFunc(options.AllowHosts, func(destination string) bool { return protocol.GetForwardedPort(destination) == 0 })
}

// ReadEnvironment returns this process's environment.
func ReadEnvironment() map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}
