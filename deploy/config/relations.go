package config

import (
	"slices"
	"strings"
)

// noOwner marks a private directory that nothing else may share, not even its own account.
const noOwner = 0

// validator remembers what each value claims, to check the rules between values.
type validator struct {
	faults
	claims   map[claim]string
	roles    map[uint32]placed[string]
	accounts map[uint32]placed[Account]
	// privateDirs, endpoints and slices must not lie inside one another.
	privateDirs       []placed[privateDir]
	endpoints, slices []placed[string]
}

type claim struct {
	kind  string
	value any
}

// placed is a value with its JSON path.
type placed[T any] struct {
	at    string
	value T
}

type privateDir struct {
	path  string
	owner uint32
}

func newValidator() *validator {
	return &validator{claims: map[claim]string{}, roles: map[uint32]placed[string]{}, accounts: map[uint32]placed[Account]{}}
}

// decoded reports whether a value is complete, so that others can be compared with it.
func (v *validator) decoded(at string) bool {
	return !slices.ContainsFunc(v.undecoded, func(bad string) bool { return bad == at || below(bad, at) || below(at, bad) })
}

func (v *validator) unique(at, kind string, value any) {
	if first, taken := v.claims[claim{kind, value}]; taken {
		v.add(at, "repeats the %s of %s", kind, first)
	} else if v.decoded(at) {
		v.claims[claim{kind, value}] = at
	}
}

// role keeps each uid to one role on the whole host, because the kernel tells only the uid.
func (v *validator) role(at string, uid uint32, role string) {
	if first, taken := v.roles[uid]; !taken {
		v.roles[uid] = placed[string]{at, role}
	} else if first.value != role && uid != 0 {
		v.add(at, "uid %d is already %s at %s, and each role needs its own account", uid, first.value, first.at)
	}
}

func (v *validator) sameEverywhere(at string, account Account) {
	if !v.decoded(at) {
		return
	}
	if first, seen := v.accounts[account.UID]; !seen {
		v.accounts[account.UID] = placed[Account]{at, account}
	} else if !first.value.Equal(account) {
		v.add(at, "must have the gid and groups of %s", first.at)
	}
}

func (v *validator) endpoint(at, path string) {
	v.socket(at, path)
	v.unique(at, "endpoint", path)
	v.endpoints = append(v.endpoints, placed[string]{at, path})
}

func (v *validator) private(at, path string, owner uint32) {
	v.path(at, path)
	if path != "" {
		v.privateDirs = append(v.privateDirs, placed[privateDir]{at, privateDir{path, owner}})
	}
}

func (v *validator) units(sliceAt, slice, serviceAt, service string) {
	v.unit(sliceAt, slice, ".slice")
	v.unique(sliceAt, "unit", slice)
	v.slices = append(v.slices, placed[string]{sliceAt, slice})
	v.unit(serviceAt, service, ".service")
	v.unique(serviceAt, "unit", service)
}

// separation checks what could not be checked before everything was seen.
func (v *validator) separation() {
	for i, dir := range v.privateDirs {
		for _, earlier := range v.privateDirs[:i] {
			shared := dir.value == earlier.value && dir.value.owner != noOwner
			if !shared && (Within(dir.value.path, earlier.value.path) || Within(earlier.value.path, dir.value.path)) {
				v.add(dir.at, "overlaps %s", earlier.at)
			}
		}
		for _, endpoint := range v.endpoints {
			if Within(dir.value.path, endpoint.value) {
				v.add(endpoint.at, "is inside the private directory %s, where no peer can reach it", dir.at)
			}
		}
	}
	for _, outer := range v.slices {
		children := strings.TrimSuffix(outer.value, ".slice") + "-"
		for _, inner := range v.slices {
			if strings.HasPrefix(inner.value, children) {
				v.add(inner.at, "is inside the slice of %s, which could then not be proved empty", outer.at)
			}
		}
	}
}

// references checks a mapping against its project and its authority.
func (v *validator) references(at string, m Mapping, d *Deployment) {
	if _, found := d.Authorities[m.AuthorityID]; !found && d.Authorities != nil {
		v.add(at+".authority_id", "names no authority")
	}
	project, found := d.Projects[m.ProjectID]
	if !found && d.Projects != nil {
		v.add(at+".project_id", "names no project")
	}
	if !found {
		return
	}
	projectAt := projectPath(m.ProjectID)
	check := func(role string, account Account, allowed []uint32) {
		prefix := at + "." + role
		if !slices.Contains(allowed, account.UID) && v.decoded(projectAt+"."+role+"_uids") {
			v.add(prefix+"_uid", "must be one of the project's %s_uids", role)
		}
		peerAt := credentialsPath(projectAt, account.UID)
		if peer, found := project.PeerCredentials[account.UID]; found && v.decoded(peerAt) {
			if peer.GID != account.GID {
				v.add(prefix+"_gid", "must equal %s.gid", peerAt)
			}
			if !slices.Equal(peer.Groups, account.Groups) && v.decoded(prefix+"_groups") {
				v.add(prefix+"_groups", "must equal %s.groups", peerAt)
			}
		}
	}
	check("launcher", m.Launcher(), project.LauncherUIDs)
	check("worker", m.Worker(), project.WorkerUIDs)
}

// owners requires exactly one authority for each project. The mappings say which.
func (v *validator) owners(d *Deployment) {
	owners := map[string]placed[string]{}
	for id, m := range sorted(d.Mappings) {
		at := mappingPath(id) + ".authority_id"
		if first, owned := owners[m.ProjectID]; !owned {
			owners[m.ProjectID] = placed[string]{at, m.AuthorityID}
		} else if first.value != m.AuthorityID && v.decoded(first.at) {
			v.add(at, "gives the project a second owner, beside that of %s", first.at)
		}
	}
	for id, project := range sorted(d.Projects) {
		owner, owned := owners[id]
		if !owned && v.decoded("$.launch_mappings") {
			v.add(projectPath(id), "has no launch mapping, and so no authority that owns it")
		}
		if d.Authorities[owner.value].Composition == Services && len(project.ServiceReceivers) == 0 {
			v.add(projectPath(id)+".service_receivers", "must not be empty under the %s composition", Services)
		}
	}
}
