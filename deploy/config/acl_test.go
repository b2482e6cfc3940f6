package config

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

func encodeACL(entries ...aclEntry) []byte {
	return must(binary.Append([]byte{aclVersion, 0, 0, 0}, binary.LittleEndian, entries))
}

// kernelLetsSearch asks from a thread that has the account's ids for files, and so no capability over them. That thread is then discarded.
func kernelLetsSearch(parent *os.File, name string, account Account) error {
	answer := make(chan error)
	go func() {
		runtime.LockOSThread()
		if _, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(account.Groups)), uintptr(unsafe.Pointer(unsafe.SliceData(account.Groups))), 0); errno != 0 {
			answer <- errno
			return
		}
		answer <- errors.Join(unix.Setfsgid(int(account.GID)), unix.Setfsuid(int(account.UID)), unix.Fstatat(int(parent.Fd()), name+"/.", new(unix.Stat_t), 0))
	}()
	return <-answer
}

func TestSearchAccessIsWhatTheKernelAllows(t *testing.T) {
	if os.Geteuid() != 0 {
		if os.Getenv("ACE_TEST_NO_SKIP") == "1" {
			t.Fatal("ACE_TEST_NO_SKIP=1 forbids skipping this, and only root can ask the kernel as another account")
		}
		t.Skip("only root can ask the kernel as another account")
	}
	top := t.TempDir()
	parent := must(os.Open(top))
	defer parent.Close()
	ids, bits := rapid.Uint32Range(60001, 60004), rapid.Uint16Range(0, 7)
	someIDs := rapid.Map(rapid.SliceOfNDistinct(ids, 0, 3, rapid.ID), func(ids []uint32) []uint32 { return slices.Sorted(slices.Values(ids)) })
	answers := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		dir := must(os.MkdirTemp(top, ""))
		acl := []aclEntry{{Tag: aclOwner, Permissions: bits.Draw(t, "owner")}}
		for _, tag := range []uint16{aclUser, aclOwningGroup, aclGroup, aclMask, aclOther} {
			for _, id := range map[bool][]uint32{true: someIDs.Draw(t, "named"), false: {0}}[tag == aclUser || tag == aclGroup] {
				acl = append(acl, aclEntry{tag, bits.Draw(t, "permissions"), id})
			}
		}
		err := errors.Join(os.Chmod(top, 0o755), os.Chown(dir, int(ids.Draw(t, "uid")), int(ids.Draw(t, "gid"))), unix.Chmod(dir, rapid.Uint32Range(0, 0o777).Draw(t, "mode")))
		if err == nil && rapid.IntRange(0, 4).Draw(t, "with an ACL") > 0 {
			err = unix.Setxattr(dir, aclAttribute, encodeACL(acl...), 0)
		}
		if err != nil {
			t.Fatal(err)
		}
		for range 20 {
			account := Account{ids.Draw(t, "account"), ids.Draw(t, "its gid"), someIDs.Draw(t, "its groups")}
			kernel := kernelLetsSearch(parent, filepath.Base(dir), account)
			allowed, err := maySearch(dir, account)
			if answers[allowed]++; err != nil || allowed != (kernel == nil) || kernel != nil && !errors.Is(kernel, unix.EACCES) {
				t.Fatalf("%+v may search: %t, %v; the kernel says %v", account, allowed, err, kernel)
			}
		}
	})
	if len(answers) != 2 {
		t.Errorf("the answers were all the same: %v", answers)
	}
}

func TestACLThatIsNotUnderstoodIsRefused(t *testing.T) {
	owner, group, other := aclEntry{Tag: aclOwner}, aclEntry{Tag: aclOwningGroup}, aclEntry{Tag: aclOther}
	valid := encodeACL(owner, group, other)
	must(parseACL(valid))
	for name, data := range map[string][]byte{
		"empty": nil, "cut": valid[:len(valid)-1], "another version": append([]byte{3}, valid[1:]...),
		"no mask": encodeACL(owner, aclEntry{Tag: aclUser}, group, other), "out of order": encodeACL(group, owner, other),
		"two owners": encodeACL(owner, owner, group, other), "unknown tag": encodeACL(owner, group, other, aclEntry{Tag: 64}),
		"unknown permission": encodeACL(owner, group, aclEntry{Tag: aclOther, Permissions: 9}), "no others": encodeACL(owner, group),
	} {
		if _, err := parseACL(data); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	// procfs has no ACLs, so nothing can be said of it.
	if _, err := maySearch("/proc", Account{UID: 1}); !errors.Is(err, unix.EOPNOTSUPP) {
		t.Errorf("a file system without ACLs: %v", err)
	}
}
