package scope

import (
	"fmt"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol/record"
)

// IsProxy reports whether uid is the account of a cell's proxy.
func (s *Systemd) IsProxy(uid uint32) bool {
	for _, cell := range s.cells {
		if cell.Proxy != nil && cell.Proxy.Account.UID == uid {
			return true
		}
	}
	return false
}

// FindProxyCell returns the cell whose proxy unit contains pid. Proxies share an account, so only the cgroup distinguishes them.
func (s *Systemd) FindProxyCell(pid int, _ uint32) (record.Cell, error) {
	cgroup, err := linuxsec.CgroupOf(pid)
	if err != nil {
		return "", err
	}
	for name, cell := range s.cells {
		if proxy := cell.Proxy; proxy != nil && cgroup == cell.getSliceCgroup()+linuxsec.Cgroup("/"+proxy.Service.Name) {
			return name, linuxsec.CheckPolicy(pid, linuxsec.Account(proxy.Account))
		}
	}
	return "", fmt.Errorf("pid %d has a proxy's account, but runs outside every proxy's unit", pid)
}
