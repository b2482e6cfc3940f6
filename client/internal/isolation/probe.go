package isolation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
	"github.com/ace-authority/ace/protocol"
)

// Probe starts an empty sandbox of the given level, with the layers that one below root would have. It returns the
// cause if that fails, and otherwise what ace-slot says of the level: for Landlock, its ABI.
func Probe(ctx context.Context, level protocol.Isolation, env map[string]string, root string) (detail string, err error) {
	scratch, err := os.MkdirTemp(root, "probe-")
	if err != nil {
		return "", err
	}
	defer linuxsec.RemoveAll(scratch) //nolint:errcheck // It holds only empty directories.
	b := newBuilder(Request{Confinement: protocol.Confinement{Isolation: level}, Env: env, Checkout: filepath.Join(scratch, "probe")})
	if b.policy.Directory = "/"; !b.policy.UsesLandlock {
		b.addDefaults()
	}
	if err := b.policy.Normalize(); err != nil {
		return "", err
	}
	// These cannot make the level fail, and may be many.
	b.policy.Rules = slices.DeleteFunc(b.policy.Rules, func(rule sandbox.Rule) bool { return rule.IsOptional })
	output, err := RunSlot(ctx, "probe", &b.policy, nil)
	// A file system may have no such attributes.
	if key := computeProbeKey(env); err == nil {
		_ = unix.Setxattr(root, getProbeAttribute(level), key[:], 0)
	} else {
		_ = unix.Removexattr(root, getProbeAttribute(level))
	}
	return strings.TrimSpace(string(output)), err
}

// CheckLevel is Probe, unless the last Probe of that level below root passed and nothing that decides it has changed since.
// If it is wrong even so, the launch fails.
func CheckLevel(ctx context.Context, level protocol.Isolation, env map[string]string, root string) error {
	var recorded protocol.Digest
	if _, err := unix.Getxattr(root, getProbeAttribute(level), recorded[:]); err == nil && recorded == computeProbeKey(env) {
		return nil
	}
	_, err := Probe(ctx, level, env, root)
	return err
}

// getProbeAttribute returns the extended attribute in which a checkout root has the key of the last Probe that passed.
func getProbeAttribute(level protocol.Isolation) string { return "user.ace." + string(level) }

// computeProbeKey covers the boot, the container, the kernel's settings, the program and the directories that get layers.
func computeProbeKey(env map[string]string) protocol.Digest {
	bootID, _ := linuxsec.BootID()
	program, _ := os.Executable()
	userNamespace, _ := os.Readlink("/proc/self/ns/user")
	mountNamespace, _ := os.Readlink("/proc/self/ns/mnt")
	seccompMode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	noNewPrivileges, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	key := fmt.Appendln(nil, bootID, program, protocol.Release, userNamespace, mountNamespace, seccompMode, noNewPrivileges, env["HOME"], env["TMPDIR"])
	for _, name := range slices.Concat(namespaceLimits, []string{unprivilegedCloneSetting, appArmorSetting}) {
		key = fmt.Appendln(key, readKernelSetting(name))
	}
	return protocol.Sum(key)
}

// RunSlot runs a subcommand of ace-slot that reads request from its standard input. A nil env is this process's.
func RunSlot(ctx context.Context, subcommand string, request any, env []string) ([]byte, error) {
	program, err := config.FindCommand("ace-slot")
	if err != nil {
		return nil, err
	}
	input, err := protocol.EncodeDocument(request)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, subcommand)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.WaitDelay = "/", env, bytes.NewReader(input), protocol.StallTimeout
	output, err := cmd.Output()
	if exit, hasExited := errors.AsType[*exec.ExitError](err); hasExited && len(exit.Stderr) > 0 {
		err = errors.New(strings.Join(strings.Fields(strings.TrimPrefix(string(exit.Stderr), "ace-slot "+subcommand+": ")), " "))
	}
	return output, cmp.Or(ctx.Err(), err)
}
