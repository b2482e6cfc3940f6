package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/linuxsec"
)

// Main sets these before any test runs.
var (
	// Module is the top of the source tree.
	Module string
	// Bin holds the product's commands and the puppet.
	Bin string
	// Daemon is the daemon's executable itself. Its name in Bin may be a script.
	Daemon string
)

// Tags are the build tags of the commands. Set them before Main.
var Tags string

// Main builds the commands and runs the tests. If the tests have the race
// detector so do the commands, and a report from any of them fails the run.
func Main(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (int, error) {
	if scope, inside := client.GetEnclosingScope(); inside {
		return 0, fmt.Errorf("these tests start authorities, which a process inside attempt %s cannot do", scope.Attempt)
	}
	// Whatever a test leaves behind then stays below this process, where it can be found.
	err := linuxsec.BecomeSubreaper()
	if err != nil {
		return 0, err
	}
	if Bin, err = os.MkdirTemp("", "ace-bin-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(Bin)
	if err := build(); err != nil {
		return 0, err
	}
	code := m.Run()
	reports, err := filepath.Glob(filepath.Join(Bin, raceReportName+".*"))
	for _, report := range reports {
		text, _ := os.ReadFile(report)
		err = errors.Join(err, fmt.Errorf("a command had a data race:\n%s", text))
	}
	return code, err
}

func build() error {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return fmt.Errorf("find the module: %w", err)
	}
	Module, Daemon = strings.TrimSpace(string(out)), filepath.Join(Bin, "ace-authorityd")
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	cmd := exec.Command("go", "build", fmt.Sprint("-race=", race), "-tags="+Tags, "-ldflags=-w", "-o", Bin+"/", "./client/cmd/...", "./daemon/cmd/...", "./integration/internal/puppet/cmd/puppet")
	cmd.Dir = Module
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build the commands: %w\n%s", err, out)
	}
	if !race {
		return nil
	}
	// Daemons and hosts start with no environment, and a host with no standard error, so a script tells
	// them where to report. The daemon must stay beside its siblings, and the host must keep its name.
	Daemon += ".race"
	return errors.Join(os.Mkdir(filepath.Join(Bin, "race"), 0o755),
		wrap(filepath.Join(Bin, "ace-authorityd"), Daemon),
		wrap(filepath.Join(Bin, "ace-slot"), filepath.Join(Bin, "race", "ace-slot")))
}

func wrap(path, movedTo string) error {
	script := fmt.Sprintf("#!/bin/sh\nGORACE='%s' exec '%s' \"$@\"\n", raceOptions(), movedTo)
	return errors.Join(os.Rename(path, movedTo), os.WriteFile(path, []byte(script), 0o755))
}

// raceReportName, with a pid as its extension, names the file of a report.
const raceReportName = "race-report"

func raceOptions() string { return "atexit_sleep_ms=0 log_path=" + filepath.Join(Bin, raceReportName) }

// DependOnSources keeps go test from reusing a result after the commands have
// changed. It tracks the files that a running test looks at, but not a build's.
var DependOnSources = sync.OnceFunc(func() {
	for _, dir := range []string{"client", "daemon", "deploy", "docs/examples", "journal", "linuxsec", "protocol", "integration/internal"} {
		// Opening a directory records the size and time of each of its files.
		_ = filepath.WalkDir(filepath.Join(Module, dir), func(string, fs.DirEntry, error) error { return nil })
	}
})
