package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
)

// InstalledPath is the only configuration of protected mode. No flag or variable selects another.
const InstalledPath = "/etc/ace/assignment-authorities.json"

// AllowLocal refuses local mode to a process that changed its credentials and
// to an account that the installed configuration names.
func AllowLocal() error {
	if os.Getuid() != os.Geteuid() {
		return &Error{Cause: "the real and effective uids differ", Next: "run as one account, without setuid"}
	}
	return allowLocal(InstalledPath, os.Geteuid())
}

func allowLocal(path string, uid int) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Only the uids matter here, so a fault elsewhere does not stop other accounts' work.
	var installed Deployment
	if err == nil {
		err = json.Unmarshal(data, &installed)
	}
	if err != nil {
		return &Error{Cause: fmt.Sprintf("cannot tell whether %s reserves this account: %v", path, err), Next: "ask the administrator to make it valid and readable"}
	}
	if slices.Contains(append(installed.uids(), installed.manifestUIDs()...), uint32(uid)) {
		return &Error{Cause: fmt.Sprintf("%s reserves uid %d for protected mode", path, uid), Next: "use another account for local mode"}
	}
	return nil
}

// manifestUIDs lists the accounts of the review commands and the proxies, which only the slots' manifests name.
func (d *Deployment) manifestUIDs() (uids []uint32) {
	for _, mapping := range d.Mappings {
		var units UnitManifest
		data, err := os.ReadFile(UnitManifestPath(mapping.ExecutionScope.SlotID))
		if err != nil || json.Unmarshal(data, &units) != nil {
			continue
		}
		proxy := units.Worker.Proxy
		if units.Review != nil {
			uids, proxy = append(uids, units.Review.Account.UID), cmp.Or(proxy, units.Review.Proxy)
		}
		if proxy != nil {
			uids = append(uids, proxy.Account.UID)
		}
	}
	return uids
}
