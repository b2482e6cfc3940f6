#!/bin/bash
# Made stored.tar.gz, with the first commands that wrote record version 2 first on PATH. The archive is what users have
# on their disks, so it is never made again. It has a repository with a task in each state.
set -eu
archive=$(cd "$(dirname "$0")" && pwd)/stored.tar.gz
HOME=$(mktemp -d /tmp/record-2.XXXXXX)
trap 'rm -rf "$HOME"' EXIT
export HOME GIT_CONFIG_NOSYSTEM=1
git init --quiet --initial-branch=main --template= "$HOME/repo"
cd "$HOME/repo"
git config user.name Example
git config user.email example@example.invalid

mkdir tasks
write_task() { printf -- '---\n%b\n---\nText of %s.\n' "$2" "$1" >"tasks/$1.md"; }
write_task library 'notify: cat >/dev/null'
write_task caller 'after: library'
write_task rejected 'review: "false"\nretries: 1'
write_task blocked 'after: rejected'
write_task asking 'question-timeout: 1s'
write_task unreviewed 'review: []'
write_task canceled 'priority: -1'
write_task waiting 'after: caller'
cat >worker.sh <<'END'
#!/bin/sh -e
pieces=$(mktemp -d)
ace-assign piece all --into "$pieces"
name=$(basename "$pieces"/tasks/*.md .md)
echo "$name" >>"$name.txt"
[ "$name" != asking ] || ace-assign ask 'Which port?' >port.txt
git add --all
git commit --quiet --message "$name"
ace-assign submit --verdict succeeded --check tests=passed --artifact "$name.txt"
END
chmod +x worker.sh
git add --all
git commit --quiet --message 'Add the tasks'

queue_tasks() { ace-assign run --detach --review true $(printf -- '--task tasks/%s.md ' "$@") -- ./worker.sh; }
queue_tasks library caller rejected blocked asking unreviewed
ace-assign queue wait
ace-assign queue pause
queue_tasks canceled waiting
ace-assign terminate canceled
ace-assign tasks

# The runner would start the daemon again, so it is stopped first. The tasks lose their environment, as in a reboot.
daemon=$(ace-assign authority status --json | sed 's/.*"pid":\([0-9]*\).*/\1/')
runner=$(pgrep --parent "$daemon" ace-runner)
kill -STOP "$runner"
ace-assign authority stop
kill -KILL "$runner"
rm -f .git/ace/log .git/ace/socket .git/ace/index
tar --create --gzip --owner=0 --group=0 --sort=name --file "$archive" .
