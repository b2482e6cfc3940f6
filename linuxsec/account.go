package linuxsec

import (
	"fmt"
	"os/user"
	"strings"
)

// AccountName returns the name that /etc/passwd has for a uid, or else uid-N.
func AccountName(uid uint32) string {
	if account, err := user.LookupId(fmt.Sprint(uid)); err == nil {
		return strings.ToValidUTF8(account.Username, "?")
	}
	return fmt.Sprintf("uid-%d", uid)
}
