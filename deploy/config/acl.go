package config

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

// The tags of a POSIX ACL's entries, in the order in which the kernel keeps them.
const (
	aclOwner uint16 = 1 << iota
	aclUser
	aclOwningGroup
	aclGroup
	aclMask
	aclOther
)

const (
	aclAttribute = "system.posix_acl_access"
	aclVersion   = 2
	aclSearch    = 1
	// maxAttributeBytes is the kernel's limit.
	maxAttributeBytes = 64 << 10
)

type aclEntry struct {
	Tag, Permissions uint16
	ID               uint32
}

// parseACL refuses anything that the kernel would not have stored.
func parseACL(data []byte) ([]aclEntry, error) {
	if len(data) < 4 || len(data)%8 != 4 || binary.LittleEndian.Uint32(data) != aclVersion {
		return nil, errors.New("its ACL has an unknown format")
	}
	entries := make([]aclEntry, len(data)/8)
	if _, err := binary.Decode(data[4:], binary.LittleEndian, entries); err != nil {
		return nil, err
	}
	var seen, last uint16
	for _, entry := range entries {
		named := entry.Tag == aclUser || entry.Tag == aclGroup
		if entry.Tag&(entry.Tag-1) != 0 || entry.Tag > aclOther || entry.Tag < last || entry.Tag == last && !named || entry.Permissions > 7 {
			return nil, errors.New("its ACL is malformed")
		}
		seen, last = seen|entry.Tag, entry.Tag
	}
	if required := aclOwner | aclOwningGroup | aclOther; seen&required != required || seen&(aclUser|aclGroup) != 0 && seen&aclMask == 0 {
		return nil, errors.New("its ACL lacks an entry that every ACL has")
	}
	return entries, nil
}

// maySearch decides as the kernel does for an account with no capabilities.
func maySearch(dir string, account Account) (bool, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return false, err
	}
	mode := uint16(info.Mode().Perm())
	entries := []aclEntry{{Tag: aclOwner, Permissions: mode >> 6}, {Tag: aclOwningGroup, Permissions: mode >> 3}, {Tag: aclOther, Permissions: mode}}
	data := make([]byte, maxAttributeBytes)
	if size, err := syscall.Getxattr(dir, aclAttribute, data); err == nil {
		acl, err := parseACL(data[:size])
		if err != nil {
			return false, fmt.Errorf("%s: %w", dir, err)
		}
		// The group's bits show the mask. If that is empty, Linux does not look at the ACL at all.
		if mode&0o070 != 0 {
			entries = acl
		}
	} else if !errors.Is(err, syscall.ENODATA) {
		return false, &fs.PathError{Op: "read the ACL of", Path: dir, Err: err}
	}
	stat := info.Sys().(*syscall.Stat_t)
	return aclPermissions(entries, stat.Uid, stat.Gid, account)&aclSearch != 0, nil
}

// aclPermissions takes the first class that the account is in: owner, named user, its groups together, others.
func aclPermissions(entries []aclEntry, owner, group uint32, account Account) uint16 {
	inGroup := func(gid uint32) bool { return gid == account.GID || slices.Contains(account.Groups, gid) }
	mask := uint16(7)
	if i := slices.IndexFunc(entries, func(e aclEntry) bool { return e.Tag == aclMask }); i >= 0 {
		mask = entries[i].Permissions
	}
	var ofGroups uint16
	var member bool
	for _, entry := range entries {
		switch {
		case entry.Tag == aclOwner && owner == account.UID, entry.Tag == aclOther && !member:
			return entry.Permissions
		case entry.Tag == aclUser && entry.ID == account.UID:
			return entry.Permissions & mask
		case entry.Tag == aclOwningGroup && inGroup(group), entry.Tag == aclGroup && inGroup(entry.ID):
			ofGroups, member = ofGroups|entry.Permissions, true
		}
	}
	return ofGroups & mask
}
