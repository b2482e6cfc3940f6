#!/bin/sh
# Adds markers/NAME, and makes the changes that the last line of its task file assigns to variables.
set -e
pieces=$(mktemp -d)
ace-assign piece all --into "$pieces" >/dev/null
eval "$(find "$pieces" -name 'task-*.md' -exec tail -n 1 {} +)"
mkdir -p markers
echo "$ACE_ATTEMPT_ID" >"markers/$name"
if [ -d "$pieces/retry" ]; then
	git grep -l '^<<<<<<<' | xargs -r sed -i '/^[<=>]\{7\}/d'
	"$keeps_lock" || rm -f "locks/$resource/$name"
else
	[ -z "$file" ] || echo "$name" >"$file"
	[ -z "$resource" ] || { mkdir -p "locks/$resource" && touch "locks/$resource/$name"; }
fi
git add -A
git commit -qm "Do $name"
ace-assign submit --verdict succeeded --check work=passed --artifact "markers/$name"
