package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// These bound the overlays of one split directory, each of which costs about half a millisecond. Its least recently
// changed subdirectories beyond that count are read-only.
const (
	maxSplitOverlays          = 128
	maxTemporarySplitOverlays = 16
)

// Normalize must be called once, after the last rule is added. It extends what is hidden to its other mounts, splits the
// CopyOnWrite directories that need it, keeps the last rule for each path, puts parents first, and names the layers.
func (p *Policy) Normalize() error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return fmt.Errorf("list the mounts: %w", err)
	}
	p.Rules = append(p.listMirroredRules(mounts), p.Rules...)
	// The loop also visits the rules that it adds.
	for i := 0; !p.UsesLandlock && i < len(p.Rules); i++ {
		rule := p.Rules[i]
		if rule.Access == CopyOnWrite && p.FindRule(rule.Path) == &p.Rules[i] &&
			slices.ContainsFunc(mounts, func(mount *mountinfo.Info) bool { return IsBelow(mount.Mountpoint, rule.Path) }) {
			p.Rules[i].IsSplit = true
			p.addSubdirectoryRules(rule)
		}
	}
	slices.Reverse(p.Rules)
	slices.SortStableFunc(p.Rules, func(a, b Rule) int { return strings.Compare(a.Path, b.Path) })
	p.Rules = slices.CompactFunc(p.Rules, func(a, b Rule) bool { return a.Path == b.Path })
	for i := range p.Rules {
		if rule := &p.Rules[i]; rule.Access == CopyOnWrite && rule.Layer == "" {
			rule.Layer = fmt.Sprintf("%d-%.40s", i, filepath.Base(rule.Path))
		}
	}
	return nil
}

// listMirroredRules repeats each Hidden or Replaced rule for the other paths at which mounts show the same file.
func (p *Policy) listMirroredRules(mounts []*mountinfo.Info) (rules []Rule) {
	for _, rule := range p.Rules {
		if rule.Access != Hidden && rule.Access != Replaced {
			continue
		}
		var own *mountinfo.Info
		for _, mount := range mounts {
			if IsWithin(rule.Path, mount.Mountpoint) && (own == nil || len(mount.Mountpoint) >= len(own.Mountpoint)) {
				own = mount
			}
		}
		if own == nil {
			continue
		}
		original, pathInFileSystem := rule.Path, filepath.Join(own.Root, strings.TrimPrefix(rule.Path, own.Mountpoint))
		for _, mount := range mounts {
			if mount == own || mount.Major != own.Major || mount.Minor != own.Minor || !IsWithin(pathInFileSystem, mount.Root) {
				continue
			}
			if rule.Path = filepath.Join(mount.Mountpoint, strings.TrimPrefix(pathInFileSystem, mount.Root)); rule.Path != original && isSameFile(rule.Path, original) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

func isSameFile(path, otherPath string) bool {
	info, err := os.Lstat(path)
	otherInfo, otherErr := os.Lstat(otherPath)
	return err == nil && otherErr == nil && os.SameFile(info, otherInfo)
}

func (p *Policy) addSubdirectoryRules(parent Rule) {
	entries, _ := os.ReadDir(parent.Path) // What cannot be listed is absent from the sandbox.
	var subdirectories []fs.FileInfo
	for _, entry := range entries {
		if path := filepath.Join(parent.Path, entry.Name()); entry.Type() == fs.ModeDir && p.FindRule(path).Path != path {
			if info, err := entry.Info(); err == nil {
				subdirectories = append(subdirectories, info)
			}
		}
	}
	slices.SortStableFunc(subdirectories, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, info := range subdirectories {
		rule := Rule{Path: filepath.Join(parent.Path, info.Name()), Access: CopyOnWrite, IsOptional: true}
		if i >= maxSplitOverlays || parent.IsTemporary && i >= maxTemporarySplitOverlays {
			rule.Access = ReadOnly
		}
		p.Rules = append(p.Rules, rule)
	}
}
