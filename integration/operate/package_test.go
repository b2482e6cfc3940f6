package operate

import (
	"bytes"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/bed"
)

func TestThePackageInstallsUpgradesUnderAWorkerAndIsRemoved(t *testing.T) {
	bed.Require(t, bed.VM612)
	t.Parallel()
	dir := t.TempDir()
	inModule(t, `for release in fffffff v0.2.0; do deploy/package/build.sh $release "$0" $1; done
		cp integration/operate/testdata/package.sh "$0/run.sh"; cp integration/operate/testdata/apparmor.sh integration/internal/inbed/worker.sh "$0"`, dir, runtime.GOARCH)
	for _, want := range []string{"bin/ace-assign", "bin/ace-runner", "share/man/man1/ace-assign.1.gz", "share/bash-completion/completions/ace-deploy", "share/zsh/vendor-completions/_project-context", "share/ace/alerts.yml", "share/ace/apparmor/ace-authority"} {
		if !strings.Contains(inModule(t, `tar --list --file "$0"/*0.2.0*.tar.gz`, dir), want+"\n") {
			t.Errorf("the tarball lacks %s", want)
		}
	}
	// An untagged build sorts by its time, since commit ids have no order.
	if name := inModule(t, `ls "$0"/*fffffff*.deb; git log -1 >/dev/null 2>&1 || echo no history`, dir); !regexp.MustCompile(`_0~\d{14}\.fffffff_|no history`).MatchString(name) {
		t.Errorf("the untagged build is %s", name)
	}
	var output bytes.Buffer
	if code, err := bed.Run(t.Context(), bed.VM612, dir, &output); code != 0 || !strings.HasSuffix(output.String(), "all is well\n") {
		t.Errorf("status %d, error %v:\n%s", code, err, &output)
	}
}
