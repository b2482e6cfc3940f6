package linuxsec

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
)

// Lineage places a process among its ancestors.
type Lineage struct {
	// Chain is the process and then its ancestors, nearest first.
	Chain []Identity
	// Session is the leader of its session. StartedAt is empty if the leader has exited.
	Session Identity
}

// ReadLineage walks from pid to the top of its pid namespace, or as far as
// /proc lets this account see.
func ReadLineage(pid int) (Lineage, error) {
	for {
		self, err := ReadStat(pid)
		if err != nil {
			return Lineage{}, err
		}
		chain, settled, err := ancestors(self)
		if err != nil {
			return Lineage{}, err
		}
		if !settled {
			continue // Each new walk follows an ancestor's death, so this ends.
		}
		lineage := Lineage{Chain: chain, Session: Identity{PID: self.Session}}
		if leader, err := ReadStat(self.Session); err == nil {
			lineage.Session = leader.Identity
		}
		return lineage, nil
	}
}

// ancestors reports settled as false if one of them died during the walk. A
// chain cut there would hide the subreaper that adopted the orphan.
func ancestors(child Stat) (chain []Identity, settled bool, err error) {
	chain = []Identity{child.Identity}
	for child.Parent != 0 {
		parent, err := ReadStat(child.Parent)
		if err == nil && parent.ticks <= child.ticks {
			chain, child = append(chain, parent.Identity), parent
			continue
		}
		if err != nil && !errors.Is(err, ErrGone) && !errors.Is(err, fs.ErrPermission) {
			return nil, false, err
		}
		// A child that still names this parent has one that hidepid conceals.
		again, err := ReadStat(child.PID)
		return chain, err == nil && again == child, nil
	}
	return chain, true, nil
}

// Descendants lists the processes below pid at one moment. It is a means of
// finding them, not a proof that there are none: a process can fork meanwhile.
func Descendants(pid int) ([]Identity, error) {
	pids, err := allPIDs()
	if err != nil {
		return nil, err
	}
	children := map[int][]Identity{}
	for _, other := range pids {
		if stat, err := ReadStat(other); err == nil {
			children[stat.Parent] = append(children[stat.Parent], stat.Identity)
		}
	}
	found := children[pid]
	delete(children, pid)
	for i := 0; i < len(found); i++ {
		next := found[i].PID
		found = append(found, children[next]...)
		delete(children, next)
	}
	return found, nil
}

func allPIDs() (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}
