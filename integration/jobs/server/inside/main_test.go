// Package inside has the tests that package server runs as root in a test bed.
// They share the installation below, run one at a time, and leave it as they found it.
package inside

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
)

const (
	slots      = 8
	repository = "/srv/web"
	toolchain  = "/opt/toolchain"
	// cache is a warmed HOME.
	cache = "/srv/warm"
	// secret is what workers read from $CREDENTIALS_DIRECTORY/api-key, and what the model API requires.
	secret = "made-up-model-key-7c1f"
)

// These begin a command of a person in the group agents, auditors or leads, or in none. No setuid program, such as sudo, works in it.
var member, observer, lead, outsider = beginCommandAs("alice"), beginCommandAs("olga"), beginCommandAs("lena"), beginCommandAs("mallory")

func beginCommandAs(account string) string {
	return "exec setpriv --reuid " + account + " --regid " + account + " --init-groups --no-new-privs --reset-env "
}

// setUp is what the administrator does. The review runs the candidate's review.sh.
const setUp = `
git config --system user.name dev
git config --system user.email dev@example.invalid
git init -q ` + repository + `
cd ` + repository + `
echo 'test -f out.txt' >review.sh
git add review.sh
git commit -qm first

for group in agents auditors leads; do groupadd $group; done
useradd --create-home --groups agents alice
useradd --create-home --groups auditors olga
useradd --create-home --groups leads lena
useradd --create-home mallory
git config --system safe.directory ` + repository + `

mkdir -p ` + cache + `/packages/read-only
echo warm >` + cache + `/packages/read-only/library
chmod -R a-w ` + cache + `/packages/read-only
install -D "$(command -v inside.test)" ` + toolchain + `/bin/fetch
(umask 077; echo ` + secret + ` >/etc/model-key)
ace-deploy init --project web --slots 8 --disk 16M --worker ` + inbed.WorkerPath + ` --review 'sh review.sh' --secret api-key=/etc/model-key \
	--allow-host api.test:443 --allow-host 127.0.0.2:443 --allow-host mirror.test:80 --allow-host 127.0.0.3:80 \
	--review-allow-host mirror.test:80 --review-allow-host 127.0.0.3:80 \
	--ro-bind ` + toolchain + ` --env PATH=` + toolchain + `/bin:/usr/bin --env SSL_CERT_FILE=` + certificate + ` \
	--cache ` + cache + ` --setup 'test ! -f setup.sh || sh setup.sh' --group agents --observer-group auditors --apply
`

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "fetch" {
		os.Exit(fetch(os.Args[1:]))
	}
	inbed.Main(m, func() error {
		if err := startServers(); err != nil {
			return err
		}
		if err := inbed.Shell(setUp); err != nil {
			return err
		}
		return os.Chdir(repository)
	})
}

func TestDoctorFindsTheServerSound(t *testing.T) {
	inbed.Run(t, inbed.Assign+"doctor").Exits(0, "met +slot web-8: loaded units", "met +web: proxy, --allow-host api.test:443", "met +web: members' socket")
}
