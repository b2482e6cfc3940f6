#!/bin/bash
# Made stored.tar.gz, with the first commands that wrote record version 4 first on PATH. The archive is what users have
# on their disks, so it is never made again. It has a repository whose sandboxed workers changed files outside their
# checkouts and contacted a server, which this script starts.
set -eu
archive=$(cd "$(dirname "$0")" && pwd)/stored.tar.gz
home=$(mktemp -d /tmp/record-4.XXXXXX)
mkdir "$home/served"
echo served >"$home/served/file"
exec {announcement}< <(exec python3 -u -m http.server --bind 127.0.0.1 --directory "$home/served" 0)
server=$!
trap 'kill "$server"; rm -rf "$home"' EXIT
read -r -u "$announcement" _ _ _ _ _ port _
# The commands get no other variable, so none of the user's is recorded as withheld.
in_home() { env -i HOME="$home" PATH="$PATH" GIT_CONFIG_NOSYSTEM=1 EXAMPLE_TOKEN=made-up-token-4 OTHER_TOKEN=made-up-token-5 "$@"; }

in_home git init --quiet --initial-branch=main --template= "$home/repo"
cd "$home/repo"
in_home git config user.name Example
in_home git config user.email example@example.invalid
echo original | tee "$home/.profile" >"$home/notes"

mkdir tasks
write_task() { printf -- '---\n%b\n---\n%s\n' "$2" "$3" >"tasks/$1.md"; }
write_task sandboxed "review: grep -x served fix.txt\nrequire-approval: true\nallow-host: localhost:$port\nenv: EXAMPLE_TOKEN" \
	"echo changed >>~/.profile; rm ~/notes; touch ~/added; curl --silent --fail http://localhost:$port/file >fix.txt"
write_task offline 'review: "false"\nnetwork: none' 'echo $ACE_ATTEMPT_ID >fix.txt'
write_task unconfined 'review: "true"\nsandbox: "off"' 'touch fix.txt'
cat >worker.sh <<'END'
#!/bin/sh -e
pieces=$(mktemp -d)
ace-assign piece all --into "$pieces"
tail -n 1 "$pieces"/tasks/*.md | sh -e
git add --all
git commit --quiet --message Work
ace-assign submit --verdict succeeded --check tests=passed --artifact worker.sh
END
chmod +x worker.sh
in_home git add --all
in_home git commit --quiet --message 'Add the tasks'

in_home ace-assign run --detach --task tasks -- ./worker.sh
in_home ace-assign queue wait
in_home ace-assign tasks
in_home ace-assign show sandboxed

# The runner would start the daemon again, so it is stopped first. The tasks lose their environment, as in a reboot.
daemon=$(in_home ace-assign authority status --json | sed 's/.*"pid":\([0-9]*\).*/\1/')
runner=$(pgrep --parent "$daemon" ace-runner)
kill -STOP "$runner"
in_home ace-assign authority stop
kill -KILL "$runner"
rm -f .git/ace/log .git/ace/socket .git/ace/sandbox/socket .git/ace/index
tar --create --gzip --owner=0 --group=0 --sort=name --file "$archive" .
