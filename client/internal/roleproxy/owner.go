package roleproxy

import (
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/ace-authority/ace/linuxsec"
)

// BecomeRepositoryOwner gives up root for the account that owns the enclosing
// repository, whose hooks, settings and links must never act with more rights
// than that account has. Start the proxies first.
func BecomeRepositoryOwner() error {
	if os.Geteuid() != 0 {
		return nil
	}
	owner, err := findRepositoryOwner()
	if err != nil || owner.Uid == 0 {
		return err
	}
	account, home := linuxsec.Account{UID: owner.Uid, GID: owner.Gid}, "/nonexistent"
	if known, err := user.LookupId(strconv.Itoa(int(owner.Uid))); err == nil {
		account.GID, home = parseID(known.Gid), known.HomeDir
		groups, _ := known.GroupIds()
		for _, group := range groups {
			account.Groups = append(account.Groups, parseID(group))
		}
	} else if owner.Gid == 0 {
		account.GID = nogroup
	}
	return errors.Join(linuxsec.Become(account), os.Setenv("HOME", home), os.Unsetenv("XDG_CONFIG_HOME"), os.Unsetenv("TMPDIR"))
}

const nogroup = 65534

func parseID(text string) uint32 {
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return nogroup
	}
	return uint32(id)
}

// findRepositoryOwner does not run git. Outside a repository it is the current directory's owner.
func findRepositoryOwner() (*syscall.Stat_t, error) {
	workingDirectory, err := syscall.Getwd()
	if err != nil {
		return nil, err
	}
	var stat syscall.Stat_t
	for dir := workingDirectory; ; dir = filepath.Dir(dir) {
		for _, name := range []string{".git", "HEAD"} {
			// Not through a link, which could claim root's ownership for a user's repository.
			if syscall.Lstat(filepath.Join(dir, name), &stat) == nil {
				return &stat, nil
			}
		}
		if dir == "/" {
			return &stat, syscall.Stat(workingDirectory, &stat)
		}
	}
}
