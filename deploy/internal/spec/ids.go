package spec

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/deploy/config"
)

// The ids of system accounts. Like sysusers, allocation starts at the top.
const firstID, lastID = 100, 999

// Entry is a line of /etc/passwd or /etc/group.
type Entry struct {
	ID uint32
	// Comment is an account's, and Members are a group's.
	Comment string
	Members []string
}

// Directory is the host's accounts and groups, by name.
type Directory struct{ Users, Groups map[string]Entry }

// ParseDirectory reads the texts of /etc/passwd and /etc/group.
func ParseDirectory(passwd, group string) Directory {
	parse := func(text string, complete func(*Entry, []string)) map[string]Entry {
		entries := map[string]Entry{}
		for line := range strings.Lines(text) {
			fields := append(strings.Split(strings.TrimSpace(line), ":"), "", "", "", "")
			if id, err := strconv.ParseUint(fields[2], 10, 32); err == nil {
				entry := Entry{ID: uint32(id)}
				complete(&entry, fields)
				entries[fields[0]] = entry
			}
		}
		return entries
	}
	return Directory{
		Users:  parse(passwd, func(e *Entry, fields []string) { e.Comment = fields[4] }),
		Groups: parse(group, func(e *Entry, fields []string) { e.Members = strings.Split(fields[3], ",") }),
	}
}

// GroupsOf returns the groups that systemd gives to a service of the account.
func (d Directory) GroupsOf(account Account) []uint32 {
	groups := []uint32{account.GID}
	for _, group := range d.Groups {
		if slices.Contains(group.Members, account.Name) {
			groups = append(groups, group.ID)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// Allocate gives an id to each account and group that has none yet, and refuses an id or name that the host uses otherwise.
func (in *Input) Allocate(host Directory) error {
	holders := map[uint32][]string{}
	for _, entries := range []map[string]Entry{host.Users, host.Groups} {
		for name, entry := range entries {
			holders[entry.ID] = append(holders[entry.ID], name)
		}
	}
	var clashes []string
	for _, layout := range in.Layouts() {
		for _, account := range append(layout.Accounts(), Account{Name: layout.PeersGroup()}) {
			if err := in.allocate(account, host, holders); err != nil {
				clashes = append(clashes, err.Error())
			}
		}
	}
	if len(clashes) > 0 {
		return &config.Error{Cause: "the accounts cannot be created", Next: "remove or renumber what is in the way, or use another project name", Details: clashes}
	}
	return nil
}

func (in *Input) allocate(account Account, host Directory, holders map[uint32][]string) error {
	name := account.Name
	user, isUser := host.Users[name]
	group, isGroup := host.Groups[name]
	if isUser && user.Comment != account.Comment {
		return fmt.Errorf("the account %s exists, and ace-deploy did not make it", name)
	}
	id, saved := in.IDs[name]
	if !saved && isGroup {
		// An earlier installation left it, and may have left files that it owns.
		id = group.ID
	} else if !saved {
		taken := slices.Collect(maps.Values(in.IDs))
		for id = lastID; len(holders[id]) > 0 || slices.Contains(taken, id); id-- {
			if id == firstID {
				return fmt.Errorf("no id from %d to %d is free for %s", firstID, lastID, name)
			}
		}
	}
	in.IDs[name] = id
	if isUser && user.ID != id || isGroup && group.ID != id {
		return fmt.Errorf("%s must have the id %d, and has another", name, id)
	}
	if other := slices.IndexFunc(holders[id], func(holder string) bool { return holder != name }); other >= 0 {
		return fmt.Errorf("%s must have the id %d, which %s has", name, id, holders[id][other])
	}
	return nil
}
