package config

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Selector names an installation. Its non-empty fields must agree. With none,
// it selects the project if there is only one.
type Selector struct{ Project, Mapping, Authority string }

// Select returns one project with all its slots, whose manifests it reads and checks.
func (d *Deployment) Select(s Selector) (*Installation, error) { return system.selectFrom(d, s) }

func (t tree) selectFrom(d *Deployment, s Selector) (*Installation, error) {
	installation, err := d.Find(s)
	if err != nil {
		return nil, err
	}
	if err := t.readSlots(installation, ""); err != nil {
		return nil, err
	}
	return installation, nil
}

// Find is Select without the slots, which a client needs only to launch.
func (d *Deployment) Find(s Selector) (*Installation, error) {
	project, authority, err := d.identify(s)
	if err != nil {
		return nil, err
	}
	return &Installation{ProjectID: project, AuthorityID: authority, Authority: d.Authorities[authority], Project: d.Projects[project], deployment: d}, nil
}

// ReadSlots sets Slots to that of one mapping, or to all if mapping is empty.
func (i *Installation) ReadSlots(mapping string) error { return system.readSlots(i, mapping) }

func (t tree) readSlots(i *Installation, only string) error {
	// The review cells must keep apart from everything that the configuration has claimed.
	v := newValidator()
	v.deployment(i.deployment)
	i.Slots = nil
	for id, mapping := range i.mappings(only) {
		i.Slots = append(i.Slots, t.readSlot(v, id, mapping))
	}
	v.separation()
	return v.err("the slots of project "+i.ProjectID+" are not as installed", Reinstall)
}

// Launcher returns the launcher's account of one mapping, or of the first if mapping is empty.
func (i *Installation) Launcher(mapping string) (account Account, found bool) {
	for _, m := range i.mappings(mapping) {
		return m.Launcher(), true
	}
	return account, false
}

func (i *Installation) mappings(only string) iter.Seq2[string, Mapping] {
	return func(yield func(string, Mapping) bool) {
		for id, mapping := range sorted(i.deployment.Mappings) {
			if mapping.ProjectID == i.ProjectID && (only == "" || id == only) && !yield(id, mapping) {
				return
			}
		}
	}
}

func (d *Deployment) identify(s Selector) (project, authority string, err error) {
	for _, err := range []error{known("project", s.Project, d.Projects), known("mapping", s.Mapping, d.Mappings), known("authority", s.Authority, d.Authorities)} {
		if err != nil {
			return "", "", err
		}
	}
	matches := func(want, have string) bool { return want == "" || want == have }
	selected, owned := map[string]bool{}, map[string][]string{}
	for id, m := range sorted(d.Mappings) {
		if !slices.Contains(owned[m.AuthorityID], m.ProjectID) {
			owned[m.AuthorityID] = append(owned[m.AuthorityID], m.ProjectID)
		}
		if matches(s.Project, m.ProjectID) && matches(s.Mapping, id) && matches(s.Authority, m.AuthorityID) {
			project, authority, selected[m.ProjectID] = m.ProjectID, m.AuthorityID, true
		}
	}
	switch {
	case len(selected) == 0:
		err = &Error{Cause: "no launch mapping has " + s.describe(), Next: "name only one of them, or ones that belong together"}
	case len(owned[authority]) > 1 && (s != Selector{} || len(owned) == 1):
		err = &Error{
			Cause: fmt.Sprintf("authority %s owns the projects %s, and a daemon serves one", authority, strings.Join(owned[authority], ", ")),
			Next:  "give each project an authority of its own, as ace-deploy init does",
		}
	case len(selected) > 1:
		err = &Error{Cause: "several projects are installed", Next: "pass --project with one of: " + names(selected)}
	}
	return project, authority, err
}

func (s Selector) describe() string {
	var parts []string
	for kind, name := range sorted(map[string]string{"project": s.Project, "mapping": s.Mapping, "authority": s.Authority}) {
		if name != "" {
			parts = append(parts, kind+" "+name)
		}
	}
	return strings.Join(parts, " and ")
}

func known[V any](kind, name string, installed map[string]V) error {
	if _, found := installed[name]; found || name == "" {
		return nil
	}
	return &Error{Cause: fmt.Sprintf("%s has no %s %.140q", InstalledPath, kind, name), Next: "use one of: " + names(installed)}
}

func names[V any](m map[string]V) string { return strings.Join(slices.Sorted(maps.Keys(m)), ", ") }
