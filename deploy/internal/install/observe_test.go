package install

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestDropInsFollowSystemdsPrecedence(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	applied := []string{"lib/ace-.service.d/a.conf", "etc/ace-web-.service.d/b.conf", "etc/ace-web-w1.service.d/c.conf", "etc/service.d/d.conf"}
	ignored := []string{
		"etc/service.d/a.conf", "lib/ace-web-w1.service.d/b.conf", "etc/ace-.service.d/c.conf", "lib/service.d/d.conf",
		"etc/slice.d/e.conf", "etc/ace-web-w2.service.d/f.conf", "etc/service.d/.g.conf", "etc/service.d/h.conf~",
	}
	for _, name := range slices.Concat(applied, ignored) {
		path := filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got := findDropIns([]string{top + "/etc", top + "/missing", top + "/lib"}, "ace-web-w1.service")
	if !slices.EqualFunc(got, applied, func(path, name string) bool { return path == filepath.Join(top, name) }) {
		t.Errorf("got %q, want %q", got, applied)
	}
}
