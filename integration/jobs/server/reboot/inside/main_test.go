// Package inside has the two tests that package server runs as root in a virtual machine, one in each of two boots.
package inside

import (
	"testing"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/internal/inbed"
)

// eventsPath is where the notification command appends each event.
const eventsPath = "/var/lib/ace/web/scratch/launcher/events"

// worker commits a file that has its task's name. In the first boot, two tasks first wait for a line on /tmp/resume.
const worker = `ace-assign piece all --into /tmp/pieces >/dev/null
set -- /tmp/pieces/*-[0-9].md
name=${1##*/}
read -r boot <` + config.BootIDPath + `
case $boot:$name in "$first_boot:` + runningDuringApply + `.md" | "$first_boot:` + runningDuringReboot + `.md")
	mkfifo /tmp/resume
	echo paused
	read -r _ </tmp/resume
esac
echo done >"$name"
git add "$name"
git -c maintenance.auto=false commit -qm "$name"
exec ace-assign submit --verdict succeeded --check work=passed --artifact "$name"`

// setUp does nothing on a machine that has booted before.
const setUp = `
test ! -e /etc/ace || exit 0
rm /usr/bin/sudo
git config --system user.name dev
git config --system user.email dev@example.invalid
groupadd agents
git init -q /srv/web
git -C /srv/web commit -q --allow-empty -m first
for member in alice bob; do
	useradd --groups agents $member
	mkdir -p /home/$member
	cp -R /srv/web /home/$member/web
	chown -R $member: /home/$member
done
{ echo '#!/bin/sh -e'; echo "first_boot=$(cat ` + config.BootIDPath + `)"; cat; } >/root/commit.sh <<'END'
` + worker + `
END
ace-deploy init --project web --worker /root/commit.sh --review true --group agents \
	--notify 'exec dd of=` + eventsPath + ` bs=64K oflag=append conv=notrunc,fsync status=none' --apply
`

func TestMain(m *testing.M) { inbed.Main(m, func() error { return inbed.Shell(setUp) }) }
