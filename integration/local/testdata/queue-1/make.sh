#!/bin/bash
# Made stored.tar.gz, with the commands of release 39e33de first on PATH. The archive is what users have on their
# disks, so it is never made again. It has a repository whose paused queue holds an entry of each kind.
set -eu
archive=$(cd "$(dirname "$0")" && pwd)/stored.tar.gz
HOME=$(mktemp -d /tmp/queue-1.XXXXXX)
trap 'rm -rf "$HOME"' EXIT
export HOME GIT_CONFIG_NOSYSTEM=1
git init --quiet --initial-branch=main --template= "$HOME/repo"
cd "$HOME/repo"
git config user.name Example
git config user.email example@example.invalid

mkdir tasks docs
for name in ended started unstartable first second scripted compiled; do echo "Text of $name." >"tasks/$name.md"; done
echo 'Fares are rounded.' >docs/handbook.md
echo 'Do not change this.' >guarded.txt
cat >worker.sh <<'END'
#!/bin/sh -e
# Commits its pieces, its argument and one variable.
ace-assign piece all --into pieces
echo "${1:-committed} ${GREETING:-}" >worker.txt
git add --all
git commit --quiet --allow-empty --message 'Keep the pieces'
ace-assign submit --verdict succeeded --check tests=passed --artifact worker.txt
END
chmod +x worker.sh
project-context init --id shop --name Shop --write
project-context register --id handbook --kind file --path docs/handbook.md --write
project-context propose --id rounding --kind policy --subject money.rounding --statement 'Round halves to even.' --value half-even \
	--sources handbook --scope path-prefix --scope-path src --output .project-context/rounding.json --write
project-context approve --proposal .project-context/rounding.json --ids rounding --by example --write
git add --all
git commit --quiet --message 'Add the tasks'

queue_task() { ace-assign run --detach --jobs 1 --task "tasks/$1.md" --assignment "${@:2}"; }
get_attempt() { ace-assign status --assignment "$1" | grep -o '^att-[a-z0-9]*'; }

# An ended attempt with a recipe. Its review passes only for a retry.
ace-assign run --task tasks/ended.md --assignment ended --step 020 --timeout 90m --protect guarded.txt --setup 'echo set up >setup.txt' \
	--review 'test -e pieces/retry/previous-attempt.md' -- ./worker.sh recipe || true

# An entry that outlived its attempt, as when its runner is killed. Another whose directory is gone before it starts.
ace-assign queue pause
queue_task started started --review true -- ./worker.sh
cp -R .git/ace/queue/entries "$HOME/started"
mkdir removed
(cd removed && ace-assign run --detach --task ../tasks/unstartable.md --assignment unstartable --review true -- ../worker.sh)
rmdir removed
ace-assign queue resume
ace-assign queue wait
for entry in "$HOME"/started/*; do touch "$entry/claimed"; done
cp -R "$HOME"/started/* .git/ace/queue/entries

# Pending entries. The first two are different definitions of one assignment.
ace-assign queue pause
queue_task first shared --context docs --retries 2 --timeout 45m --idle-timeout 20m --protect guarded.txt --review 'test -e worker.txt' -- ./worker.sh
queue_task second shared --review true -- ./worker.sh
printf '#!/bin/sh\nexec ./worker.sh frozen\n' >uncommitted.sh
chmod +x uncommitted.sh
queue_task scripted scripted --review true -- ./uncommitted.sh
printf '#!/bin/sh\nexec ./worker.sh edited\n' >uncommitted.sh
queue_task compiled compiled --path src/fare.ts --review true -- ./worker.sh
ace-assign retry "$(get_attempt ended)" --detach --jobs 1 --note 'Mind the note.'
ace-assign queue wait || true
ace-assign status

ace-assign authority stop
rm -f .git/ace/log .git/ace/socket
tar --create --gzip --owner=0 --group=0 --sort=name --file "$archive" .
