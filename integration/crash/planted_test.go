package crash

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/integration/internal/sandbox"
)

// Each bug is planted through a build overlay, so the source stays as it is.
func TestThePlantedBugsAreCaught(t *testing.T) {
	for _, bug := range []struct{ name, file, sound, planted, pkg, test, symptom string }{
		{"a retry is not replayed", "daemon/internal/engine/mutate.go", "m.MutationID <= before.Attempt.GreatestMutation", "m.MutationID < before.Attempt.GreatestMutation",
			"./integration/crash", "Linearizable", "not linearizable"},
		{"an old generation passes", "daemon/internal/ledger/authorize.go", "expectedGeneration != a.Generation", "expectedGeneration > a.Generation",
			"./integration/crash", "Linearizable", "not linearizable"},
		{"a reply precedes its sync", "journal/internal/wal/log.go", "	if err := disk.SyncData(l.active.file); err != nil {", "	if err := error(nil); err != nil {",
			"./journal", "PowerLoss", "acknowledged"},
		{"a ref moves before its packs are durable", "journal/publication_packs.go", "return disk.Sync(repo.packDir())", "return nil",
			"./journal", "PowerLoss", "damaged"},
	} {
		t.Run(bug.name, func(t *testing.T) {
			t.Parallel()
			original, dir := filepath.Join(sandbox.Module, bug.file), t.TempDir()
			source, err := os.ReadFile(original)
			if err != nil || strings.Count(string(source), bug.sound) != 1 {
				t.Fatalf("%s no longer has the line to change: %v", bug.file, err)
			}
			changed, overlay := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json")
			table, _ := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: changed}})
			for path, content := range map[string][]byte{overlay: table, changed: []byte(strings.Replace(string(source), bug.sound, bug.planted, 1))} {
				if err := os.WriteFile(path, content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			cmd := exec.Command("go", "test", "-count=1", "-failfast", "-vet=off", "-run", bug.test, bug.pkg)
			cmd.Dir, cmd.Env = sandbox.Module, append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+overlay)
			if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), bug.symptom) {
				t.Errorf("the test did not fail with %q: %v\n%s", bug.symptom, err, output)
			}
		})
	}
}
