#!/bin/bash
# Made stored.tar.gz, as run.sh of a virtual machine bed with the commands in bin/. The archive is what users
# have on their disks, so it is never made again: a later format gets a directory of its own.
set -eu
install -m 755 bin/* /usr/local/bin
export HOME=/srv GIT_{AUTHOR,COMMITTER}_NAME=Example GIT_{AUTHOR,COMMITTER}_EMAIL=example@example.invalid
mkdir -p /srv/stored
cd /srv
git init --quiet --initial-branch=main --template= stored/local
cd stored/local
echo 'Say héllo.' >task.md
cat >worker.sh <<'END'
#!/bin/sh -e
ace-assign piece all --into "$(mktemp -d)"
echo héllo >hello.txt
git add hello.txt
git -c user.name=Example -c user.email=example@example.invalid commit --quiet --message 'Say héllo'
echo 'the worker spoke'
# This is too large for a frame of the log, so it gets a pack of its own.
head -c 600000 /dev/zero >large.log
echo 'all passed' >test.log
ace-assign submit --verdict succeeded --check tests=passed --artifact test.log --artifact large.log
END
chmod +x worker.sh
git add --all
git commit --quiet --message 'Add a task'
cat >.git/ace-services.json <<'END'
{"schema": "ace.services/v1", "operations": {"notify":
  {"argv": ["/bin/echo", "told"], "inspect": ["/bin/echo", "present"], "targets": ["chat"], "grants": ["worker"], "before_review": true}}}
END

attempt() { ace-assign status --assignment "$1" | grep -o '^att-[a-z0-9]*'; }
run() { ace-assign run --task task.md --assignment "$@"; }
run approved --review 'echo the review spoke' -- sh -ec './worker.sh; ace-assign service request notify --request told
	ace-assign inbox-bind --event asked --inbox-context chat --question "May I?"'
run rejected --review false -- ./worker.sh || true
run forgetful -- sh -c 'echo unsaved >draft.txt' || true
run redacted -- echo swordfish || true
ace-assign evidence redact --attempt "$(attempt redacted)" --reason 'it printed a password' worker.log
ace-assign attempt start --assignment unscoped --task task.md --pid $$
ace-assign attempt finish --attempt "$(attempt unscoped)" --verdict failed --check tests=failed --artifact task.md
ace-assign journal backup ../backup

# One attempt waits for a person, and its last record is only in the write-ahead log when the daemon dies.
mkfifo /srv/progress
setsid ace-assign run --task task.md --assignment waiting -- ./worker.sh >/srv/progress 2>&1 &
launcher=$!
exec 3</srv/progress
grep -q 'review approve' <&3
kill -KILL "$launcher"
daemon=$(ace-assign authority status --json | grep -o '"pid": *[0-9]*' | tr -dc 0-9)
waiting=$(attempt waiting)
touch .git/ace/journal.git/refs/ace/execution.lock
ace-assign note --attempt "$waiting" 'only in the log'
kill -KILL "$daemon"
rm .git/ace/journal.git/refs/ace/execution.lock .git/ace/{log,socket} .git/ace-services.json

ace-deploy init --project web --slots 1 --worker ./worker.sh --review 'test -e hello.txt' --apply
ace-assign run --project web --assignment protected --task task.md
systemctl stop ace-web-authority.socket ace-web-authority.service
cp -R /var/lib/ace/web/journal.git ../protected.git
cp -R /etc/ace ../etc

tar --create --gzip --owner=0 --group=0 --sort=name --directory /srv/stored --file /bed/stored.tar.gz .
