package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ace-authority/ace/protocol"
)

// ServicesSchema is that of a ServicePolicy.
const ServicesSchema = "ace.services/v1"

// The providers. Gitea's API is also Forgejo's.
const (
	Gitea  = "gitea"
	GitHub = "github"
)

// ServicesPath is the file that holds a project's policy.
func ServicesPath(project string) string { return filepath.Join("/etc/ace/services", project+".json") }

// ServicePolicy fixes all that an executor may do, and for whom.
type ServicePolicy struct {
	Schema string `json:"schema"`
	// Credentials maps a name to a file.
	Credentials map[string]string    `json:"credentials,omitzero"`
	Forges      map[string]Forge     `json:"forges,omitzero"`
	Operations  map[string]Operation `json:"operations,omitzero"`
	// Writable are the directories that an installed executor may change, beside its staging.
	Writable     []string `json:"writable,omitzero"`
	QuietSeconds *int     `json:"quiet_seconds,omitzero"`
}

// Quiet is how long after an uncertain dispatch its effect could still appear.
func (p *ServicePolicy) Quiet() time.Duration {
	return time.Duration(*cmp.Or(p.QuietSeconds, new(60))) * time.Second
}

// Grants are the names of the roles that may ask.
type Grants []string

// Admit reports whether any of a caller's roles is granted.
func (g Grants) Admit(roles protocol.Role) bool {
	return slices.ContainsFunc(roles.Names(), func(name string) bool { return slices.Contains(g, name) })
}

// Forge is a server that takes pull requests.
type Forge struct {
	Provider   string `json:"provider"`
	URL        string `json:"url"`
	Credential string `json:"credential"`
	Default    bool   `json:"default,omitzero"`
	// Repositories are OWNER/NAME, and BaseRefs are branches. The first of each is the default.
	Repositories []string `json:"repositories"`
	BaseRefs     []string `json:"base_refs"`
	// HeadRefs are globs for the branches that may be pushed.
	HeadRefs    []string          `json:"head_refs,omitzero"`
	MergeMethod string            `json:"merge_method,omitzero"`
	Grants      map[string]Grants `json:"grants"`
}

// DefaultHeadPrefix and an assignment's id make the branch of a delivery that names none.
const DefaultHeadPrefix = "ace/"

// MayPush is false for every base branch: a push there would be a merge with no review.
func (f Forge) MayPush(branch string) bool {
	globs := f.HeadRefs
	if globs == nil {
		globs = []string{DefaultHeadPrefix + "*"}
	}
	return !slices.Contains(f.BaseRefs, branch) && slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(glob, branch)
		return matched
	})
}

// Operation is an effect that a pair of programs performs and inspects.
type Operation struct {
	Argv    []string `json:"argv"`
	Inspect []string `json:"inspect"`
	Targets []string `json:"targets"`
	Grants  Grants   `json:"grants"`
	// Input maps each field that a request must have to a regular expression for its whole value.
	Input          map[string]string `json:"input,omitzero"`
	BeforeReview   bool              `json:"before_review,omitzero"`
	TimeoutSeconds int               `json:"timeout_seconds,omitzero"`
}

// Timeout bounds each of the two programs.
func (o Operation) Timeout() time.Duration {
	return time.Duration(cmp.Or(o.TimeoutSeconds, 600)) * time.Second
}

// Accepts reports whether a value is one that the operation takes for a field.
func (o Operation) Accepts(name, value string) bool {
	pattern, known := o.Input[name]
	matched, _ := regexp.MatchString(`\A(?:`+pattern+`)\z`, value)
	return known && matched
}

// ParseServicePolicy lists all the faults of the file called name.
func ParseServicePolicy(name string, data []byte) (*ServicePolicy, error) {
	var f faults
	p := new(ServicePolicy)
	f.decodeDocument(rootPath, data, p)
	f.servicePolicy(p)
	if err := f.err(name+" is not a valid policy for services", "correct each fault"); err != nil {
		return nil, err
	}
	return p, nil
}

// ReadServicePolicy returns a project's installed policy, if only root can change it.
func ReadServicePolicy(project string) (*ServicePolicy, error) {
	data, err := ReadProtected(ServicesPath(project))
	if err != nil {
		return nil, &Error{Cause: fmt.Sprintf("%s cannot be used: %v", ServicesPath(project), err), Next: Reinstall}
	}
	return ParseServicePolicy(ServicesPath(project), data)
}

// ReadServicePolicy returns the user's own, or nil if they have written none.
func (l Local) ReadServicePolicy() (*ServicePolicy, error) {
	data, err := os.ReadFile(l.Services())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return ParseServicePolicy(l.Services(), data)
}

func (f *faults) servicePolicy(p *ServicePolicy) {
	f.equal("$.schema", p.Schema, ServicesSchema)
	for name, file := range p.Credentials {
		f.name(member("$.credentials", name), name)
		f.path(member("$.credentials", name), file)
	}
	for i, dir := range p.Writable {
		f.path(element("$.writable", i), dir)
	}
	f.seconds("$.quiet_seconds", *cmp.Or(p.QuietSeconds, new(int)))
	defaults := 0
	for name, forge := range sorted(p.Forges) {
		at := member("$.forges", name)
		f.name(at, name)
		f.forge(at, forge)
		if _, found := p.Credentials[forge.Credential]; !found {
			f.add(at+".credential", "must name one of $.credentials")
		}
		if forge.Default {
			if defaults++; defaults > 1 {
				f.add(at+".default", "makes a second forge the default")
			}
		}
	}
	for name, operation := range p.Operations {
		f.operation(member("$.operations", name), name, operation)
	}
}

var repositoryName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*/[A-Za-z0-9_.-]*[A-Za-z0-9_-]$`)

func (f *faults) forge(at string, forge Forge) {
	if forge.Provider != Gitea && forge.Provider != GitHub {
		f.add(at+".provider", "must be %q, which also serves Forgejo, or %q", Gitea, GitHub)
	}
	if protocol.CheckWebURL("", forge.URL) != nil || strings.HasSuffix(forge.URL, "/") || !isConfidential(forge.URL) {
		f.add(at+".url", "must be an https address, or http on a loopback address such as 127.0.0.1, with no user, query or last '/'")
	}
	if len(forge.Repositories) == 0 || slices.ContainsFunc(forge.Repositories, func(name string) bool {
		return !repositoryName.MatchString(name) || strings.HasSuffix(name, ".git")
	}) {
		f.add(at+".repositories", "must list one or more, each as OWNER/NAME with no .git")
	}
	if len(forge.BaseRefs) == 0 || slices.ContainsFunc(forge.BaseRefs, func(name string) bool { return protocol.CheckBranch("", name) != nil }) {
		f.add(at+".base_refs", "must list one or more branches, without refs/heads/")
	}
	for i, glob := range forge.HeadRefs {
		_, err := path.Match(glob, "")
		f.check(element(at+".head_refs", i), err)
	}
	if !slices.Contains([]string{"", "merge", "squash", "rebase"}, forge.MergeMethod) {
		f.add(at+".merge_method", "must be merge, squash or rebase")
	}
	for operation, grants := range forge.Grants {
		if f.grants(member(at+".grants", operation), grants); !protocol.IsDelivery(operation) {
			f.add(member(at+".grants", operation), "must be named by one of %v", protocol.PullOperations)
		}
	}
}

// isConfidential reports whether a token may be sent to a valid address.
func isConfidential(address string) bool {
	u, _ := url.Parse(address)
	ip, err := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || err == nil && ip.IsLoopback()
}

func (f *faults) operation(at, name string, o Operation) {
	if f.name(at, name); protocol.IsDelivery(name) {
		f.add(at, "has the name of a forge's operation")
	}
	for field, argv := range map[string][]string{"argv": o.Argv, "inspect": o.Inspect} {
		if len(argv) == 0 || !filepath.IsAbs(argv[0]) || strings.ContainsRune(strings.Join(argv, ""), 0) {
			f.add(member(at, field), "must be a program's absolute path, and then its arguments")
		}
	}
	if len(o.Targets) == 0 {
		f.add(at+".targets", "must not be empty")
	}
	for i, target := range o.Targets {
		f.name(element(at+".targets", i), target)
	}
	for field, pattern := range o.Input {
		_, err := regexp.Compile(pattern)
		f.check(member(at+".input", field), cmp.Or(protocol.CheckInputName(field), err))
	}
	if o.BeforeReview && protocol.NeedsReview(name) {
		f.add(at+".before_review", "cannot be set: %s always needs an accepted review", name)
	}
	f.grants(at+".grants", o.Grants)
	f.seconds(at+".timeout_seconds", o.TimeoutSeconds)
}

func (f *faults) grants(at string, grants Grants) {
	known := protocol.RequestService.Roles.Names()
	for i, role := range grants {
		if !slices.Contains(known, role) {
			f.add(element(at, i), "must be one of %v", known)
		}
	}
}

func (f *faults) seconds(at string, seconds int) {
	if seconds < 0 || seconds > 86400 {
		f.add(at, "must be from 0 to 86400")
	}
}
