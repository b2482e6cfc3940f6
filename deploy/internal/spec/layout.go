package spec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/egress"
)

// Paths on the host.
const (
	ConfigDir  = "/etc/ace"
	InputPath  = ConfigDir + "/deploy-input.json"
	UnitDir    = "/etc/systemd/system"
	DataDir    = "/var/lib/ace"
	RuntimeDir = "/run/ace"
	// NetworkDir holds the empty network namespaces.
	NetworkDir = RuntimeDir + "/network"
	// BaselineUnit writes config.BaselinePath.
	BaselineUnit = "ace-baseline.service"
)

// Paths inside a cell.
const (
	WorkDir  = "/work"
	Checkout = WorkDir + "/checkout"
	Home     = "/home/ace"
)

// ProxyAddress is where a cell finds its proxy, in its own network namespace.
const ProxyAddress = "127.0.0.1:3128"

// ProxyVariables tell programs about it.
var ProxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"}

// The roles that have one account in each project.
const (
	Authority  = "authority"
	Launcher   = "launcher"
	Reviewer   = "reviewer"
	Supervisor = "supervisor"
	Proxy      = "proxy"
)

// Layout derives a project's names and paths.
type Layout struct {
	Name string
	Project
	ids map[string]uint32
}

// Account is one of a project's accounts.
type Account struct {
	config.Account
	// Role is one of those roles, or a cell's, such as worker2.
	Name, Role, Comment string
}

// Account returns the account of a role.
func (l Layout) Account(role string) Account {
	name := l.prefixed(role)
	id := l.ids[name]
	groups := []uint32{id}
	if role != Authority {
		groups = append(groups, l.PeersGID())
		slices.Sort(groups)
	}
	return Account{config.Account{UID: id, GID: id, Groups: groups}, name, role, "ACE " + l.Name + " " + role}
}

// Peers returns the accounts that connect to the authority.
func (l Layout) Peers() []Account {
	peers := []Account{l.Account(Launcher), l.Account(Reviewer), l.Account(Supervisor)}
	for _, cell := range l.Cells() {
		peers = append(peers, cell.Account)
	}
	if l.HasProxy() {
		peers = append(peers, l.Account(Proxy))
	}
	if l.HasServices() {
		peers = append(peers, l.Account(Executor))
	}
	return peers
}

// Accounts returns the authority and its peers.
func (l Layout) Accounts() []Account { return append([]Account{l.Account(Authority)}, l.Peers()...) }

func (l Layout) prefixed(suffix string) string { return "ace-" + l.Name + "-" + suffix }

// PeersGroup owns the authority's socket. Being in it only lets an account connect.
func (l Layout) PeersGroup() string { return l.prefixed("peers") }

// PeersGID is the id of PeersGroup.
func (l Layout) PeersGID() uint32 { return l.ids[l.PeersGroup()] }

// DaemonUnit is the authority's service.
func (l Layout) DaemonUnit() string { return l.prefixed("authority.service") }

// SocketUnit starts DaemonUnit.
func (l Layout) SocketUnit() string { return config.GetSocketUnit(l.Name) }

// MemberSocketUnit is the daemon's socket for members, approvers and observers.
func (l Layout) MemberSocketUnit() string { return l.prefixed("members.socket") }

// RunnerUnit performs the launches of the project's tasks, under the launcher's account.
func (l Layout) RunnerUnit() string { return l.prefixed("runner.service") }

// AuthorityUnits returns the units that must be stopped for the project to admit nothing, in the order in which to stop them.
func (l Layout) AuthorityUnits() []string {
	return []string{l.RunnerUnit(), l.SocketUnit(), l.MemberSocketUnit(), l.DaemonUnit()}
}

// MetricsUnit is the daemon's socket for Prometheus.
func (l Layout) MetricsUnit() string { return l.prefixed("metrics.socket") }

// MirrorUnit is the mirror's service or its timer.
func (l Layout) MirrorUnit(kind string) string { return l.prefixed("mirror." + kind) }

// RuntimeUnit prepares the slots once in each boot.
func (l Layout) RuntimeUnit() string { return l.prefixed("runtime.service") }

// SocketDir holds only the authority's socket, because every cell sees it.
func (l Layout) SocketDir() string { return filepath.Join(RuntimeDir, "authorities", l.Name) }

// Socket is where the authority listens.
func (l Layout) Socket() string { return filepath.Join(l.SocketDir(), "socket") }

// Data returns a path in the project's directory under DataDir.
func (l Layout) Data(name string) string { return filepath.Join(DataDir, l.Name, name) }

// Scratch is a peer's private directory.
func (l Layout) Scratch(role string) string { return l.Data(filepath.Join("scratch", role)) }

// WorkerDir holds the copy of a project's worker.
func WorkerDir(project string) string { return filepath.Join(ConfigDir, "workers", project) }

// WorkerPath is where a project's worker is copied to.
func WorkerPath(project, source string) string {
	return filepath.Join(WorkerDir(project), filepath.Base(source))
}

// Slot is one worker's cell, and the cell that reviews its candidates.
type Slot struct {
	ID, Dir, Root string
	Worker        Cell
	// Review is nil if the project has no review command.
	Review *Cell
}

// Cell is one account and one service in one slice.
type Cell struct {
	Account                                           Account
	Slice, Service, RuntimeDir, NativeSocket, Wrapper string
	// NetworkNamespace is empty for a new one at each start.
	NetworkNamespace string
	// Proxy is nil if no host is listed for the cell.
	Proxy *CellProxy
}

// CellProxy is a cell's way out.
type CellProxy struct {
	Account         Account
	Socket, Service string
	Allowed         egress.List
}

// EachSlot returns the slots in the order of their numbers.
func (l Layout) EachSlot() (slots []Slot) {
	for n := 1; n <= l.Slots; n++ {
		id := fmt.Sprintf("%s-%d", l.Name, n)
		slot := Slot{ID: id, Dir: filepath.Join(config.SlotsDir, id), Root: filepath.Join(RuntimeDir, "roots", id)}
		slot.Worker = l.cell(slot, "worker", n, l.AllowHosts)
		slot.Worker.NetworkNamespace = cmp.Or(l.NetworkNamespace, filepath.Join(NetworkDir, id))
		if len(l.Checks) > 0 {
			slot.Review = new(l.cell(slot, "review", n, l.ReviewAllowHosts))
			if slot.Review.Proxy != nil {
				// Its proxy's socket needs a namespace that is there before the service is.
				slot.Review.NetworkNamespace = filepath.Join(NetworkDir, id+".review")
			}
		}
		slots = append(slots, slot)
	}
	return slots
}

func (l Layout) cell(slot Slot, kind string, n int, allowed egress.List) Cell {
	role := fmt.Sprint(kind, n)
	// A dash in a name nests slices and selects drop-ins, so a project's own dashes must not be ones.
	unit := "ace-" + strings.ReplaceAll(l.Name, "-", "_") + "-" + role
	runtime := filepath.Join(RuntimeDir, "cells", l.Name+"-"+role)
	cell := Cell{
		Account: l.Account(role), Slice: unit + ".slice", Service: unit + ".service",
		RuntimeDir: runtime, NativeSocket: filepath.Join(runtime, "native"), Wrapper: filepath.Join(slot.Dir, kind+".sh"),
	}
	if len(allowed) > 0 {
		cell.Proxy = &CellProxy{l.Account(Proxy), unit + "-proxy.socket", unit + "-proxy.service", allowed}
	}
	return cell
}

// Cells returns the cells of all slots.
func (l Layout) Cells() (cells []Cell) {
	for _, slot := range l.EachSlot() {
		cells = append(cells, slot.Worker)
		if slot.Review != nil {
			cells = append(cells, *slot.Review)
		}
	}
	return cells
}

// CellUnits returns the names of the units that the authority may start and stop.
func (l Layout) CellUnits() (units []string) {
	for _, cell := range l.Cells() {
		units = append(units, cell.Slice, cell.Service)
	}
	return units
}

// ProxyUnits returns the names of the units that start and stop with the cells.
func (l Layout) ProxyUnits() (units []string) {
	for _, cell := range l.Cells() {
		if cell.Proxy != nil {
			units = append(units, cell.Proxy.Socket, cell.Proxy.Service)
		}
	}
	return units
}
