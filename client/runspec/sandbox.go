package runspec

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/internal/isolation"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

var levels = map[string]protocol.Isolation{
	"": "", "auto": "", "namespaces": protocol.IsolationNamespaces, "landlock": protocol.IsolationLandlock, "off": protocol.IsolationNone, "none": protocol.IsolationNone,
}

// resolveSandbox sets spec.Sandbox and spec.Confinement, and tells the user what they mean.
func (r *Resolver) resolveSandbox(ctx context.Context, merged *layer, spec *protocol.RunSpec) (err error) {
	if r.isProtected() {
		if from := cmp.Or(merged.sandbox.origin, merged.network.origin, merged.allowHosts.origin, merged.writable.origin, merged.hidden.origin, merged.env.origin); from.isSet() {
			return newRefusal(from, "--sandbox, --network, --allow-host, --writable, --hide and --env are for local mode; a slot's are installed with ace-deploy init")
		}
		return nil
	}
	top, env := r.getLocation(ctx).Top, isolation.ReadEnvironment()
	r.dropInheritedHostLimits(merged)
	if spec.Sandbox, err = parseSandboxOptions(merged, top); err != nil {
		return err
	}
	if err := isolation.CheckHidden(spec.Sandbox.Hidden, top, env); err != nil {
		return merged.hidden.locateError(err)
	}
	selection, err := isolation.Select(spec.Sandbox, func(level protocol.Isolation) error {
		probeErr, err := r.probes.Get(level, func() (error, error) {
			root, err := isolation.CreateCheckoutRoot(os.Getenv, top)
			if err != nil {
				return nil, err
			}
			return isolation.CheckLevel(ctx, level, env, root), nil
		})
		return cmp.Or(err, probeErr)
	})
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	if spec.Confinement = selection.Confinement; spec.IsSandboxed() && len(spec.Sandbox.Writable) > 0 {
		gitDir, err := git.Git{}.CommonDir(ctx)
		if err == nil {
			err = isolation.CheckWritable(spec.Isolation, spec.Sandbox.Writable, config.Local{GitDir: gitDir}, top, env)
		}
		if err != nil {
			return merged.writable.locateError(err)
		}
	}
	r.reportSandbox(spec, selection, env)
	return nil
}

// dropInheritedHostLimits lets a flag that selects the machine's network replace the limits of .ace-run or of the retried task.
func (r *Resolver) dropInheritedHostLimits(merged *layer) {
	const inherited = sourceDefaults | sourceSpec
	level := levels[merged.sandbox.value]
	if (level != protocol.IsolationNone && level != protocol.IsolationLandlock || !merged.sandbox.is(sourceCommandLine)) &&
		(merged.network.value != string(protocol.NetworkHost) || !merged.network.is(sourceCommandLine)) {
		return
	}
	kept := slices.DeleteFunc(slices.Clone(merged.allowHosts.items), func(item scalar[string]) bool { return item.is(inherited) })
	isDropped := len(kept) < len(merged.allowHosts.items)
	if merged.allowHosts.items = kept; merged.network.is(inherited) && merged.network.value == string(protocol.NetworkNone) {
		merged.network, isDropped = scalar[string]{}, true
	}
	if isDropped {
		r.report("note: on the machine's network, the --allow-host and --network of %s or of the earlier attempt do not apply", defaultsFile)
	}
}

// checkSandboxConflict refuses front matter that would replace the level or the network which the command line asks for.
func checkSandboxConflict(frontMatter, commandLine *layer) error {
	for name, values := range map[string][2]scalar[string]{"sandbox": {frontMatter.sandbox, commandLine.sandbox}, "network": {frontMatter.network, commandLine.network}} {
		if values[0].isSet() && values[1].isSet() && values[0].value != values[1].value {
			return values[0].locateError(protocol.Invalid("%s is %.80q there, and %.80q on the command line", name, values[0].value, values[1].value).WithNext("remove one of the two"))
		}
	}
	return nil
}

func parseSandboxOptions(merged *layer, top string) (options protocol.SandboxOptions, err error) {
	level, isKnown := levels[merged.sandbox.value]
	if !isKnown {
		return options, newRefusal(merged.sandbox.origin, "--sandbox must be namespaces, landlock or off, got %.80q", merged.sandbox.value)
	}
	network := protocol.Network(merged.network.value)
	if !slices.Contains([]protocol.Network{"", protocol.NetworkProxy, protocol.NetworkNone, protocol.NetworkHost}, network) {
		return options, newRefusal(merged.network.origin, "--network must be proxy, none or host, got %.80q", network)
	}
	options.Requested = protocol.Confinement{Isolation: level, Network: network}
	for _, item := range merged.allowHosts.items {
		destinations, err := parseAllowedHost(item.value)
		if err != nil {
			return options, newRefusal(item.origin, "--allow-host %v", err)
		}
		if network == protocol.NetworkNone && protocol.GetForwardedPort(destinations[0]) == 0 {
			return options, item.locateError(protocol.Invalid("--allow-host %s and --network none exclude each other", item.value).WithNext("add --network proxy, which replaces an inherited value"))
		}
		options.AllowHosts = append(options.AllowHosts, destinations...)
	}
	if options.Writable, err = locateSandboxPaths("--writable", merged.writable, top); err != nil {
		return options, err
	}
	if options.Hidden, err = locateSandboxPaths("--hide", merged.hidden, top); err != nil {
		return options, err
	}
	sortUnique := func(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
	options.AllowHosts, options.Writable, options.Env = sortUnique(options.AllowHosts), sortUnique(options.Writable), sortUnique(merged.env.listValues())
	options.Hidden = sortUnique(options.Hidden)
	return options, merged.env.locateError(options.Validate())
}

// parseAllowedHost returns the canonical destinations for one value. A name with no port stands for those of HTTPS and HTTP.
func parseAllowedHost(value string) (destinations []string, err error) {
	candidates := []string{value}
	if _, _, err := net.SplitHostPort(value); err != nil && !strings.Contains(value, "/") {
		host := strings.Trim(value, "[]")
		candidates = []string{net.JoinHostPort(host, "443"), net.JoinHostPort(host, "80")}
	}
	for _, candidate := range candidates {
		destination, err := protocol.CanonicalizeDestination(candidate)
		if err != nil {
			return nil, err
		}
		if address, err := netip.ParseAddrPort(destination); err == nil && (address.Addr() == netip.IPv6Loopback() || address.Addr().String() == "127.0.0.1") {
			destination = fmt.Sprintf("localhost:%d", address.Port())
		}
		switch port := protocol.GetForwardedPort(destination); {
		case port != 0 && len(candidates) > 1:
			return nil, fmt.Errorf("%s needs a port, as in localhost:5432", value)
		case port == isolation.ProxyPort:
			return nil, fmt.Errorf("%s is the port of the sandbox's proxy", value)
		}
		destinations = append(destinations, destination)
	}
	return destinations, nil
}

// locateSandboxPaths returns the absolute paths of the values of flag. In a file, a relative path starts at top.
// Only an inherited --hide may name a path that is missing, since a project's file serves several machines.
func locateSandboxPaths(flag string, values list, top string) (paths []string, err error) {
	for _, item := range values.items {
		path := item.value
		switch rest, isInHome := strings.CutPrefix(path+"/", "~/"); {
		case path == "":
			return nil, item.locateError(protocol.Invalid("%s must name a path, got an empty value", flag))
		case isInHome:
			path = filepath.Join(os.Getenv("HOME"), rest)
		case !filepath.IsAbs(path) && !item.is(sourceCommandLine):
			path = filepath.Join(top, path)
		}
		if path, err = filepath.Abs(path); err == nil && (flag != "--hide" || !item.is(sourceDefaults|sourceSpec)) {
			_, err = os.Stat(path)
		}
		if err != nil {
			return nil, item.locateError(protocol.Invalid("%s %s cannot be used: %v", flag, path, input.Cause(err)).WithNext("create it first, or name a path that exists"))
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func (r *Resolver) reportSandbox(spec *protocol.RunSpec, selection isolation.Selection, env map[string]string) {
	options, parts := spec.Sandbox, []string{string(spec.Isolation)}
	switch {
	case !spec.IsSandboxed():
		parts = []string{"off, so the worker has your account, files and environment"}
	case selection.NamespacesError != nil:
		parts[0] += ", which is weaker than namespaces; ace-assign doctor says why"
	}
	switch {
	case spec.SharesNetwork():
		parts = append(parts, "scopes share the machine's network, so checks run one at a time")
	case isolation.AllowsAnyHost(spec.Network, options):
		parts = append(parts, "any outside host through the proxy")
	case spec.Network == protocol.NetworkNone:
		parts = append(parts, "no outside host")
	}
	if len(options.AllowHosts) > 0 && !spec.SharesNetwork() {
		parts = append(parts, "allowed: "+strings.Join(options.AllowHosts, ", "))
	}
	if len(options.Writable) > 0 && spec.IsSandboxed() {
		parts = append(parts, "writable: "+strings.Join(options.Writable, ", "))
	}
	if r.report("sandbox: %s", strings.Join(parts, "; ")); !spec.IsSandboxed() {
		return
	}
	r.reportAgentAccess(spec, env)
	if withheld := isolation.ListWithheld(env, options, agent.ParseCommand(spec.Worker)); len(withheld) > 0 {
		r.report("withheld from the sandbox: %s; --env NAME passes one", strings.Join(withheld, ", "))
	}
	for _, name := range options.Env {
		if _, isSet := env[name]; isSet {
			r.report("passing %s into the sandbox", name)
		} else {
			r.report("warning: --env %s is not set in your environment", name)
		}
	}
}
