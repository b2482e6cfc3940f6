#!/bin/bash
# Made stored.tar.gz, with the first commands that wrote record version 5 first on PATH. The archive is what users have
# on their disks, so it is never made again. It has a repository with tasks that the merge queue merged, that it left
# out for a conflict and for a failed check, that moved to another base, and one whose merge check was running.
set -eu
archive=$(cd "$(dirname "$0")" && pwd)/stored.tar.gz
home=$(mktemp -d /tmp/record-5.XXXXXX)
trap 'rm -rf "$home"' EXIT
# The commands get no other variable, so none of the user's is recorded as withheld.
in_home() { env -i HOME="$home" PATH="$PATH" GIT_CONFIG_NOSYSTEM=1 "$@"; }

in_home git init --quiet --initial-branch=main --template= "$home/repo"
cd "$home/repo"
in_home git config user.name Example
in_home git config user.email example@example.invalid

mkdir tasks
echo original >shared.txt
write_task() { printf '%s\n' "$2" >"tasks/$1.md"; }
write_task 1-merged 'echo first >shared.txt; touch left'
write_task 2-conflicting 'echo second >shared.txt'
write_task 3-failing 'if [ -e left ]; then mv right other; else touch right; fi'
write_task 4-rebased 'echo fourth >shared.txt'
write_task 5-queued 'touch queued'
cat >worker.sh <<'END'
#!/bin/sh -e
pieces=$(mktemp -d)
ace-assign piece all --into "$pieces"
cat "$pieces"/tasks/*.md | sh -e
git add --all
git commit --quiet --message Work
ace-assign submit --verdict succeeded --check tests=passed --artifact worker.sh
END
cat >check.sh <<'END'
#!/bin/sh
if [ -e left ] && [ -e queued ] && [ -e ~/hold ]; then echo holding; exec sleep infinity; fi
! ls left right
END
chmod +x worker.sh check.sh
in_home git add --all
in_home git commit --quiet --message 'Add the tasks'

in_home ace-assign run --detach --task tasks --review ./check.sh -- ./worker.sh
in_home ace-assign queue wait
in_home ace-assign merge 1-merged 2-conflicting 3-failing 4-rebased || true
in_home ace-assign retry 4-rebased --base main

touch "$home/hold"
in_home ace-assign merge 5-queued &
until grep --quiet --recursive --no-messages '^holding$' .git/ace; do sleep 0.1; done
in_home ace-assign tasks

# The runner would start the daemon again, so it is stopped first. The queue loses its client, as in a reboot.
daemon=$(in_home ace-assign authority status --json | sed 's/.*"pid":\([0-9]*\).*/\1/')
runner=$(pgrep --parent "$daemon" ace-runner)
pkill -KILL --parent $!
kill -STOP "$runner"
slot=$(pgrep --parent "$daemon,$runner" ace-slot)
in_home ace-assign authority stop
kill -KILL "$runner" "$slot"
rm -f .git/ace/log .git/ace/socket .git/ace/sandbox/socket .git/ace/index .git/ace/run/*.sock
tar --create --gzip --owner=0 --group=0 --sort=name --file "$archive" .
