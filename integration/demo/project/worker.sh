#!/bin/sh
# A worker is any program. This one stands in for a coding agent, and knows one fix.
set -e
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

ace-assign piece all --into "$scratch"
echo "My task: $(head -n 1 "$scratch/task.md")"
if [ -d "$scratch/compiled-context" ]; then
	echo "The contract says:"
	sed 's/^/    /' "$scratch"/compiled-context/*
fi

sed -i "s/| tr ' ' '-'/| tr 'A-Z ' 'a-z-'/" slug.sh
make test >test.log
git commit --quiet --all --message 'slug.sh: fold capitals'

# Agents leave servers running. This one will not outlive the attempt.
setsid sleep 86400 &

ace-assign submit --verdict succeeded --check tests=passed --artifact test.log
