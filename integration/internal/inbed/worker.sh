#!/bin/sh
# The installed worker. It runs its task as a script, which can use these functions.
set -e
echo "the worker runs"

# succeed commits what the review wants to see, and says that all went well.
succeed() {
	echo "$ACE_ATTEMPT_ID" >out.txt
	git add -A
	git commit -qm work
	echo "a report" >/tmp/report.txt
	ace-assign submit --verdict succeeded --check work=passed --artifact /tmp/report.txt
}

# pause waits until the test resumes the worker.
pause() {
	mkfifo /tmp/resume
	echo paused
	read -r _ </tmp/resume
}

# try NAME COMMAND says whether the command worked.
try() {
	if (eval "$2") 2>&1; then echo "$1: worked"; else echo "$1: failed"; fi
}

ace-assign piece all --into /tmp/pieces >/dev/null
. /tmp/pieces/task.md
