package spec

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/egress"
	"github.com/ace-authority/ace/protocol"
)

const (
	// MaxSlots keeps a project's accounts within the system range.
	MaxSlots = 64
	// minTasks leaves room for the threads of the host, the readiness hook and the gate.
	minTasks = 32
	// maxHosts keeps a proxy's command line well within systemd's limit.
	maxHosts = 256
	// maxCommandBytes is well below the kernel's limit for one argument. It also keeps a wrapper below protocol.MaxWrapperBytes.
	maxCommandBytes = 64 << 10
)

var (
	// Sixteen characters make the longest account name that sysusers accepts.
	projectName = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,14}[a-z0-9])?$`)
	secretName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)
	groupName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]{0,63}$`)
	size        = regexp.MustCompile(`^[1-9][0-9]{0,5}[MGT]$`)
	// A remote has no password, which every account could read, and nothing that a unit or git would take for more than an address.
	remote    = regexp.MustCompile(`^((https?|ssh|git)://)?([A-Za-z0-9_][A-Za-z0-9_.-]*@)?[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+/|:|/)[A-Za-z0-9_.~/+][A-Za-z0-9_.~/+-]*$`)
	plainPath = regexp.MustCompile(`^(/[A-Za-z0-9_.+@=-]+)+$`)
)

// reserved are the paths that a cell has its own version of, or that lead out of it.
var reserved = []string{"/proc", "/sys", "/dev", "/run", "/var/run", "/tmp", WorkDir, Home, ConfigDir, DataDir}

// Bytes converts a valid size.
func Bytes(size string) int64 {
	n, _ := strconv.ParseInt(size[:len(size)-1], 10, 64)
	return n << (20 + 10*strings.Index("MGT", size[len(size)-1:]))
}

// CheckPlainPath refuses a path that is not the same text to every setting of
// a unit file. The settings disagree about quoting, so no quoting is relied on.
func CheckPlainPath(path string) error {
	if !plainPath.MatchString(path) || filepath.Clean(path) != path {
		return fmt.Errorf("%q must be an absolute path of letters, digits and _.+@=- only", path)
	}
	return nil
}

// CheckBind refuses a directory that a cell must not see.
func CheckBind(path string) error {
	for _, dir := range reserved {
		if config.Within(dir, path) || config.Within(path, dir) {
			return fmt.Errorf("%s overlaps %s, which a slot must not share with the host", path, dir)
		}
	}
	return CheckPlainPath(path)
}

// Faults lists what is wrong with the input itself, each under the flag that sets it.
func (in *Input) Faults() (faults []string) {
	for _, layout := range in.Layouts() {
		faults = append(faults, layout.faults()...)
	}
	slices.Sort(faults)
	return faults
}

func (l Layout) faults() (faults []string) {
	require := func(ok bool, flag, format string, args ...any) {
		if !ok {
			faults = append(faults, fmt.Sprintf("project %q: --%s %s", l.Name, flag, fmt.Sprintf(format, args...)))
		}
	}
	check := func(flag string, err error) { require(err == nil, flag, "%v", err) }

	require(projectName.MatchString(l.Name), "project", "must be up to 16 lowercase letters, digits and inner dashes, starting with a letter")
	require(1 <= l.Slots && l.Slots <= MaxSlots, "slots", "must be from 1 to %d", MaxSlots)
	require(l.Worker.Path != "" || l.HasAgent(), "worker", "or --agent is required")
	require(l.Worker.Path == "" || !l.HasAgent(), "worker", "and --agent exclude each other")
	if l.Agent.Model != "" {
		require(l.HasAgent(), "model", "needs --agent")
		check("model", protocol.CheckHostWord("model", l.Agent.Model))
	}
	require(utf8.ValidString(l.Worker.Path) && !strings.ContainsFunc(l.Worker.Path, unicode.IsControl), "worker", "must have a printable name")
	for flag, commands := range map[string][]string{"review": l.ListCheckCommands(), "setup": {l.Setup}} {
		require(areValidCommands(commands...), flag, "must be UTF-8 text of at most %d bytes in total", maxCommandBytes)
	}
	check("review", config.ValidateCheckCommands(l.Checks))
	if l.ReviewAgent.Model != "" {
		require(l.HasReviewAgent(), "review-model", "needs --review-agent")
		check("review-model", protocol.CheckHostWord("model", l.ReviewAgent.Model))
	}
	require(!l.ForbidsSelfApproval || l.Group.Name != "" || l.ApproverGroup.Name != "",
		"forbid-self-approval", "needs --group or --approver-group; clear it with --forbid-self-approval=false")
	require(size.MatchString(l.Memory), "memory", "must be a size in M, G or T, such as 4G")
	require(size.MatchString(l.Disk), "disk", "must be a size in M, G or T, such as 2G")
	require(l.Tasks >= minTasks, "tasks", "must be at least %d", minTasks)
	for name, value := range l.Env {
		err := config.CheckEnv(name, value)
		require(err == nil, "env", "%q %v", name, err)
		require(name != "HOME" && name != "CREDENTIALS_DIRECTORY", "env", "%s is fixed by the slot", name)
		require(!l.HasProxy() || !slices.Contains(ProxyVariables, name), "env", "%s is fixed by the slot's proxy", name)
		require(utf8.ValidString(value), "env", "%q must be UTF-8 text", name)
	}
	for name, path := range l.Secrets {
		require(secretName.MatchString(name), "secret", "name %q must be letters, digits, '_', '.' or '-'", name)
		check("secret", CheckPlainPath(path))
	}
	if l.NetworkNamespace != "" {
		check("network-namespace", CheckPlainPath(l.NetworkNamespace))
		require(!config.Within(RuntimeDir, l.NetworkNamespace), "network-namespace", "must be outside %s", RuntimeDir)
	}
	require(l.NetworkNamespace == "" || len(l.AllowHosts) == 0, "allow-host", "and --network-namespace exclude each other; clear one with an empty value")
	require(len(l.Checks) > 0 || len(l.ReviewAllowHosts) == 0, "review-allow-host", "needs --review")
	for flag, list := range map[string]egress.List{"allow-host": l.AllowHosts, "review-allow-host": l.ReviewAllowHosts} {
		require(len(list) <= maxHosts, flag, "can be given up to %d times", maxHosts)
		for _, destination := range list {
			canonical, err := protocol.CanonicalizeDestination(destination)
			check(flag, err)
			require(err != nil || canonical == destination, flag, "%q must be spelled %s", destination, canonical)
		}
	}
	require(0 <= l.MetricsPort && l.MetricsPort <= 65535, "metrics-port", "must be from 1 to 65535, or 0 for none")
	switch m := l.Mirror; {
	case m.Remote == "":
		require(m == Mirror{}, "mirror", "is needed by --mirror-credential and --mirror-payloads")
	case m.IsPath():
		check("mirror", CheckBind(m.Remote))
	default:
		require(remote.MatchString(m.Remote) && strings.Contains(m.Remote, ":"), "mirror", "must be a git address with no password, or an absolute path; a password goes in --mirror-credential")
	}
	if l.Mirror.Credential != "" {
		check("mirror-credential", CheckPlainPath(l.Mirror.Credential))
	}
	for _, path := range l.BindReadOnly {
		check("ro-bind", CheckBind(path))
	}
	for _, cache := range l.Caches {
		check("cache", CheckBind(cache.Source))
		require(filepath.IsLocal(cache.Path) && CheckPlainPath(filepath.Join(Home, cache.Path)) == nil,
			"cache", "%q must be a path of letters, digits and _.+@=- below HOME, such as .npm", cache.Path)
	}
	l.serviceFaults(check)
	for _, group := range l.ListGroups() {
		require(groupName.MatchString(group.Name), group.Flag, "%q must be letters, digits, '_', '.' or '-', and start with a letter or '_'", group.Name)
		_, isOurs := l.ids[group.Name]
		require(!isOurs, group.Flag, "%s is one of ace-deploy's own; name a group of people", group.Name)
	}
	return faults
}
