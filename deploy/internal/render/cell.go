package render

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/protocol"
)

var (
	// fresh are a cell's own file systems. Each start makes them, and each stop discards them.
	fresh = []string{spec.WorkDir, spec.Home, "/tmp", "/dev/shm"}
	// kernelMounts are writable mounts on which an account can leave no file behind.
	kernelMounts = []string{"/proc", "/dev/pts", "/dev/mqueue"}
	// etcFiles are what programs need for linking, names, time and TLS. A host may lack any of them.
	etcFiles = []string{"passwd", "group", "nsswitch.conf", "hosts", "ld.so.cache", "alternatives", "localtime", "ssl/certs"}
)

// cell is the data of a cell's templates.
type cell struct {
	*project
	Slot     spec.Slot
	Cell     spec.Cell
	IsReview bool
}

func (c cell) renderUnits(out *output, files ...protocol.FileRef) config.CellUnits {
	unit := func(name, template string) config.Unit {
		return config.Unit{Name: name, Fragment: out.template(unitPath(name), template, c), DropIns: c.Host.DropIns[name]}
	}
	units := config.CellUnits{Slice: unit(c.Cell.Slice, "cell.slice"), Service: unit(c.Cell.Service, "cell.service"), Files: files}
	if proxy := c.Cell.Proxy; proxy != nil {
		units.Proxy = &config.Proxy{
			Account: proxy.Account.Account, Program: c.Host.Proxy, Socket: unit(proxy.Socket, "proxy.socket"), Service: unit(proxy.Service, "proxy.service"),
		}
	}
	return units
}

// Visible returns the directories of the host that a project's cells can read.
func Visible(l spec.Layout, host Host) []string {
	var dirs []string
	for _, dir := range slices.Concat([]string{"/usr", l.SocketDir()}, host.TopDirs, l.BindReadOnly, []string{filepath.Dir(host.Slot.Path)}) {
		if !slices.ContainsFunc(dirs, func(bound string) bool { return config.Within(bound, dir) }) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// ReadOnly returns the values of BindReadOnlyPaths.
func (c cell) ReadOnly() []string {
	// Of the installation it sees only what it runs.
	binds := append(Visible(c.Layout, c.Host), c.Cell.Wrapper)
	if !c.IsReview && !c.HasAgent() {
		binds = append(binds, spec.WorkerDir(c.Name))
	}
	for n, cache := range c.Caches {
		binds = append(binds, cache.Source+":"+cacheMount(n))
	}
	for _, name := range etcFiles {
		binds = append(binds, "-/etc/"+name)
	}
	if c.NetworkNamespace != "" && !c.IsReview {
		binds = append(binds, "-"+cmp.Or(c.Host.Resolvers[c.NetworkNamespace], "/etc/resolv.conf")+":/etc/resolv.conf")
	}
	return binds
}

func (c cell) writable() []string {
	return slices.Sorted(slices.Values(slices.Concat(fresh, kernelMounts, []string{c.Cell.RuntimeDir})))
}

// Path returns the PATH of a project's cells.
func Path(l spec.Layout, host Host) string {
	path := cmp.Or(l.Env["PATH"], SystemPath)
	// A worker cannot do without ace-assign, whatever PATH it was given.
	if commands := filepath.Dir(host.Assign.Path); !slices.Contains(strings.Split(path, ":"), commands) {
		path = commands + ":" + path
	}
	return path
}

func (c cell) environment() map[string]string {
	env := map[string]string{"HOME": spec.Home, "TERM": "dumb", "LANG": "C.UTF-8"}
	if c.Cell.Proxy != nil {
		for _, name := range spec.ProxyVariables {
			env[name] = "http://" + spec.ProxyAddress
		}
		// Tests start servers on the cell's own loopback.
		env["NO_PROXY"] = cmp.Or(c.Env["NO_PROXY"], c.Env["no_proxy"], "localhost,127.0.0.1,::1")
		env["no_proxy"] = env["NO_PROXY"]
	}
	maps.Copy(env, c.Env)
	env["PATH"] = Path(c.Layout, c.Host)
	if len(c.Secrets) > 0 && !c.IsReview {
		env["CREDENTIALS_DIRECTORY"] = "/run/credentials/" + c.Cell.Service
	}
	return env
}
