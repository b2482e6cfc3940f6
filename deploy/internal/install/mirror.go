package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

var storedLogin = regexp.MustCompile(`(?m)^https?://[^/@\s]*:[^/@\s]+@\S+$`)

// checkMirrorCredential refuses a file that git or ssh would pass over, and then report only a failed login.
func checkMirrorCredential(m spec.Mirror) error {
	content, err := os.ReadFile(m.Credential)
	overHTTP := strings.HasPrefix(m.Remote, "http://") || strings.HasPrefix(m.Remote, "https://")
	switch text := string(content); {
	case errors.Is(err, fs.ErrPermission):
		return nil // Only root can apply the plan.
	case err != nil:
		return err
	case strings.HasPrefix(text, "\ufeff") || strings.ContainsRune(text, '\r'):
		return errors.New(m.Credential + " has a byte-order mark or CRLF line ends, which git and ssh cannot read")
	case overHTTP && !storedLogin.MatchString(text):
		return errors.New(m.Credential + " must have a line such as https://USER:TOKEN@HOST")
	case !overHTTP && !strings.Contains(text, "PRIVATE KEY-----"):
		return errors.New(m.Credential + " must be a private ssh key, since the mirror's address is not https")
	}
	return nil
}

// checkMirrorPath refuses a repository that the mirror's unit could not push to.
func checkMirrorPath(path string, authority spec.Account) error {
	if slices.ContainsFunc([]string{"/home", "/root", "/var/tmp"}, func(hidden string) bool { return config.Within(hidden, path) }) {
		return fmt.Errorf("%s must be outside /home, /root and /var/tmp, which the mirror's unit does not see", path)
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist; run sudo git init --bare --object-format=sha1 %[1]s", path)
	case err == nil && info.Sys().(*syscall.Stat_t).Uid != authority.UID:
		return fmt.Errorf("%s must belong to %s; run sudo chown -R %d:%d %[1]s", path, authority.Name, authority.UID, authority.GID)
	}
	return err
}
