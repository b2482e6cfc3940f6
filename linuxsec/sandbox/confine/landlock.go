package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	kernel "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/linuxsec/sandbox"
)

// minLandlockABI is that of Linux 5.19. Before it, no file could be moved to another directory.
const minLandlockABI = 2

// These rights need the ABI of their index.
var rightsByABI = []landlock.AccessFSSet{
	1: kernel.AccessFSRefer - 1, 2: kernel.AccessFSRefer, 3: kernel.AccessFSTruncate, 9: kernel.AccessFSResolveUnix,
}

// scopesABI is the first that keeps signals and abstract sockets within the sandbox.
const scopesABI = 6

const (
	readRights landlock.AccessFSSet = kernel.AccessFSReadFile | kernel.AccessFSExecute
	// fileRights are all that a rule for anything but a directory may have.
	fileRights = readRights | kernel.AccessFSWriteFile | kernel.AccessFSTruncate | kernel.AccessFSResolveUnix
)

// GetLandlockABI returns the kernel's version of Landlock, or 0 if it is absent or disabled.
func GetLandlockABI() int {
	version, _ := kernel.LandlockGetABIVersion()
	return max(version, 0)
}

// applyLandlock handles exactly the rights that the kernel knows, so that nothing is dropped silently.
func applyLandlock(policy *sandbox.Policy) error {
	abi := GetLandlockABI()
	if abi < minLandlockABI {
		return fmt.Errorf("the kernel has Landlock ABI %d, and the sandbox needs %d, from Linux 5.19", abi, minLandlockABI)
	}
	var config landlock.Config
	for _, rights := range rightsByABI[:min(abi+1, len(rightsByABI))] {
		config.HandledAccessFS |= rights
	}
	if abi >= scopesABI {
		config.Scoped = kernel.ScopeAbstractUnixSocket | kernel.ScopeSignal
	}
	// Names stay visible: a right on a directory cannot be withheld below it, and tools list their parent directories.
	rules := append(listReadRules(policy), landlock.PathAccess(kernel.AccessFSReadDir, "/"))
	grant := func(path string, rights landlock.AccessFSSet) {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			rights &= fileRights
		}
		rules = append(rules, landlock.PathAccess(rights&config.HandledAccessFS, path).IgnoreIfMissing())
	}
	for _, device := range append([]string{"/dev/ptmx", "/dev/pts"}, devices...) {
		grant(device, fileRights)
	}
	grant(ownExecutable, readRights)
	grant("/dev/shm", config.HandledAccessFS&^kernel.AccessFSResolveUnix)
	for _, rule := range policy.Rules {
		switch rule.Access {
		case sandbox.ReadOnly:
			grant(rule.GetSource(), readRights|kernel.AccessFSResolveUnix)
		case sandbox.Writable:
			rights := config.HandledAccessFS
			if rule.IsCache {
				rights &^= kernel.AccessFSResolveUnix
			}
			grant(rule.GetSource(), rights)
		case sandbox.CopyOnWrite:
			if err := buildLinkTree(policy, &rule); err != nil {
				return fmt.Errorf("make a private view of %s: %w", rule.Path, err)
			}
			grant(policy.GetLayerPath(&rule), config.HandledAccessFS)
		}
	}
	return restrictThread(config, rules...)
}

// hideAbstractSockets keeps a sandbox on the machine's network from its abstract sockets, if the kernel can.
func hideAbstractSockets() error {
	if GetLandlockABI() < scopesABI {
		return nil
	}
	return restrictThread(landlock.Config{Scoped: kernel.ScopeAbstractUnixSocket})
}

func restrictThread(config landlock.Config, rules ...landlock.Rule) error {
	descriptor, _, err := config.NewRulesetFD(rules...)
	if err != nil {
		return fmt.Errorf("create the Landlock rules: %w", err)
	}
	defer unix.Close(descriptor)
	return errors.Join(os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)),
		os.NewSyscallError("landlock_restrict_self", kernel.LandlockRestrictSelf(descriptor, 0)))
}

// listReadRules allows reading all but the hidden and replaced paths. Rules only allow, so each sibling of such a path,
// and of each of its parents, gets one.
func listReadRules(policy *sandbox.Policy) (rules []landlock.Rule) {
	denied, parents := []string{"/dev"}, map[string]bool{"/": true}
	for _, rule := range policy.Rules {
		if _, err := os.Lstat(filepath.Dir(rule.Path)); err == nil && (rule.Access == sandbox.Hidden || rule.Access == sandbox.Replaced) {
			denied = append(denied, rule.Path)
			for parent := filepath.Dir(rule.Path); !parents[parent]; parent = filepath.Dir(parent) {
				parents[parent] = true
			}
		}
	}
	for parent := range parents {
		if slices.ContainsFunc(denied, func(path string) bool { return sandbox.IsWithin(parent, path) }) {
			continue
		}
		entries, _ := os.ReadDir(parent) // What cannot be listed stays unreadable.
		for _, entry := range entries {
			// A link needs no right, and a rule for it would apply to its target.
			path := filepath.Join(parent, entry.Name())
			if (entry.IsDir() || entry.Type().IsRegular()) && !parents[path] && !slices.Contains(denied, path) && unix.Access(path, unix.F_OK) == nil {
				rules = append(rules, landlock.PathAccess(readRights, path).IgnoreIfMissing())
			}
		}
	}
	return rules
}
