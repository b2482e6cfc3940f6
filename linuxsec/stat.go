package linuxsec

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// ErrGone means that a process has exited, or that its pid now belongs to another.
var ErrGone = errors.New("the process has exited")

// Identity names one process for all time, unlike a pid alone.
type Identity struct {
	PID int
	// StartedAt is linux:BOOT_ID:START_TICKS.
	StartedAt string
}

// Stat is the part of /proc/PID/stat that places a process among the others.
type Stat struct {
	Identity
	Parent  int
	Session int
	ticks   uint64
}

// BootID returns the id that the kernel chose for this boot.
var BootID = sync.OnceValues(func() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
})

// ReadStat describes whichever process has the pid now.
func ReadStat(pid int) (Stat, error) {
	boot, err := BootID()
	if err != nil {
		return Stat{}, fmt.Errorf("/proc must be mounted: %w", err)
	}
	line, err := readProc(pid, "stat")
	if err != nil {
		return Stat{}, err
	}
	return parseStat(pid, boot, line)
}

func parseStat(pid int, boot string, line []byte) (Stat, error) {
	// The name before these fields may itself hold spaces and parentheses.
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) < 20 {
		return Stat{}, fmt.Errorf("/proc/%d/stat has only %d fields", pid, len(fields))
	}
	parent, errParent := strconv.Atoi(fields[1])
	session, errSession := strconv.Atoi(fields[3])
	ticks, errTicks := strconv.ParseUint(fields[19], 10, 64)
	identity := Identity{PID: pid, StartedAt: "linux:" + boot + ":" + fields[19]}
	return Stat{Identity: identity, Parent: parent, Session: session, ticks: ticks}, errors.Join(errParent, errSession, errTicks)
}

// CommandLine returns the arguments of whichever process has the pid now.
func CommandLine(pid int) ([]string, error) {
	line, err := readProc(pid, "cmdline")
	return strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00"), err
}

func readProc(pid int, name string) ([]byte, error) {
	path := "/proc/" + strconv.Itoa(pid) + "/" + name
	data, err := readPlain(path)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) {
		return nil, fmt.Errorf("pid %d: %w", pid, ErrGone)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return data, nil
}

// readPlain takes four system calls where os.ReadFile takes ten, and each connection reads dozens of these files.
func readPlain(path string) (data []byte, err error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for chunk := [4096]byte{}; ; {
		n, err := unix.Read(fd, chunk[:])
		if n <= 0 {
			return data, err
		}
		data = append(data, chunk[:n]...)
	}
}
