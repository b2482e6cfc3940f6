package linuxsec

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Account is the ids that a process must have, all of them exactly. Groups are sorted.
type Account struct {
	UID, GID uint32
	Groups   []uint32
}

// CheckYama requires that only a process with CAP_SYS_PTRACE can attach to another.
func CheckYama() error {
	scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if err != nil {
		return fmt.Errorf("the kernel does not show Yama (%w); boot one that has it", err)
	}
	if value := strings.TrimSpace(string(scope)); value != "2" {
		return fmt.Errorf("kernel.yama.ptrace_scope is %s, not 2; run sysctl -w kernel.yama.ptrace_scope=2", value)
	}
	return nil
}

// CheckPolicy requires that a process has the account's ids and no way to gain
// more. One that passes cannot regain privilege, so one check is enough. The
// caller confirms afterwards that the pid is still that process's.
func CheckPolicy(pid int, account Account) error {
	// Any user can show empty capability sets from a user namespace of their own.
	uidMap, err := readProc(pid, "uid_map")
	if err != nil {
		return err
	}
	if !slices.Equal(strings.Fields(string(uidMap)), []string{"0", "0", "4294967295"}) {
		return fmt.Errorf("pid %d is not in the initial user namespace", pid)
	}
	// Privilege is per thread, and one that has it may start another and exit. So
	// the check ends only with a listing in which every thread has passed.
	passed := map[string]bool{}
	for range maxListings {
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		if err != nil {
			return fmt.Errorf("pid %d: %w", pid, errors.Join(ErrGone, err))
		}
		threads = slices.DeleteFunc(threads, func(thread os.DirEntry) bool { return passed[thread.Name()] })
		if len(threads) == 0 {
			return nil
		}
		for _, thread := range threads {
			status, err := readStatus(pid, "task/"+thread.Name()+"/status")
			if errors.Is(err, ErrGone) {
				continue
			}
			if err == nil {
				err = status.check(account)
			}
			if err != nil {
				return fmt.Errorf("thread %s of pid %d: %w", thread.Name(), pid, err)
			}
			passed[thread.Name()] = true
		}
	}
	return fmt.Errorf("pid %d starts threads faster than they can be checked", pid)
}

const maxListings = 64

// status is the text of a status file. The kernel escapes newlines in the one field that a process chooses.
type status string

func readStatus(pid int, name string) (status, error) {
	text, err := readProc(pid, name)
	return status(text), err
}

func (s status) field(name string) string {
	_, rest, _ := strings.Cut(string(s), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.Join(strings.Fields(value), " ")
}

func (s status) check(account Account) error {
	const none = "0000000000000000"
	for _, want := range [][2]string{
		{"Uid", numbers(account.UID, account.UID, account.UID, account.UID)},
		{"Gid", numbers(account.GID, account.GID, account.GID, account.GID)},
		{"Groups", numbers(account.Groups...)},
		{"CapInh", none}, {"CapPrm", none}, {"CapEff", none}, {"CapBnd", none}, {"CapAmb", none}, {"NoNewPrivs", "1"},
	} {
		if got := s.field(want[0]); got != want[1] {
			return fmt.Errorf("%s is %q, not %q", want[0], got, want[1])
		}
	}
	return nil
}

func numbers(ids ...uint32) string { return strings.Trim(fmt.Sprint(ids), "[]") }

// ProcessesOf lists processes that have uid as any of their user ids and can
// still run. The list is empty, with no error, only if there is none.
func ProcessesOf(uid uint32) (found []int, err error) {
	// One that ended before it was read may have left a child that the listing
	// lacks. So the search ends only with a listing in which that did not happen.
	read := map[int]bool{}
	for range maxListings {
		pids, err := allPIDs()
		if err != nil {
			return nil, err
		}
		complete := true
		for _, pid := range slices.DeleteFunc(pids, func(pid int) bool { return read[pid] }) {
			read[pid] = true
			status, err := readStatus(pid, "status")
			switch {
			case errors.Is(err, ErrGone):
				complete = false
			case err != nil:
				return nil, err
			case !slices.Contains(strings.Fields(status.field("Uid")), numbers(uid)):
			case status.dead():
				complete = false
			default:
				found = append(found, pid)
			}
		}
		if complete || len(found) > 0 {
			return found, nil
		}
	}
	return nil, fmt.Errorf("processes come and go too fast to show that none has uid %d", uid)
}

// dead is false for a zombie whose other threads are still running.
func (s status) dead() bool {
	return strings.HasPrefix(s.field("State"), "Z") && s.field("Threads") == "1"
}

// RealUID returns the account of whichever process has the pid now.
func RealUID(pid int) (uint32, error) {
	status, err := readStatus(pid, "status")
	if err != nil {
		return 0, err
	}
	first, _, _ := strings.Cut(status.field("Uid"), " ")
	uid, err := strconv.ParseUint(first, 10, 32)
	return uint32(uid), err
}

// LoginUID returns the account that logged in, which sudo does not change. It is nil outside a login session.
func LoginUID(pid int) *uint32 {
	text, _ := readProc(pid, "loginuid")
	uid, err := strconv.ParseUint(string(text), 10, 32)
	if err != nil || uint32(uid) == ^uint32(0) {
		return nil
	}
	return new(uint32(uid))
}
