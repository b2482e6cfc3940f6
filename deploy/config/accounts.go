package config

import "slices"

// Equal reports whether two accounts have the same ids.
func (a Account) Equal(b Account) bool {
	return a.UID == b.UID && a.GID == b.GID && slices.Equal(a.Groups, b.Groups)
}

// Launcher returns the account that launches in the slot.
func (m Mapping) Launcher() Account { return Account{m.LauncherUID, m.LauncherGID, m.LauncherGroups} }

// Worker returns the account that works in the slot.
func (m Mapping) Worker() Account { return Account{m.WorkerUID, m.WorkerGID, m.WorkerGroups} }

func (p Project) account(uid uint32) Account {
	return Account{uid, p.PeerCredentials[uid].GID, p.PeerCredentials[uid].Groups}
}

type roleList struct {
	field, name string
	uids        []uint32
}

func (p Project) roles() []roleList {
	return []roleList{
		{"launcher_uids", "a launcher", p.LauncherUIDs},
		{"reviewer_uids", "a reviewer", p.ReviewerUIDs},
		{"worker_uids", "a worker", p.WorkerUIDs},
		{"supervisor_uids", "a supervisor", p.SupervisorUIDs},
		{"service_executor_uids", "an executor", p.ServiceExecutorUIDs},
	}
}

func (p Project) uids() (uids []uint32) {
	for _, role := range p.roles() {
		uids = append(uids, role.uids...)
	}
	return uids
}

// uids lists every uid that the configuration names.
func (d *Deployment) uids() (uids []uint32) {
	for _, authority := range d.Authorities {
		uids = append(uids, authority.UID)
	}
	for _, project := range d.Projects {
		uids = append(uids, project.uids()...)
	}
	for _, mapping := range d.Mappings {
		uids = append(uids, mapping.LauncherUID, mapping.WorkerUID)
	}
	return uids
}
