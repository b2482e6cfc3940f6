package bed

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
)

// eachKind runs test in every bed at once, which also shows that runs may overlap.
func eachKind(t *testing.T, test func(*testing.T, Kind)) {
	for _, kind := range Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			Require(t, kind)
			t.Parallel()
			test(t, kind)
		})
	}
}

// jobDir writes run.sh to a directory whose name needs quoting for the shell and for qemu.
func jobDir(t *testing.T, script string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "a job, quoted")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "run.sh"), []byte(script), 0o644); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestScriptRunsUnderSystemdAndLeavesTheHostAlone(t *testing.T) {
	const script = `set -e
echo "$BED_KIND: $(id -un) in $PWD under $(cat /proc/1/comm)"
echo "to stderr" >/dev/stderr
type git make sudo setfacl ps tmux crontab at setpriv pkcheck >/dev/null
useradd bed-canary
touch /etc/bed-canary
systemd-run --quiet --wait --pipe --uid=bed-canary -p ProtectSystem=strict -p ProtectKernelTunables=yes \
	cat /proc/sys/kernel/yama/ptrace_scope
uname -r >kernel
sleep infinity &
printf 'no newline'
exit 7`
	eachKind(t, func(t *testing.T, kind Kind) {
		dir := jobDir(t, script)
		var out bytes.Buffer
		status, err := Run(t.Context(), kind, dir, &out)
		if err != nil || status != 7 {
			t.Fatalf("status %d, error %v, want status 7; output:\n%s", status, err, &out)
		}
		yama, series := "2", ""
		if kind != Namespaces {
			yama, series = "0", strings.TrimPrefix(string(kind), "vm-")+"."
		}
		if want := string(kind) + ": root in /bed under systemd\nto stderr\n" + yama + "\nno newline"; out.String() != want {
			t.Errorf("output %q, want %q", &out, want)
		}
		if kernel, err := os.ReadFile(filepath.Join(dir, "kernel")); err != nil || !bytes.HasPrefix(kernel, []byte(series)) {
			t.Errorf("the script recorded kernel %q, error %v, want %s*", kernel, err, series)
		}
		if _, err := user.Lookup("bed-canary"); err == nil {
			t.Error("the guest's account exists on the host")
		}
		built, err := build(t.Context(), kind)
		if err != nil {
			t.Fatal(err)
		}
		for _, root := range []string{"/", filepath.Join(built.root, "rootfs")} {
			if exists(filepath.Join(root, "etc/bed-canary")) {
				t.Errorf("the guest's file exists under %s", root)
			}
		}
	})
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

// The script never ends, so this also shows that output arrives while it runs.
func TestCancelLeavesNothingBehind(t *testing.T) {
	eachKind(t, func(t *testing.T, kind Kind) {
		dir := jobDir(t, "trap '' TERM; setsid sleep infinity & echo started; wait")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var traces []string
		_, err := Run(ctx, kind, dir, writerFunc(func([]byte) {
			if ctx.Err() == nil {
				traces = hostTraces(t, dir)
			}
			cancel()
		}))
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("error %v, want context.Canceled", err)
		}
		if len(traces) == 0 {
			t.Fatal("found no process of the bed while it ran")
		}
		for _, path := range traces {
			if exists(path) {
				t.Errorf("%s outlived the bed", path)
			}
		}
	})
}

// hostTraces lists the /proc entries and cgroups of the bed that is running dir.
func hostTraces(t *testing.T, dir string) (paths []string) {
	job, err := os.Stat(dir)
	if err != nil {
		t.Fatal(err)
	}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if args, _ := os.ReadFile(process + "/cmdline"); bytes.Contains(args, []byte(optionValue(dir))) {
			paths = append(paths, process)
		}
		if mounted, err := os.Stat(process + "/root/bed"); err != nil || !os.SameFile(job, mounted) {
			continue
		}
		paths = append(paths, process)
		parent, _ := ownCgroup()
		groups, _ := filepath.Glob(filepath.Join(parent, cgroupPattern))
		membership, _ := os.ReadFile(process + "/cgroup")
		for _, group := range groups {
			if bytes.Contains(membership, []byte(filepath.Base(group)+"/")) {
				paths = append(paths, group)
			}
		}
	}
	return paths
}

func TestBedThatGoesDownGivesNoStatus(t *testing.T) {
	Require(t, Namespaces)
	dir := jobDir(t, "systemctl kill --signal=KILL bed.service")
	status, err := Run(t.Context(), Namespaces, dir, t.Output())
	if err == nil || !strings.Contains(err.Error(), "went down") {
		t.Errorf("status %d, error %v, want an error that says the bed went down", status, err)
	}
}
