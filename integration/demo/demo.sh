#!/bin/sh
# Runs the main job in a throw-away repository. ace-assign must be on PATH.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
. "$here/common.sh"

scratch=$(mktemp -d)
trap 'ace-assign authority stop >/dev/null 2>&1; cd /; rm -rf "$scratch"' EXIT
# The demo keeps its checkouts to itself, and works whatever the user's git and make settings are.
export XDG_STATE_HOME="$scratch/state" GIT_CONFIG_GLOBAL=/dev/null GIT_PAGER=cat
unset MAKEFLAGS MAKELEVEL
cd "$scratch"
make_project "$here/project" slug
cd slug

title 'A worker takes its task, commits a fix, and has it reviewed'
show "ace-assign run --task task.md --context docs/ --review 'make test' -- ./worker.sh"
attempt=$(ace-assign status | newest)

title 'What the authority recorded'
show "ace-assign show $attempt"
show "ace-assign evidence get --attempt $attempt review.log"
show "ace-assign candidate fetch --attempt $attempt"
show "git diff main ace/$attempt"
show 'git --git-dir .git/ace/journal.git log --oneline -n 5 ace/execution'

title 'A worker that submits before taking its pieces is refused'
if show "ace-assign run --task task.md --context docs/ --review 'make test' -- ./hasty.sh"; then
	echo 'That run should have failed.' >&2
	exit 1
fi

title 'Context compiled from an approved contract goes through the same gate'
{
	project-context init --id slug --name Slug --write
	project-context register --id style --kind file --path docs/style.md --write
	project-context propose --id posix --kind policy --subject shell.dialect --statement 'Scripts are POSIX shell.' \
		--value posix --sources style --scope project --output .project-context/posix.json --write
	project-context approve --proposal .project-context/posix.json --ids posix --by demo --write
	rm .project-context/posix.json
	git add .project-context
	git commit --quiet --message 'Approve a contract'
} >/dev/null
show "ace-assign run --task task.md --path slug.sh --review 'make test' -- ./worker.sh"

title 'Four tasks pass their checks, and two of them break the build together'
cp -R "$here/night" night
git add night
git commit --quiet --message "Add a night's tasks"
ace-assign run --detach --task night/tasks --review 'sh night/report.sh' -- night/worker.sh >/dev/null 2>&1
ace-assign queue wait >/dev/null
if show 'ace-assign merge 1-readme 2-rename 3-caller 4-license'; then
	echo 'That merge should have left one task out.' >&2
	exit 1
fi
show 'sh night/report.sh'

title 'That task goes on from the new main, and is told what failed'
show 'ace-assign retry 3-caller --base main'
show 'ace-assign merge 3-caller'
show 'git log --first-parent --oneline -n 4'

show 'ace-assign tasks'
