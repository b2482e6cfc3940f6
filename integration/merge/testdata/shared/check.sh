#!/bin/sh
# check.sh NAME fails if a resource whose name starts with NAME has two locks.
# On a commit of the merge queue, it appends "COMMIT NAME EXIT_CODE LAST_TASK" to check-log.
exit_code=0
[ -z "$(git ls-files "locks/$1*" | cut -d / -f 2 | uniq -d)" ] || exit_code=1
last_task=$(git log -1 --format='%(trailers:key=Ace-Task,valueonly)')
if [ -n "$last_task" ]; then
	"$SHARED/breakpoint.sh" check
	echo "$(git rev-parse HEAD) $1 $exit_code $last_task" >>"$SHARED/check-log"
fi
exit $exit_code
