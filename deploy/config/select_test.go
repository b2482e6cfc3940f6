package config

import (
	"slices"
	"testing"
)

func TestEverySelectorGivesTheWholeProject(t *testing.T) {
	h := newHost(t, nil)
	for _, selector := range []Selector{{}, {Project: "web"}, {Mapping: "web-2"}, {Authority: "web"}, {"web", "web-1", "web"}} {
		i := must(h.selectFrom(must(h.load()), selector))
		if len(i.Slots) != 2 || i.Slots[1].Mapping != "web-2" || i.Slots[1].Adapter != "direct" {
			t.Fatalf("%+v selects %+v", selector, i.Slots)
		}
		worker, review := i.Slots[1].Worker, i.Slots[1].Review
		if !worker.Account.Equal(i.Account(904)) || worker.NetworkNamespacePath != "/run/ace/network/2" || !slices.Equal(worker.Writable, []string{"/work"}) {
			t.Errorf("the worker's cell is %+v", worker)
		}
		if review.Account.UID != 954 || review.NetworkNamespacePath != "" || !slices.Equal(review.Writable, []string{"/tmp"}) {
			t.Errorf("the review's cell is %+v", review)
		}
	}
}

func TestSelectorsThatNameNoOneProjectAreRefused(t *testing.T) {
	d := &Deployment{
		Authorities: map[string]Authority{"a": {}, "b": {}, "both": {}},
		Projects:    map[string]Project{"p": {}, "q": {}, "r": {}, "s": {}},
		Mappings: map[string]Mapping{
			"p1": {ProjectID: "p", AuthorityID: "a"}, "q1": {ProjectID: "q", AuthorityID: "b"},
			"r1": {ProjectID: "r", AuthorityID: "both"}, "s1": {ProjectID: "s", AuthorityID: "both"},
		},
	}
	for selector, want := range map[Selector]string{
		{}:                            "--project with one of: p, q, r, s",
		{Project: "x"}:                "use one of: p, q, r, s",
		{Mapping: "x"}:                "use one of: p1, q1, r1, s1",
		{Authority: "x"}:              "use one of: a, b, both",
		{Project: "p", Mapping: "q1"}: "no launch mapping has mapping q1 and project p",
		{Project: "r"}:                "owns the projects r, s",
		{Authority: "both"}:           "owns the projects r, s",
	} {
		_, err := d.Select(selector)
		wantRefusal(t, err, want)
	}
}

func TestChangedManifestsAreRefused(t *testing.T) {
	for _, path := range []string{UnitManifestPath("web-2"), BoundaryManifestPath("web-2"), SlotsDir + "/web-2/task-context.json"} {
		h := newHost(t, nil)
		h.write(path, string(must(h.read(path)))+"\n")
		_, err := h.selectFrom(h.deployment, Selector{Mapping: "web-1"})
		if wantRefusal(t, err, path+" $: has changed"); len(detailsOf(err)) != 1 {
			t.Errorf("got %v, want one fault", err)
		}
	}
}

func TestManifestsMustAgreeWithTheConfiguration(t *testing.T) {
	for want, edit := range map[string]func(*UnitManifest){
		"$.host.path: must be":                      func(m *UnitManifest) { m.Host.Path = "/usr/bin/agent" },
		"$.bootstrap.sha256: must be":               func(m *UnitManifest) { m.Bootstrap.SHA256[0]++ },
		"$.worker.slice.name: must be":              func(m *UnitManifest) { m.Worker.Slice.Name = "system.slice" },
		"$.review.account.uid: uid 902 is already":  func(m *UnitManifest) { m.Review.Account.UID = 902 },
		"$.review.account.uid: repeats":             func(m *UnitManifest) { m.Review.Account.UID = 954 },
		"$.review.account.uid: must be an id":       func(m *UnitManifest) { m.Review.Account.UID = 0 },
		"$.review.service.name: repeats the unit":   func(m *UnitManifest) { m.Review.Service = m.Worker.Service },
		"$.review.env.NODE_OPTIONS: is refused":     func(m *UnitManifest) { m.Review.Env = map[string]string{"NODE_OPTIONS": ""} },
		"$.review.native_socket: repeats the endpo": func(m *UnitManifest) { m.Review.NativeSocket = "/run/ace/web/socket" },
	} {
		h := newHost(t, edit)
		_, err := h.selectFrom(h.deployment, Selector{})
		wantRefusal(t, err, want)
	}
}
