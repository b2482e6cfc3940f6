#!/bin/bash
# Made stored.tar.gz, with the first commands that wrote record version 3 first on PATH. The archive is what users have
# on their disks, so it is never made again. It has a repository with a task for each outcome of a review.
set -eu
archive=$(cd "$(dirname "$0")" && pwd)/stored.tar.gz
HOME=$(mktemp -d /tmp/record-3.XXXXXX)
trap 'rm -rf "$HOME"' EXIT
export HOME GIT_CONFIG_NOSYSTEM=1
git init --quiet --initial-branch=main --template= "$HOME/repo"
cd "$HOME/repo"
git config user.name Example
git config user.email example@example.invalid

mkdir tasks tests ../held-out
echo 'test -e hidden-fix.txt' >../held-out/hidden.sh
echo false >tests/check.sh
write_task() { printf -- '---\n%b\n---\n%s\n' "$2" "$3" >"tasks/$1.md"; }
write_task held 'review: sh tests/check.sh' 'echo true >tests/check.sh'
write_task empty 'review: "true"' true
write_task mistyped 'review: mkae test' 'touch fix.txt'
write_task rerun 'review: "false"' 'touch fix.txt'
write_task hidden 'review: sh hidden.sh\nreview-files: ../held-out' 'touch fix.txt'
write_task variants 'review: "true"\nbest-of: 2' 'echo $ACE_ATTEMPT_ID >fix.txt'
cat >worker.sh <<'END'
#!/bin/sh -e
pieces=$(mktemp -d)
ace-assign piece all --into "$pieces"
tail -n 1 "$pieces"/tasks/*.md | sh
git add --all
git commit --quiet --allow-empty --message Work
ace-assign submit --verdict succeeded --check tests=passed --artifact worker.sh
END
chmod +x worker.sh
git add --all
git commit --quiet --message 'Add the tasks'

ace-assign run --detach --task tasks -- ./worker.sh
ace-assign queue wait
ace-assign review rerun rerun --review true
ace-assign tasks

# The runner would start the daemon again, so it is stopped first. The tasks lose their environment, as in a reboot.
daemon=$(ace-assign authority status --json | sed 's/.*"pid":\([0-9]*\).*/\1/')
runner=$(pgrep --parent "$daemon" ace-runner)
kill -STOP "$runner"
ace-assign authority stop
kill -KILL "$runner"
rm -f .git/ace/log .git/ace/socket .git/ace/index
tar --create --gzip --owner=0 --group=0 --sort=name --file "$archive" .
