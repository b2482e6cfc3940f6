#!/bin/sh
# This worker stands in for a coding agent, and knows one change for each task.
set -e
pieces=$(mktemp -d)
ace-assign piece all --into "$pieces" >/dev/null
if [ -f "$pieces/retry/merge.md" ]; then
	cat "$pieces/retry/merge.md"
	sed -i s/greet/welcome/ night/pages.sh
else
	case $(cat "$pieces"/night/tasks/*.md) in
	*README*) echo 'Makes slugs.' >README ;;
	Rename*) sed -i s/greet/welcome/ night/lib.sh ;;
	*reader*) echo 'greet reader || exit 1' >>night/pages.sh ;;
	*license*) echo 'Public domain.' >LICENSE ;;
	esac
fi
git add --all
git commit --quiet --file "$pieces"/night/tasks/*.md
sh night/report.sh >"$pieces/report.log"
ace-assign submit --verdict succeeded --check report=passed --artifact "$pieces/report.log"
