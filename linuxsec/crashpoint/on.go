//go:build crashpoints

package crashpoint

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// findDirectory returns the directory on PATH that is called crashpoints, or "". No other variable gets to a daemon.
func findDirectory() string {
	for _, directory := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.Base(directory) == "crashpoints" {
			return directory
		}
	}
	return ""
}

// Reach appends the point to the file "reached". If a file "armed*" has the point and its count, Reach removes that and dies.
func Reach(when, what string) {
	directory := findDirectory()
	if directory == "" {
		return
	}
	program := filepath.Base(os.Args[0])
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		program += " " + os.Args[1]
	}
	point := fmt.Sprintf("%s: %s %s", program, when, what)
	countedPoint := fmt.Sprintf("%s #%d", point, appendLine(filepath.Join(directory, "reached"), point+"\n"))
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "armed") {
			continue
		}
		path := filepath.Join(directory, entry.Name())
		if armed, _ := os.ReadFile(path); string(armed) == countedPoint && os.Remove(path) == nil {
			if os.Getpid() == 1 {
				// The kernel drops a signal that the first process of a pid namespace sends to itself.
				syscall.Exit(128 + int(syscall.SIGKILL))
			}
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
	}
}

// appendLine returns how often the file has line, up to and including this one. Concurrent callers get different counts.
func appendLine(path, line string) int {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0
	}
	defer file.Close()
	_, _ = file.WriteString(line)
	size, _ := file.Seek(0, io.SeekCurrent)
	content, _ := io.ReadAll(io.NewSectionReader(file, 0, size))
	return strings.Count(string(content), line)
}

// MeasureOutage returns how long an outage that began at start has lasted. While the file "long-outage" exists,
// it adds a year and reaches the point "during outage".
func MeasureOutage(start time.Time) time.Duration {
	if directory := findDirectory(); directory != "" {
		if _, err := os.Stat(filepath.Join(directory, "long-outage")); err == nil {
			Reach("during", "outage")
			start = start.AddDate(-1, 0, 0)
		}
	}
	return time.Since(start)
}
