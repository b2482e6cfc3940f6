package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ace-authority/ace/linuxsec"
)

// Close stops the daemons. It fails the test if anything else still runs, or if
// git fsck --strict has a word to say about a journal.
func (s *Sandbox) Close() {
	defer s.cancel()
	s.Client.Close()
	// Whatever is still on its way out gets time for that, unless the test has already failed.
	ctx, cancel := context.WithTimeout(s.Context, 20*time.Second)
	defer cancel()
	if s.T.Failed() {
		cancel()
	}
	for left := s.processes(); len(left) > 0; left = s.processes() {
		for _, identity := range left {
			s.end(ctx, identity)
		}
	}
	s.Check(filepath.WalkDir(s.Root, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && strings.HasPrefix(entry.Name(), raceReportName) {
			// A sandboxed worker writes its report to its copy of Bin, which outlasts the attempt.
			report, _ := os.ReadFile(path)
			s.T.Errorf("a sandboxed command had a data race:\n%s", report)
		}
		if entry == nil || entry.Name() != "journal.git" {
			return nil
		}
		if s.T.Failed() {
			log, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "log"))
			s.T.Logf("the daemon's log:\n%s", log)
		} else if fsck := s.Run("git", "--git-dir", path, "fsck", "--strict", "--no-progress"); fsck.Code != 0 || fsck.Stdout+fsck.Stderr != "" {
			s.T.Errorf("git fsck --strict in %s: %+v", path, fsck)
		}
		return fs.SkipDir
	}))
	for i := 0; s.T.Failed() && i < len(s.jobs); i++ {
		s.T.Logf("%s printed:\n%s%s", s.jobs[i].cmd, &s.jobs[i].stdout, &s.jobs[i].stderr)
	}
}

func (s *Sandbox) end(ctx context.Context, identity linuxsec.Identity) {
	process, err := linuxsec.Adopt(identity)
	if err != nil {
		return
	}
	defer process.Close()
	args, _ := linuxsec.CommandLine(identity.PID)
	if slices.Contains(args, "--local") {
		_ = process.Signal(syscall.SIGTERM)
	}
	if process.Wait(ctx) == nil {
		return
	}
	if !s.T.Failed() {
		s.T.Errorf("left behind: pid %d, %s", identity.PID, strings.Join(args, " "))
	}
	_ = process.Signal(syscall.SIGKILL)
}

// processes lists those below the test binary that name the sandbox in their arguments or their environment.
func (s *Sandbox) processes() []linuxsec.Identity {
	all, err := linuxsec.Descendants(os.Getpid())
	s.Check(err)
	return slices.DeleteFunc(all, func(identity linuxsec.Identity) bool { return !s.mentionedBy(identity.PID) })
}

func (s *Sandbox) owns(identity linuxsec.Identity) bool {
	return slices.Contains(s.processes(), identity)
}

func (s *Sandbox) mentionedBy(pid int) bool {
	return slices.ContainsFunc([]string{"cmdline", "environ"}, func(name string) bool {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
		return bytes.Contains(text, []byte(s.Root+"/"))
	})
}
